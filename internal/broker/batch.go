package broker

import (
	"slices"
	"sync"

	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store"
)

const (
	maxBatchMessages = 512
	maxBatchCopies   = 16 << 10
	// rejectsAtOnce bounds the bodies that one step of rejecting holds.
	rejectsAtOnce = 16
	// crowd is how many connections must be waiting for the disk before their deliveries share writes.
	crowd = 4
)

// A batch gathers publishes and settlements by queue, so that each queue's
// lock, the journal's and the wake-ups are paid for once.
type batch struct {
	router
	messages []posted // never grows past its capacity: groups point into it
	copies   int
	groups   []group
	index    map[*Queue]int
	last     int
	// An ack whose order with a later publish would show is in it.
	orderMatters bool

	wokenLists []*waitList
	receipts   []Receipt
}

type posted struct {
	store.Entry
	postponed *store.Entry // the copy for queues that it reaches later, if any
	channel   *Channel
	exchange  *Exchange
	options   PublishOptions
}

type group struct {
	queue              *Queue
	entries, postponed []*store.Entry
	freed              []*queue.Consumer // that its settlements give room
	refs               [outcomes][]queue.Ref
}

// Batches are pooled so that an idle connection holds none.
var batches = sync.Pool{New: func() any {
	return &batch{messages: make([]posted, 0, maxBatchMessages), index: map[*Queue]int{}}
}}

func (c *Connection) open() *batch {
	if c.batch == nil {
		c.batch = batches.Get().(*batch)
	}
	return c.batch
}

func (b *batch) group(q *Queue) *group {
	if b.last < len(b.groups) && b.groups[b.last].queue == q {
		return &b.groups[b.last]
	}
	i, ok := b.index[q]
	if !ok {
		i = len(b.groups)
		b.groups = slices.Grow(b.groups, 1)[:i+1] // keeps the slices of an earlier use
		b.groups[i].queue, b.index[q] = q, i
	}
	b.last = i
	return &b.groups[i]
}

func (b *batch) full() bool { return len(b.messages) == maxBatchMessages || b.copies >= maxBatchCopies }

func (b *batch) post(m message.Message, to *reach) *posted {
	b.messages = b.messages[:len(b.messages)+1]
	p := &b.messages[len(b.messages)-1]
	p.Message = m
	for _, q := range to.queues {
		g := b.group(q)
		g.entries = append(g.entries, &p.Entry)
	}
	if len(to.later) > 0 {
		p.postponed = postponed(m, to.delay)
	}
	for _, q := range to.later {
		g := b.group(q)
		g.postponed = append(g.postponed, p.postponed)
	}
	b.copies += len(to.queues) + len(to.later)
	return p
}

func (b *batch) settle(q *Queue, ref queue.Ref, outcome Outcome) {
	g := b.group(q)
	g.refs[outcome] = append(g.refs[outcome], ref)
	b.orderMatters = b.orderMatters || q.settings.AutoDelete == Drained || q.terms().rules.Limited()
}

// wake has a consumer resumed, if it was stalled. The caller holds Connection.mu.
func (b *batch) wake(k *Consumer) {
	if k.stalled {
		k.stalled = false
		g := b.group(k.queue)
		g.freed = append(g.freed, &k.subscription)
	}
}

func (b *batch) wakeList(list *waitList) {
	if !slices.Contains(b.wokenLists, list) {
		b.wokenLists = append(b.wokenLists, list)
	}
}

// enqueue hands the messages to their queues, and starts the journal on them.
// It reports whether any went to the journal.
func (b *batch) enqueue(s *store.Store, fx *queue.Effects) (journalled bool) {
	for i := range b.groups {
		g := &b.groups[i]
		if len(g.entries) > 0 {
			g.queue.messages.Publish(g.entries, fx)
		}
		if len(g.postponed) > 0 {
			g.queue.messages.PublishDelayed(g.postponed, fx)
		}
	}
	for i := range b.messages {
		p := &b.messages[i]
		p.joinPostponed()
		journalled = journalled || p.Position != 0
	}
	if journalled {
		s.Flush()
	}
	return journalled
}

func (b *batch) recycle() {
	for i := range b.groups {
		g := &b.groups[i]
		delete(b.index, g.queue)
		g.queue, g.entries, g.postponed, g.freed = nil, g.entries[:0], emptied(g.postponed), emptied(g.freed)
		for outcome := range g.refs {
			g.refs[outcome] = emptied(g.refs[outcome])
		}
	}
	b.reset()
	b.messages, b.groups, b.copies, b.orderMatters = emptied(b.messages), b.groups[:0], 0, false
	b.wokenLists, b.receipts = emptied(b.wokenLists), emptied(b.receipts)
	batches.Put(b)
}

func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}

// Apply carries out the publishes and acks that have gathered, with all that
// follows from them. A protocol that answers an ack calls it first (A1).
func (c *Connection) Apply() {
	b := c.batch
	if b == nil {
		c.fx.Run()
		return
	}
	c.batch = nil
	// Publishes first: a client that passes a message on and then acks it must
	// find, after a crash, the copy or the original.
	if b.enqueue(c.broker.store, &c.fx) {
		c.journalled, c.fx.Crowded = true, c.broker.store.Waiters() >= crowd
	}
	for i := range b.groups {
		c.settleGroup(&b.groups[i])
	}
	for i := range b.groups {
		for _, k := range b.groups[i].freed {
			b.groups[i].queue.messages.Resume(k, &c.fx)
		}
	}
	for _, list := range b.wokenLists {
		c.resumeWaiting(list, &c.fx)
	}
	c.fx.Run()
	c.answer(b)
	b.recycle()
}

func (c *Connection) settleGroup(g *group) {
	q, rules := g.queue.messages, &g.queue.terms().rules
	if c.journalled && g.queue.settings.AutoDelete == Drained && len(g.refs[Ack])+len(g.refs[Reject]) > 0 {
		g.queue.relayed.Store(true)
	}
	if refs := g.refs[Ack]; len(refs) > 0 {
		q.Ack(refs, &c.fx)
	}
	if refs := g.refs[Requeue]; len(refs) > 0 {
		requeue := func(refs []queue.Ref, fx *queue.Effects) { q.Requeue(refs, fx, g.freed...) }
		c.giveBack(refs, requeue, rules.RequeueReads())
	}
	c.giveBack(g.refs[Reject], q.Reject, rules.DeadLetters)
}

// giveBack settles deliveries, a few at a time if they may be read back and written anew.
func (c *Connection) giveBack(refs []queue.Ref, settle func([]queue.Ref, *queue.Effects), reads bool) {
	for ; reads && len(refs) > rejectsAtOnce; refs = refs[rejectsAtOnce:] {
		settle(refs[:rejectsAtOnce], &c.fx)
		c.catchUp()
	}
	if len(refs) > 0 {
		settle(refs, &c.fx)
	}
}
