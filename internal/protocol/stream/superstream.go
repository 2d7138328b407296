package stream

import (
	"cmp"
	"slices"

	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
)

func (c *connection) createSuperStream(m *wire.CreateSuperStream) (err error) {
	ss := session.SuperStream{Streams: m.Partitions, Keys: m.BindingKeys}
	if ss.Name, err = newName(m.Name); err != nil {
		return err
	}
	for i, name := range ss.Streams {
		if ss.Streams[i], err = newName(name); err != nil {
			return err
		}
	}
	ss.Arguments, err = argumentsOf(slices.Concat([]wire.Property{{Name: "queue-leader-locator", Value: "balanced"}}, m.Arguments)) // RabbitMQ's default
	if err != nil {
		return err
	}
	err = c.scope().CreateSuperStream(ss)
	isQueue := func(name string) bool { return c.vhost.FindQueue(name) != nil }
	if codeOf(err) == wire.PreconditionFailed && (c.vhost.FindExchange(ss.Name) != nil || slices.ContainsFunc(ss.Streams, isQueue)) {
		return errExists(ss.Name)
	}
	return err
}

// deleteSuperStream begins with the exchange, so that a standard one, which cannot be deleted, costs no stream.
func (c *connection) deleteSuperStream(name string) error {
	streams, missing := c.partitions(name, nil)
	if err := cmp.Or(c.scope().AllowSuperStream(name, streams), missing); err != nil {
		return err
	}
	if err := c.scope().DeleteExchange(name, false); err != nil {
		return err
	}
	for _, name := range streams {
		if _, err := c.scope().DeleteQueue(name, false, false); err != nil {
			return err
		}
	}
	return nil
}

// partitions returns a super stream's streams: all of them, or those that are bound with one key.
func (c *connection) partitions(superStream string, key *string) (streams []string, err error) {
	partitions, err := c.scope().Partitions(superStream)
	for _, p := range partitions {
		if key == nil || p.Key == *key {
			streams = append(streams, p.Stream)
		}
	}
	return streams, err
}

func (c *connection) listPartitions(request wire.Command, superStream string, key *string) {
	streams, err := c.partitions(superStream, key)
	c.send(&wire.NamesResponse{To: request.Key(), Code: c.report(request.Key(), err), Names: streams})
}
