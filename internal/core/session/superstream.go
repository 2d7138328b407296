package session

import (
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// A SuperStream is a direct exchange with streams bound to it. Each binding has its place in an argument.
type SuperStream struct {
	Name          string
	Streams, Keys []string
	Arguments     field.Table // of each stream, with its type
}

// CreateSuperStream makes all of one, or nothing. None of its parts may exist.
func (s Scope) CreateSuperStream(ss SuperStream) (err error) {
	streams := ss.Streams
	if err := s.checkNewSuperStream(&ss); err != nil {
		return err
	}
	marked := field.Table(nil).Append(spec.ArgSuperStream, field.Bool(true))
	if err := s.DeclareExchange(spec.Exchange{Name: ss.Name, Type: "direct", Durable: true, Arguments: marked}); err != nil {
		return err
	}
	made := 0
	for i := 0; i < len(streams) && err == nil; i++ {
		_, err = s.DeclareQueue(spec.Queue{Name: streams[i], Durable: true, Arguments: ss.Arguments})
		if err == nil {
			made++
			order := field.Table(nil).Append(spec.ArgPartitionOrder, field.Int(int64(i)))
			err = s.Bind(spec.Binding{Source: ss.Name, Destination: streams[i], Key: ss.Keys[i], Arguments: order})
		}
	}
	if err != nil { // which is the cause, whatever these say
		_ = s.DeleteExchange(ss.Name, false)
		for _, name := range streams[:made] {
			_, _ = s.DeleteQueue(name, true, true) // a client may have begun to use it
		}
	}
	return err
}

func (s Scope) checkNewSuperStream(ss *SuperStream) error {
	if err := s.AllowSuperStream(ss.Name, ss.Streams); err != nil {
		return err
	}
	if len(ss.Streams) != len(ss.Keys) {
		return fault.New(fault.PreconditionFailed, "a super stream has %d partitions, but %d binding keys", len(ss.Streams), len(ss.Keys))
	}
	if x := s.vhost.FindExchange(ss.Name); x != nil {
		return fault.New(fault.PreconditionFailed, "%s already exists", x.Label())
	}
	seen := map[string]bool{}
	for _, stream := range ss.Streams {
		if q := s.vhost.FindQueue(stream); q != nil {
			return fault.New(fault.PreconditionFailed, "%s already exists", q.Label())
		}
		if seen[stream] {
			return fault.New(fault.PreconditionFailed, "two partitions would have the name %s", fault.Quote(stream))
		}
		seen[stream] = true
	}
	return nil
}
