package client

import "slices"

// maxSpent bounds topology.spent, for an application that uses a new queue
// for each piece of work.
const maxSpent = 1024

// A topology is what a Conn has declared in one virtual host, kept to declare
// it again. It follows the auto-delete rules as far as this Conn can see them,
// so that a reconnection does not bring back what they removed.
type topology struct {
	exchanges map[string]Exchange
	queues    map[string]Queue
	from, to  map[node]map[binding]struct{}
	consumers map[string]int // by queue
	// spent holds auto-delete queues that can be parked or taken over or have a grace, and
	// that this Conn no longer binds or consumes. Only the broker knows if one is alive.
	spent []Queue
}

// declared returns the topology of the channel's virtual host. conn.mu is held.
func (ch *Channel) declared() *topology {
	c := ch.conn
	if c.declared == nil {
		c.declared = map[string]*topology{}
	}
	if c.declared[ch.vhost] == nil {
		c.declared[ch.vhost] = &topology{
			exchanges: map[string]Exchange{}, queues: map[string]Queue{}, consumers: map[string]int{},
			from: map[node]map[binding]struct{}{}, to: map[node]map[binding]struct{}{},
		}
	}
	return c.declared[ch.vhost]
}

func (t *topology) addQueue(q Queue) {
	t.takeSpent(q.Name)
	t.queues[q.Name] = q
}

func (t *topology) takeSpent(name string) (q Queue, ok bool) {
	i := slices.IndexFunc(t.spent, func(q Queue) bool { return q.Name == name })
	if i < 0 {
		return q, false
	}
	q = t.spent[i]
	t.spent = slices.Delete(t.spent, i, i+1)
	return q, true
}

// use revives a spent queue, which has just been shown to exist.
func (t *topology) use(queue string) {
	if q, ok := t.takeSpent(queue); ok {
		t.queues[queue] = q
	}
}

func (t *topology) addConsumer(queue string) {
	t.use(queue)
	t.consumers[queue]++
}

func (t *topology) addBinding(b binding) {
	if b.to.isQueue {
		t.use(b.to.name)
	}
	index(t.from, b.from, b)
	index(t.to, b.to, b)
}

func index(byNode map[node]map[binding]struct{}, n node, b binding) {
	if byNode[n] == nil {
		byNode[n] = map[binding]struct{}{}
	}
	byNode[n][b] = struct{}{}
}

// unindex reports whether b was the last binding at n.
func unindex(byNode map[node]map[binding]struct{}, n node, b binding) bool {
	delete(byNode[n], b)
	if len(byNode[n]) > 0 {
		return false
	}
	delete(byNode, n)
	return true
}

func (t *topology) forgetBinding(b binding) {
	if _, known := t.to[b.to][b]; !known {
		return
	}
	lastIn, lastOut := unindex(t.to, b.to, b), unindex(t.from, b.from, b)
	if lastOut && t.exchanges[b.from.name].AutoDelete {
		t.forgetExchange(b.from.name)
	}
	if q := t.queues[b.to.name]; lastIn && b.to.isQueue && !goesWhenUnused(q) {
		t.spendIfIdle(q)
	}
}

func (t *topology) forgetBetween(from, to node) {
	for b := range t.to[to] {
		if b.from == from {
			t.forgetBinding(b)
		}
	}
}

func (t *topology) forgetExchange(name string) {
	delete(t.exchanges, name)
	for b := range t.from[node{name: name}] {
		t.forgetBinding(b)
	}
	for b := range t.to[node{name: name}] {
		t.forgetBinding(b)
	}
}

func (t *topology) forgetQueue(name string) {
	delete(t.queues, name)
	t.takeSpent(name)
	for b := range t.to[node{name, true}] {
		t.forgetBinding(b)
	}
}

func (t *topology) forgetConsumer(queue string) {
	if t.consumers[queue]--; t.consumers[queue] > 0 {
		return
	}
	delete(t.consumers, queue)
	if q := t.queues[queue]; goesWhenUnused(q) {
		t.forgetQueue(queue)
	} else {
		t.spendIfIdle(q)
	}
}

func goesWhenUnused(q Queue) bool { return q.Args["x-auto-delete-when"] == "unused" }

func (t *topology) spendIfIdle(q Queue) {
	if !q.AutoDelete || t.consumers[q.Name] > 0 || len(t.to[node{q.Name, true}]) > 0 {
		return
	}
	delete(t.queues, q.Name)
	if q.Durable && q.Exclusive || q.Args["x-owner-token"] != "" || q.Args["x-auto-delete-after"] != "" {
		t.spent = append(t.spent[max(0, len(t.spent)+1-maxSpent):], q)
	}
}
