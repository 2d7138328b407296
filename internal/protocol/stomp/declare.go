package stomp

import (
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"encoding/binary"
	"slices"

	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/frame"
)

const (
	headerDurable    = "durable"
	headerAutoDelete = "auto-delete"
	headerExclusive  = "exclusive"
	headerQueueName  = "x-queue-name"

	subscriptionQueuePrefix = "stomp-subscription-"
)

// describesQueue reports whether a frame says what its queue must be like.
func describesQueue(h *frame.Head) bool {
	return slices.ContainsFunc(h.Headers, func(header frame.Header) bool {
		switch string(header.Name) {
		case headerDurable, headerAutoDelete, headerExclusive:
			return true
		case headerPersistent:
			return h.Command != frame.Send
		}
		return isQueueArgument(header)
	})
}

func isQueueArgument(header frame.Header) bool {
	return header.Name[0] == 'x' && spec.IsQueueArgument(string(header.Name))
}

// durable reads the header of that name, whose older name is a message's own in a SEND.
func durable(h *frame.Head, absent bool) (_ bool, err error) {
	if h.Command != frame.Send {
		absent, err = flag(h, headerPersistent, absent)
	}
	isDurable, durableErr := flag(h, headerDurable, absent)
	return isDurable, cmp.Or(err, durableErr)
}

// queueOf returns the queue that a frame describes. The flags that it does not give stay as they are in q.
func queueOf(h *frame.Head, q spec.Queue) (spec.Queue, error) {
	arguments := map[string]string{}
	for _, header := range h.Headers {
		if isQueueArgument(header) {
			arguments[string(header.Name)] = string(header.Value)
		}
	}
	var errs [4]error
	q.Durable, errs[0] = durable(h, q.Durable)
	q.AutoDelete, errs[1] = flag(h, headerAutoDelete, q.AutoDelete)
	q.Exclusive, errs[2] = flag(h, headerExclusive, q.Exclusive)
	q.Arguments, errs[3] = spec.TypedArguments(arguments)
	return q, cmp.Or(errs[:]...)
}

// declareQueue makes the queue of a /queue destination. One that exists is compared
// with the frame only if that describes it, so other clients need not repeat its arguments.
func (c *connection) declareQueue(h *frame.Head, name []byte) error {
	existing := c.vhost.FindQueue(string(name))
	// A declare for each message would end each batch.
	if existing != nil && (h.Command == frame.Send && existing == c.declared || !describesQueue(h)) {
		return nil
	}
	q, err := queueOf(h, spec.Queue{Name: string(name), Durable: true})
	if err != nil {
		return err
	}
	_, err = c.core.In(c.vhost).DeclareQueue(q)
	c.declared = c.vhost.FindQueue(q.Name)
	return err
}

// subscriptionQueueName returns the name of the queue for a subscription to a topic or an exchange.
func subscriptionQueueName(h *frame.Head, key string) (string, error) {
	isDurable, err := durable(h, false)
	id, hasID := h.Get(headerID)
	switch name := h.Text(headerQueueName); {
	case err != nil || name != "":
		return name, err
	case !isDurable:
		return spec.RandomName(subscriptionQueuePrefix), nil
	case !hasID:
		return "", refuse("Missing id", "a durable subscription is known by its header 'id', which this %s lacks", h.Command)
	}
	return durableQueueName(key, string(id)), nil
}

// durableQueueName is RabbitMQ's, so that a subscription finds its queue after a move from there.
// It is the MD5 of the two as a pair of strings in Erlang's external term format.
func durableQueueName(key, id string) string {
	const version, smallTuple, emptyList, text = 131, 104, 106, 107
	term := []byte{version, smallTuple, 2}
	for _, s := range []string{key, id} {
		if s == "" {
			term = append(term, emptyList)
		} else {
			term = append(binary.BigEndian.AppendUint16(append(term, text), uint16(len(s))), s...)
		}
	}
	sum := md5.Sum(term)
	return subscriptionQueuePrefix + base64.RawURLEncoding.EncodeToString(sum[:])
}
