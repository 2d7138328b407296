package stream

import (
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
)

// A publisher is a producer under the id that its client gave it.
type publisher struct {
	stream, name string
	core         *session.Producer

	// Under the output's lock.
	listed bool // in connection.publishers, so the client has been told of it
	ended  bool // see ended.go
}

func (c *connection) declarePublisher(m *wire.DeclarePublisher) {
	p := &publisher{stream: m.Stream, name: m.Name}
	if err := c.openProducer(m.ID, p); err != nil {
		c.answer(m, err)
		return
	}
	c.Append(func(b []byte) []byte {
		c.publishers[m.ID], p.listed = p, true
		response := &wire.Response{To: m.Key(), Code: wire.OK}
		if p.ended { // the stream was deleted just now
			response.Code = wire.StreamDoesNotExist
		}
		return wire.Append(b, c.correlation, response)
	})
}

func (c *connection) openProducer(id uint8, p *publisher) (err error) {
	// As in RabbitMQ. Its first publish would stop the connection's consumers too.
	if err := c.core.CheckUnblocked(); err != nil {
		return err
	}
	if err := c.prepareChannel(); err != nil {
		return err
	}
	if c.publishers[id] != nil {
		return wire.Errorf(wire.PreconditionFailed, "the connection has a publisher %d already", id)
	}
	for _, other := range c.publishers {
		if p.name != "" && other.name == p.name && other.stream == p.stream {
			return wire.Errorf(wire.PreconditionFailed, "the connection has a publisher %s of stream %s already", fault.Quote(p.name), fault.Quote(p.stream))
		}
	}
	p.core, err = c.channel.OpenProducer(c.vhost, session.ProducerSpec{
		Stream: p.stream, Name: p.name, ID: id, Gone: func() { c.endPublisher(p) },
	})
	return err
}

// endPublisher may be called by any goroutine.
func (c *connection) endPublisher(p *publisher) {
	c.Append(func(b []byte) []byte {
		if p.listed && !p.ended {
			return c.endStream(b, p.stream)
		}
		p.ended = true
		return b
	})
}

func (c *connection) deletePublisher(id uint8) error {
	c.releaseEnded()
	p := c.publishers[id]
	if p == nil {
		return errNoPublisher
	}
	c.locked(func() { p.ended = true })
	c.releaseEnded()
	return nil
}

var errNoPublisher = wire.Errorf(wire.PublisherDoesNotExist, "no publisher has that id")

func (c *connection) querySequence(m *wire.QuerySequence) {
	last, err := c.scope().LastPublishingID(m.Stream, m.Name)
	c.send(&wire.NumberResponse{To: m.Key(), Code: c.report(m.Key(), err), Number: last})
}
