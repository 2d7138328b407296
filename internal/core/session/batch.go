package session

import (
	"slices"
	"sync"

	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

const (
	// rejectsAtOnce bounds the bodies that one step of rejecting holds.
	rejectsAtOnce = 16
	// crowd is how many connections must be waiting for the disk before their deliveries share writes.
	crowd = 4
)

// A batch gathers a connection's publishes and settlements by queue, so that each
// queue's lock, the journal's and the wake-ups are paid for once.
type batch struct {
	topology.Fanout
	// publishes says how to answer each of the fanout's messages.
	publishes   []publish
	settlements topology.ByQueue[settlements]
	// orderMatters is set once it holds an ack that a later publish could tell was not
	// applied first. That publish then starts a new batch.
	orderMatters bool
	noted        bool // some publish is; see [PublishOptions]

	readers    []*Consumer // of streams, that have settled something
	wokenLists []*waitList
	outgoing   receiptRun
}

type publish struct {
	channel *Channel
	options PublishOptions
}

// settlements are those of one queue.
type settlements struct {
	acked, rejected []queue.Ref
	returned        []queue.Return
	freed           []*queue.Consumer // that these give room
}

// Batches are pooled so that an idle connection holds none.
var batches = sync.Pool{New: func() any { return new(batch) }}

func (c *Connection) openBatch() *batch {
	if c.batch == nil {
		c.batch = batches.Get().(*batch)
	}
	return c.batch
}

var returnCauses = [...]queue.ReturnCause{Requeue: queue.Refused, abandoned: queue.Abandoned, Release: queue.Unseen}

func (b *batch) settle(q *topology.Queue, ref queue.Ref, outcome Outcome) {
	switch s := b.settlements.Of(q); outcome {
	case Ack:
		s.acked = append(s.acked, ref)
	case Reject:
		s.rejected = append(s.rejected, ref)
	default:
		s.returned = append(s.returned, queue.Return{Ref: ref, Cause: returnCauses[outcome]})
	}
	b.orderMatters = b.orderMatters || q.SettlementShows()
}

// wake has a consumer resumed, if it was stalled. The caller holds Connection.mu.
func (b *batch) wake(k *Consumer) {
	if k.stalled {
		k.stalled = false
		s := b.settlements.Of(k.queue)
		s.freed = append(s.freed, &k.subscription)
	}
}

func (b *batch) wakeList(list *waitList) {
	if !slices.Contains(b.wokenLists, list) {
		b.wokenLists = append(b.wokenLists, list)
	}
}

func (b *batch) recycle() {
	b.Reset()
	b.settlements.Reset(func(s *settlements) {
		s.acked, s.rejected, s.returned, s.freed = emptied(s.acked), emptied(s.rejected), emptied(s.returned), emptied(s.freed)
	})
	b.outgoing = receiptRun{receipts: emptied(b.outgoing.receipts)} // a panic may have left some
	b.readers = emptied(b.readers)
	b.publishes, b.wokenLists, b.orderMatters, b.noted = emptied(b.publishes), emptied(b.wokenLists), false, false
	batches.Put(b)
}

func emptied[T any](s []T) []T {
	clear(s)
	return s[:0]
}

// Apply carries out the publishes and acks that have gathered, with all that
// follows from them. A protocol that answers an ack calls it first (A1).
func (c *Connection) Apply() {
	if len(c.deferred) > 0 {
		c.settleDeferred(nil)
	}
	c.applyBatch()
}

// applyBatch is Apply that lets a run of refusals go on.
func (c *Connection) applyBatch() {
	b := c.batch
	if b == nil {
		c.actor.Effects.Run()
		return
	}
	c.batch = nil
	// Publishes first: a client that passes a message on and then acks it must
	// find, after a crash, the copy or the original.
	journalled := b.Enqueue(c.env.Storage, &c.actor.Effects)
	if b.noted {
		b.awaitNotes(c.env.Storage)
	}
	if journalled {
		c.hasJournalled, c.actor.Effects.Crowded = true, c.env.Storage.Waiters() >= crowd
	}
	for i := range b.settlements.Groups {
		g := &b.settlements.Groups[i]
		c.settleIn(g.Queue, &g.Items)
	}
	for _, k := range b.readers {
		k.passOnSettled(&c.actor.Effects)
	}
	for i := range b.settlements.Groups {
		g := &b.settlements.Groups[i]
		for _, k := range g.Items.freed {
			g.Queue.Messages().Resume(k, &c.actor.Effects)
		}
	}
	for _, list := range b.wokenLists {
		c.resumeWaiting(list, &c.actor.Effects)
	}
	c.actor.Effects.Run()
	if len(b.Messages) > 0 {
		c.confirms.answer(b)
	}
	b.recycle()
	c.endPosting()
}

func (c *Connection) settleIn(q *topology.Queue, s *settlements) {
	if c.hasJournalled && len(s.acked)+len(s.rejected) > 0 {
		q.NoteRelay()
	}
	if len(s.returned) > 0 { // first, or the last ack could pass the queue to the next single active consumer without these
		c.requeue(q, s.returned, s.freed)
	}
	if len(s.acked) > 0 {
		q.Messages().Ack(s.acked, &c.actor.Effects)
	}
	if len(s.rejected) > 0 {
		c.reject(q, s.rejected)
	}
}

// reject rejects deliveries: a few at a time, if they become dead letters.
func (c *Connection) reject(q *topology.Queue, refs []queue.Ref) {
	if !q.Rules().DeadLetters {
		q.Messages().Reject(refs, &c.actor.Effects)
		return
	}
	for some := range slices.Chunk(refs, rejectsAtOnce) {
		c.copyInTurn(func() { q.Messages().Reject(some, &c.actor.Effects) })
	}
}

// requeue gives deliveries back: a few failed ones at a time, if they may be read back and written anew.
func (c *Connection) requeue(q *topology.Queue, returns []queue.Return, freed []*queue.Consumer) {
	start, failed, reads := 0, 0, q.Rules().RequeueReads()
	for i, r := range returns {
		if !reads || r.Cause == queue.Unseen {
			continue
		}
		if failed == rejectsAtOnce {
			c.copyInTurn(func() { q.Messages().Requeue(returns[start:i], &c.actor.Effects, freed...) })
			start, failed = i, 0
		}
		failed++
	}
	rest := func() { q.Messages().Requeue(returns[start:], &c.actor.Effects, freed...) }
	if failed > 0 {
		c.copyInTurn(rest)
	} else {
		rest()
	}
}
