package stream

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
)

// streamArguments are those that RabbitMQ takes from a Create. It ignores any other.
var streamArguments = []string{
	"max-length-bytes", "max-age", "stream-max-segment-size-bytes", "stream-filter-size-bytes", "initial-cluster-size", "queue-leader-locator",
}

var withoutLineBreaks = strings.NewReplacer("\n", "", "\r", "")

// newName returns the name that RabbitMQ would give to a new stream or super stream.
func newName(asked string) (string, error) {
	name := withoutLineBreaks.Replace(asked)
	if name == "" || spec.IsReserved(name) {
		return "", wire.Errorf(wire.PreconditionFailed, "%s is empty, or begins with amq.", fault.Quote(name))
	}
	return name, nil
}

func errExists(name string) error {
	return wire.Errorf(wire.StreamExists, "%s exists", fault.Quote(name))
}

func argumentsOf(given []wire.Property) (field.Table, error) {
	texts := map[string]string{"x-queue-type": "stream"}
	for _, p := range given {
		if slices.Contains(streamArguments, p.Name) {
			texts["x-"+p.Name] = p.Value
		}
	}
	return spec.TypedArguments(texts)
}

func (c *connection) create(name string, given []wire.Property) (err error) {
	if name, err = newName(name); err != nil {
		return err
	}
	arguments, err := argumentsOf(given)
	if err != nil {
		return err
	}
	existed := c.scope().StreamExists(name) == nil
	// Even if it did, since a client that may not declare it, or declares it otherwise, is told that.
	_, err = c.scope().DeclareQueue(spec.Queue{Name: name, Durable: true, Arguments: arguments})
	if err == nil && existed {
		return errExists(name)
	}
	return err
}

func (c *connection) delete(name string) error {
	if err := cmp.Or(c.scope().AllowConfigure(name), c.scope().StreamExists(name)); err != nil {
		return err
	}
	_, err := c.scope().DeleteQueue(name, false, false)
	return err
}

func (c *connection) metadata(m *wire.Metadata) {
	response := new(wire.MetadataResponse)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(m.Streams))) {
		s := wire.StreamMetadata{Stream: name, Code: codeOf(c.scope().StreamExists(name)), Leader: wire.NoNode}
		if s.Code == wire.OK {
			at := c.advertised()
			s.Leader, response.Nodes = 0, []wire.Node{{Host: at.Host, Port: uint32(at.Port)}}
		}
		response.Streams = append(response.Streams, s)
	}
	c.send(response)
}

// stats gives the offsets of messages where RabbitMQ gives those of chunks, since here a chunk may begin with any message.
func (c *connection) stats(m *wire.StreamStats) {
	stats, err := c.scope().StreamStats(m.Stream)
	response := &wire.StreamStatsResponse{Code: c.report(m.Key(), err)}
	if err == nil {
		first, last := int64(stats.First), int64(stats.End)-1
		if first > last {
			first, last = -1, -1
		}
		response.Stats = []wire.Stat{{Name: "first_chunk_id", Value: first}, {Name: "last_chunk_id", Value: last}, {Name: "committed_chunk_id", Value: last}}
	}
	c.send(response)
}
