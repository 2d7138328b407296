package stream

import (
	"cmp"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
)

// A super stream is a direct exchange, and the streams that are bound to it. Each binding has its place in an argument.

func (c *connection) createSuperStream(m *wire.CreateSuperStream) error {
	if err := c.checkSuperStream(m); err != nil {
		return err
	}
	err := c.scope().DeclareExchange(spec.Exchange{
		Name: m.Name, Type: "direct", Durable: true, Arguments: field.Table(nil).Append(spec.ArgSuperStream, field.Bool(true)),
	})
	if err != nil {
		return err
	}
	arguments := slices.Concat([]wire.Property{{Name: "queue-leader-locator", Value: "balanced"}}, m.Arguments) // RabbitMQ's default
	var made []string
	for i, name := range m.Partitions {
		err = c.create(name, arguments)
		if err == nil {
			made = append(made, name)
		}
		// If it exists by now, another client is making the same super stream. That is usual when several start at once.
		if err == nil || codeOf(err) == wire.StreamExists {
			order := field.Table(nil).Append(spec.ArgPartitionOrder, field.Int(int64(i)))
			err = c.scope().Bind(spec.Binding{Source: m.Name, Destination: name, Key: m.BindingKeys[i], Arguments: order})
		}
		if err != nil {
			_ = c.erase(m.Name, made) // err is the cause
			return err
		}
	}
	return nil
}

// checkSuperStream corrects the request's names, and finds what can be known to fail before anything is made.
func (c *connection) checkSuperStream(m *wire.CreateSuperStream) (err error) {
	if m.Name, err = newName(m.Name); err != nil {
		return err
	}
	for i, name := range m.Partitions {
		if m.Partitions[i], err = newName(name); err != nil {
			return err
		}
	}
	if err := c.scope().AllowSuperStream(m.Name, m.Partitions); err != nil {
		return err
	}
	switch distinct := slices.Compact(slices.Sorted(slices.Values(m.Partitions))); {
	case len(m.Partitions) != len(m.BindingKeys):
		return wire.Errorf(wire.PreconditionFailed, "a super stream has %d partitions, but %d binding keys", len(m.Partitions), len(m.BindingKeys))
	case len(distinct) < len(m.Partitions):
		return wire.Errorf(wire.PreconditionFailed, "two of a super stream's partitions have the same name")
	case c.vhost.FindExchange(m.Name) != nil:
		return errExists(m.Name)
	}
	for _, name := range m.Partitions {
		if c.vhost.FindQueue(name) != nil {
			return errExists(name)
		}
	}
	return nil
}

func (c *connection) deleteSuperStream(name string) error {
	streams, missing := c.partitions(name, nil)
	if err := cmp.Or(c.scope().AllowSuperStream(name, streams), missing); err != nil {
		return err
	}
	return c.erase(name, streams)
}

// erase begins with the exchange, so that a standard one, which cannot be deleted, costs no stream.
func (c *connection) erase(exchange string, streams []string) error {
	if err := c.scope().DeleteExchange(exchange, false); err != nil {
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
