package bench

import (
	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
)

func (c *amqp10Connection) declareQueue(name string, kind queueKind) error {
	return c.request("PUT", amqp10.QueueAddress(name), field.Table(nil).
		Append("durable", field.Bool(kind != exclusive)).Append("exclusive", field.Bool(kind == exclusive)).
		Append("arguments", field.Nested(field.Table(nil).Append("x-queue-type", field.String(kind.typeName())))))
}

func (c *amqp10Connection) declareExchange(name, kind string) error {
	return c.request("PUT", exchangeAddress(name), field.Table(nil).Append("type", field.String(kind)))
}

func (c *amqp10Connection) bind(queue, exchange, key string) error {
	return c.request("POST", "/bindings", field.Table(nil).Append("source", field.String(exchange)).
		Append("destination_queue", field.String(queue)).Append("binding_key", field.String(key)).Append("arguments", field.Nested(nil)))
}

func (c *amqp10Connection) eraseQueue(name string) error {
	return c.request("DELETE", amqp10.QueueAddress(name), nil)
}

func (c *amqp10Connection) eraseExchange(name string) error {
	return c.request("DELETE", exchangeAddress(name), nil)
}

func exchangeAddress(name string) string { return "/exchanges/" + amqp10.Escape(name) }

func (c *amqp10Connection) attachManagement() error {
	end := &wire.Terminus{Address: "/management"}
	paired := amqp10.Of(amqp10.AppendTable(nil, amqp10.CodeSymbol8, field.Table(nil).Append("paired", field.Bool(true))))
	m := wire.Attach{Name: "management", Handle: requestHandle, SettleMode: wire.Settled, Source: end, Target: end, Properties: paired}
	if _, err := c.attach(&m); err != nil {
		return err
	}
	m.Handle, m.Receiver = replyHandle, true
	_, err := c.attach(&m)
	return err
}

// request does not count its credit. It has one request in flight, and brokers renew that long before it ends.
func (c *amqp10Connection) request(method, target string, body field.Table) error {
	if c.requests == 0 {
		if err := c.attachManagement(); err != nil {
			return err
		}
	}
	c.giveCredit(replyHandle, c.requests, 1)
	c.requests++
	b := amqp10.Describe(appendTexts(nil, "1", "", target, method, "$me"), amqp10.SectionValue)
	if body == nil {
		b = append(b, amqp10.CodeNull)
	} else {
		b = amqp10.AppendTable(b, amqp10.CodeString8, body)
	}
	for len(b) > 0 {
		b = c.sendFrame(requestHandle, true, b)
	}
	var reply amqp10.View
	if _, err := c.readMessage(&reply); err != nil {
		return err
	}
	if status := reply.Properties[amqp10.PropertySubject].String(); status >= "300" {
		return &wire.Error{Condition: status, Description: reply.Body.String()}
	}
	return nil
}

// appendTexts appends a message's properties, from the first on. "" stands for none.
func appendTexts(b []byte, properties ...string) []byte {
	b, list := amqp10.Begin(amqp10.Describe(b, amqp10.SectionProperties), amqp10.CodeList8)
	list.Count = len(properties)
	for _, text := range properties {
		if text == "" {
			b = append(b, amqp10.CodeNull)
		} else {
			b = amqp10.AppendSized(b, amqp10.CodeString8, text)
		}
	}
	return list.End(b)
}
