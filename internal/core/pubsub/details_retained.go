package pubsub

import (
	"bytes"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// This file is what an operator sees of retained messages, and does to them.

// A Retained is a retained message, as it was at one moment.
type Retained struct {
	host    *host
	Message message.Message
}

// VHost returns the name of its virtual host.
func (r Retained) VHost() string { return r.host.vhost.Name() }

// Topic returns its topic.
func (r Retained) Topic() string { return swapped(r.Message.RoutingKey()) }

// QoS returns what it was published with.
func (r Retained) QoS() uint8 { return NoteOf(r.Message).QoS }

// Since returns when it was published.
func (r Retained) Since() time.Time { return r.host.env.Clock.Wall(r.Message.Arrival()) }

// Until returns when it expires, or the zero time.
func (r Retained) Until() time.Time {
	if deadline := deadlineOf(r.Message); deadline != 0 {
		return r.host.env.Clock.Wall(deadline)
	}
	return time.Time{}
}

// Retained returns the messages that a user could subscribe to, in order of key. filter is nil for all, those under "$" too.
func (s *Service) Retained(user *auth.User, v *topology.VHost, filter *Filter) []Retained {
	h := s.knownHost(v)
	if h == nil || !user.In(v.Name()).Allows(auth.Read, Exchange) {
		return nil
	}
	now := s.env.Clock.Now()
	found := slices.DeleteFunc(h.retainedUnder(filter), func(r Retained) bool {
		return expired(r.Message, now) || !user.AllowsTopic(auth.Read, v.Name(), Exchange, r.Message.RoutingKey())
	})
	slices.SortFunc(found, func(a, b Retained) int { return bytes.Compare(a.Message.RoutingKey(), b.Message.RoutingKey()) })
	return found
}

func (h *host) retainedUnder(filter *Filter) []Retained {
	r := &h.retained
	r.mu.Lock()
	defer r.mu.Unlock()
	var nodes []*node
	if filter == nil {
		nodes = r.root.all(nil)
	} else {
		nodes = r.root.collect(nil, filter.pattern)
	}
	found := make([]Retained, len(nodes))
	for i, n := range nodes {
		found[i] = Retained{h, n.message}
	}
	return found
}

// FindRetained returns a topic's message. One that the user may not read counts as missing.
func (s *Service) FindRetained(user *auth.User, v *topology.VHost, topic string) (Retained, error) {
	if err := CheckTopic([]byte(topic)); err != nil {
		return Retained{}, err
	}
	found := s.Retained(user, v, &Filter{pattern: swapped(topic)})
	if len(found) == 0 {
		return Retained{}, fault.New(fault.NotFound, "no retained message for topic %s in vhost %s", fault.Quote(topic), fault.Quote(v.Name()))
	}
	return found[0], nil
}

// DeleteRetained removes a topic's message durably, and tells no subscriber. That needs
// the rights to read the topic and to publish to it. It is called inside [session.Connection.Do].
func (s *Service) DeleteRetained(by *session.Connection, v *topology.VHost, topic string) error {
	found, err := s.FindRetained(by.User(), v, topic)
	if err != nil {
		return err
	}
	scope := by.In(v)
	if err := scope.AllowPublish(found.Message); err != nil {
		return err
	}
	if err := found.host.retain(found.Message.WithoutBody()); err != nil {
		return err
	}
	scope.AuditDropped(Exchange, "the retained message of topic "+fault.Quote(topic))
	return by.AwaitJournal()
}
