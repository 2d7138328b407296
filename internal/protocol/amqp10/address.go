package amqp10

import (
	"net/url"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
)

const managementAddress = "/management"

// An address is what a link's source or target, or a message's "to", names.
type address struct {
	exchange string // "" for the default one
	key      string // with the default exchange, a queue's name
	hasKey   bool
	// Only the addresses of version 1 have these.
	keyIsSubject bool // each message's subject is its key
	declares     bool // the queue is made if it is missing
}

func (a *address) isQueue() bool { return a.exchange == "" && a.hasKey }

func badAddress(text, forms string) error {
	return wire.Errorf(wire.InvalidField, "the address %s is not %s", fault.Quote(clip(text)), forms)
}

const currentForms = "/queues/QUEUE, /exchanges/EXCHANGE or /exchanges/EXCHANGE/KEY, with each name percent-encoded and of at most 255 bytes"

// parseAddress takes both versions of RabbitMQ's addresses.
func parseAddress(text string) (address, error) {
	if strings.HasPrefix(text, "/queues/") || strings.HasPrefix(text, "/exchanges/") {
		return parseCurrent(text)
	}
	a, ok := parseOld(text)
	if !ok || max(len(a.exchange), len(a.key)) > spec.MaxNameSize {
		return a, badAddress(text, currentForms)
	}
	return a, nil
}

// parseCurrent takes version 2.
func parseCurrent(text string) (a address, err error) {
	var ok bool
	if name, isQueue := strings.CutPrefix(text, "/queues/"); isQueue {
		a.key, a.hasKey, ok = name, true, name != ""
	} else if names, isExchange := strings.CutPrefix(text, "/exchanges/"); isExchange {
		a.exchange, a.key, a.hasKey = strings.Cut(names, "/")
		ok = a.exchange != "" && a.exchange != "amq.default" && !strings.Contains(a.key, "/")
	}
	exchange, badExchange := url.PathUnescape(a.exchange)
	key, badKey := url.PathUnescape(a.key)
	if !ok || badExchange != nil || badKey != nil || max(len(exchange), len(key)) > spec.MaxNameSize {
		return a, badAddress(text, currentForms)
	}
	a.exchange, a.key = exchange, key
	return a, nil
}

// parseOld takes version 1, in which only a slash is escaped.
func parseOld(text string) (a address, ok bool) {
	parts := strings.SplitN(text, "/", 5)
	last := strings.ReplaceAll(parts[len(parts)-1], "%2F", "/")
	switch form := strings.Join(parts[:len(parts)-1], "/"); {
	case len(parts) == 1, form == "/queue":
		return address{key: last, hasKey: true, declares: true}, last != ""
	case text == "/queue":
		return address{keyIsSubject: true}, true
	case form == "/amq/queue":
		return address{key: last, hasKey: true}, last != ""
	case form == "/topic":
		return address{exchange: "amq.topic", key: last, hasKey: true}, last != ""
	case form == "/exchange":
		return address{exchange: last, keyIsSubject: true}, last != ""
	case len(parts) == 4 && strings.HasPrefix(form, "/exchange/"):
		return address{exchange: strings.ReplaceAll(parts[2], "%2F", "/"), key: last, hasKey: true, keyIsSubject: last == ""}, parts[2] != ""
	}
	return a, false
}

var classic = field.Table(nil).Append("x-queue-type", field.String("classic"))

// findQueue checks that the queue at an address exists, or makes it.
func (c *connection) findQueue(a *address, t *wire.Terminus) error {
	err := c.scope().CheckQueueExists(a.key)
	if err != nil && a.declares {
		_, err = c.scope().DeclareQueue(spec.Queue{Name: a.key, Durable: t.Durable > 0, Arguments: classic})
	}
	return err
}
