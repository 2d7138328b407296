package pubsub

import (
	"maps"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/core/durable"
)

// Options are what a subscription has beside its filter. They are stored.
type Options struct {
	QoS               uint8  `json:"qos"`
	NoLocal           bool   `json:"no_local,omitempty"`
	RetainAsPublished bool   `json:"retain_as_published,omitempty"`
	ID                uint32 `json:"id,omitempty"`
}

// A subscription is replaced, not changed, once it is among a session's.
type subscription struct {
	filter Filter
	Options
	row durable.Row
}

func (s *subscription) cost() int { return subscriptionCost + 2*len(s.filter.Text) }

// particular reports whether a delivery must know that it is for this subscription.
func (s *subscription) particular() bool {
	return s.NoLocal || s.RetainAsPublished || s.ID != 0 || strings.Contains(s.filter.pattern, "*")
}

// subscriptions are one session's. The zero value has none.
type subscriptions struct {
	byText map[string]*subscription

	// These leave out the shared ones.
	wild                []*subscription // those that are not literal
	withQoS             [3]int
	particular, noLocal int
}

func (all *subscriptions) all() []*subscription {
	return slices.SortedFunc(maps.Values(all.byText), func(a, b *subscription) int { return strings.Compare(a.filter.Text, b.filter.Text) })
}

// put adds a subscription, and returns the one with the same filter that it replaces, or nil.
func (all *subscriptions) put(s *subscription) (replaced *subscription) {
	replaced = all.remove(s.filter.Text)
	if all.byText == nil {
		all.byText = map[string]*subscription{}
	}
	all.byText[s.filter.Text] = s
	if !s.filter.shared && !s.filter.literal() {
		all.wild = append(all.wild, s)
	}
	all.count(s, 1)
	return replaced
}

func (all *subscriptions) remove(text string) *subscription {
	s := all.byText[text]
	if s == nil {
		return nil
	}
	delete(all.byText, text)
	if !s.filter.literal() {
		all.wild = slices.DeleteFunc(all.wild, func(other *subscription) bool { return other == s })
	}
	all.count(s, -1)
	return s
}

func (all *subscriptions) count(s *subscription, n int) {
	if s.filter.shared {
		return
	}
	all.withQoS[s.QoS] += n
	if s.particular() {
		all.particular += n
	}
	if s.NoLocal {
		all.noLocal += n
	}
}

// needsBinding reports whether one of them has this filter's binding to the queue for a QoS.
func (all *subscriptions) needsBinding(f Filter, qos uint8) bool {
	inQueue := func(s *subscription) bool { return s != nil && min(s.QoS, 1) == qos }
	if !strings.ContainsAny(f.pattern, "+*") {
		return inQueue(all.byText[f.Text])
	}
	key := f.bindingKey()
	return slices.ContainsFunc(all.wild, func(s *subscription) bool { return inQueue(s) && s.filter.bindingKey() == key })
}

// terms are how a message is delivered, as the subscriptions that it has come for have it.
type terms struct {
	qos         uint8
	keepsRetain bool
	ids         []uint32

	wanted, declined bool // by some subscription whose binding it matches
}

// unwanted is false for a message that no binding of theirs matches. That came before an
// unsubscribe, or through an operator's binding, and to drop it would lose it.
func (t *terms) unwanted() bool { return t.declined && !t.wanted }

func (t *terms) add(s *subscription, m match, own bool) {
	switch {
	case m == unrelated:
	case m == onlyBound || own && s.NoLocal:
		t.declined = true
	default:
		t.wanted, t.qos, t.keepsRetain = true, max(t.qos, s.QoS), t.keepsRetain || s.RetainAsPublished
		if s.ID != 0 {
			t.ids = append(t.ids, s.ID)
		}
	}
}

// match adds the subscriptions of the queue for a QoS to t. own says that the client has published the message itself.
func (all *subscriptions) match(t *terms, qos uint8, key []byte, own bool) {
	t.qos = qos
	allAlike := all.particular == 0 && (qos == 0 || all.withQoS[2] == 0)
	if allAlike && (len(key) == 0 || key[0] != '$') {
		return
	}
	var room [256]byte
	if s := all.byText[string(AppendKey(room[:0], key))]; s != nil && !s.filter.shared && s.filter.literal() && min(s.QoS, 1) == qos {
		t.add(s, wanted, own)
	}
	for _, s := range all.wild {
		if min(s.QoS, 1) == qos {
			t.add(s, s.filter.match(key), own)
		}
	}
}
