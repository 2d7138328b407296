package api

import (
	"cmp"
	"encoding/base64"
	"errors"
	"math"
	"net/http"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// A get stops early once it has this many messages, or bytes of them.
const (
	maxGetCount = 10_000
	maxGetBytes = 32 << 20
)

// receipts is the output of a channel that publishes at most once and starts no consumer.
type receipts chan error

func (out receipts) Confirm(all []session.Receipt)                { out <- all[0].Err }
func (receipts) Deliver(*session.Consumer, session.Delivery) bool { return false }
func (receipts) Cancelled(*session.Consumer)                      {}
func (receipts) Return(message.Message, string)                   {}
func (receipts) Closed(error)                                     {}

// decodePublish reads a request into p, and returns the message's parts as AMQP has them.
func (r *request) decodePublish(text []byte, p *schema.PublishBody) (body, encodedProperties []byte, err error) {
	if err := r.decodeText(text, p, &p.Key, &p.Payload, &p.Encoding); err != nil {
		return nil, nil, err
	}
	r.ignore(p.Properties.Unknown()...)
	switch p.Encoding {
	case schema.EncodingString:
		body = []byte(p.Payload)
	case schema.EncodingBase64:
		body, err = base64.StdEncoding.DecodeString(p.Payload)
		if err != nil {
			return nil, nil, badRequest("invalid 'payload': %v", err)
		}
	default:
		return nil, nil, badRequest("payload_encoding %s is not string or base64", fault.Quote(p.Encoding))
	}
	if mode := p.DeliveryMode; mode != nil && p.Properties.DeliveryMode == nil {
		if *mode < 0 || *mode > math.MaxUint8 {
			return nil, nil, badRequest("delivery_mode %d is not 1 or 2", *mode)
		}
		p.Properties.DeliveryMode = new(uint8(*mode))
	}
	if len(p.Headers) > 0 && p.Properties.Headers == nil {
		p.Properties.Headers = &p.Headers
	}
	encodedProperties, err = p.Properties.Encode()
	return body, encodedProperties, err
}

// publish answers when a confirm would: once the message is safe.
func (s *server) publish(r *request, v *topology.VHost) error {
	text, err := r.body(2*s.broker.Limits().MessageSize + maxBody) // room for base64 or escapes
	if err != nil {
		return err
	}
	var p schema.PublishBody
	body, encoded, err := r.decodePublish(text, &p)
	if err != nil {
		return err
	}
	draft := session.Draft{Exchange: []byte(r.exchangeName("name")), RoutingKey: []byte(p.Key), Properties: encoded, BodySize: uint64(len(body))}
	err = s.act(r, v, func(c *session.Connection) error { return publishConfirmed(c, v, &draft, body) })
	if errors.Is(err, queue.ErrFull) {
		return badRequest("rejected: a queue is at its length limit")
	} else if err != nil && !errors.Is(err, session.ErrUnroutable) {
		return err
	}
	return r.reply(schema.Published{Routed: err == nil})
}

func publishConfirmed(c *session.Connection, v *topology.VHost, draft *session.Draft, body []byte) error {
	if reason, _ := c.Blocked(); reason != "" {
		return fault.New(fault.Blocked, "publishing is blocked: the broker is %s", reason)
	}
	out := make(receipts, 1)
	ch, err := c.OpenChannel(1, out)
	if err != nil {
		return err
	}
	m, err := ch.NewMessage(draft)
	if err != nil {
		return err
	}
	if err := ch.Publish(v, m.AppendBody(body, 0), session.PublishOptions{Mandatory: true, Confirm: true}); err != nil {
		return err
	}
	c.AwaitConfirms()
	select {
	case err := <-out:
		return err
	default:
		return fault.New(fault.ConnectionForced, "the request was cut short, and the message may or may not be kept")
	}
}

// A payloadFormat is how a request wants the bodies of messages.
type payloadFormat struct {
	encoding string
	truncate int // the most bytes of each
}

func (f payloadFormat) check() error {
	if f.encoding != schema.EncodingAuto && f.encoding != schema.EncodingBase64 {
		return badRequest("encoding %s is not auto or base64", fault.Quote(f.encoding))
	}
	return nil
}

func (f payloadFormat) describe(m message.Message, redelivered bool, remaining int) schema.Message {
	body := m.Body()
	row := schema.Message{
		Exchange: string(m.Exchange()), Key: field.JSONText(m.RoutingKey()), Redelivered: redelivered, Remaining: remaining,
		Properties: schema.NewProperties(m.Properties()), PayloadBytes: len(body),
	}
	row.Payload, row.Encoding = schema.EncodePayload(body[:min(len(body), f.truncate)], f.encoding)
	return row
}

// get sends all its messages before it settles any, so that a requeued one is not
// taken twice, and a failure or a broken connection leaves them all in the queue.
// The answer ends only when the handler does, so its reader finds them settled.
func (s *server) get(r *request, v *topology.VHost) error {
	g := schema.GetBody{Truncate: math.MaxInt}
	if err := r.decode(&g, &g.Count, &g.AckMode, &g.Encoding); err != nil {
		return err
	}
	outcome, ok := map[string]session.Outcome{
		"ack_requeue_true": session.Release, "reject_requeue_true": session.Release, // looking is no failed delivery
		"ack_requeue_false": session.Ack, "reject_requeue_false": session.Reject,
	}[g.AckMode]
	if !ok {
		return badRequest("ackmode %s is not one of ack_requeue_true, ack_requeue_false, reject_requeue_true, reject_requeue_false", fault.Quote(g.AckMode))
	}
	format := payloadFormat{g.Encoding, int(g.Truncate)}
	if err := format.check(); err != nil {
		return err
	}
	if g.Count < 0 || g.Truncate < 0 {
		return badRequest("count and truncate cannot be negative")
	}
	rows := []schema.Message{}
	count := min(int(g.Count), maxGetCount, s.broker.Limits().Unacked)
	return s.act(r, v, func(c *session.Connection) error {
		ch, err := c.OpenChannel(1, receipts(nil))
		for size, more := 0, true; err == nil && more && len(rows) < count && size < maxGetBytes; {
			more, err = ch.Pull(v, r.PathValue("name"), false, func(d session.Delivery, remaining int) {
				rows = append(rows, format.describe(d.Message(), d.Redelivered, remaining))
				size += len(rows[len(rows)-1].Payload) + len(d.Head().RawProperties())
			})
			if err == nil && size > maxBody {
				err = r.becomeLarge()
			}
		}
		err = cmp.Or(err, r.Context().Err())
		if err == nil {
			err = writeJSON(r.w, http.StatusOK, rows)
		}
		if err != nil || http.NewResponseController(r.w).Flush() != nil {
			outcome = session.Release
		}
		if ch != nil {
			_ = ch.Settle(0, true, outcome) // which names no tag, so it cannot fail
		}
		if outcome != session.Release {
			c.In(v).AuditTaken(r.PathValue("name"), len(rows), outcome)
		}
		return err
	})
}
