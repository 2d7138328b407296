package session

import (
	"context"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// This file is where a publish is confirmed.
//
// Once its batch has been applied, each message has a position in the journal, or
// 0 if no queue stores it. Its receipt is sent when that position is committed:
// by answer, if it is by then, and otherwise when the store calls confirms.Committed.

// ErrUnroutable is the error in the receipt of a message that reached no queue.
var ErrUnroutable = fault.New(fault.NoRoute, "the message reached no queue")

// A Receipt answers a publish, once the message is safe or never will be.
type Receipt struct {
	// The protocol's own, passed through.
	ID   uint64
	Memo string
	// Err is nil, ErrUnroutable, queue.ErrFull, or the disk's failure.
	Err error

	alone bool // it is from [Channel.Answer], and counts as no confirm
}

// maxWaitingReceipts bounds the receipts that wait. The journal's own bound would not: a
// receipt that only keeps its order behind an earlier one adds nothing to the journal.
const maxWaitingReceipts = 64 << 10

// confirms are a connection's receipts that wait for the journal. They are under Connection.mu.
//
// While any wait, `subscribed` is true: the store has promised one call of Committed.
type confirms struct {
	conn          *Connection
	ordered, late bool // see [ConnectionSpec]

	waiting    []waitingReceipt // oldest first, from index `first` on
	first      int
	subscribed bool
	// silenced is set when a message's fate is left to the cluster's next leader. A nack would say that
	// it is not stored, and the ack of a later message could be taken to cover it. So no more receipts are sent.
	silenced bool
}

type waitingReceipt struct {
	Receipt
	channel  *Channel
	position durable.Position
}

// answer tells the client what became of the publishes of a batch that has been applied.
func (f *confirms) answer(b *batch) {
	f.conn.mu.Lock()
	defer f.conn.mu.Unlock()
	countPublishes(b)
	for i := range b.Messages {
		f.answerOne(&b.Messages[i], &b.publishes[i], &b.outgoing)
	}
	if !f.subscribed {
		f.sendCommitted(&b.outgoing)
	}
	b.outgoing.flush()
}

func (f *confirms) answerOne(m *topology.Posted, p *publish, out *receiptRun) {
	ch, outcome := p.channel, m.Refusal
	if m.Unrouted() {
		outcome = ErrUnroutable
		if p.options.Mandatory {
			ch.out.Return(m.Message, m.WhyUnrouted())
		}
	}
	if ch.tx != nil {
		ch.tx.noteOutcome(m, p.options)
	}
	if !p.options.Confirm {
		return
	}
	receipt := Receipt{ID: p.options.ID, Memo: p.options.Memo, Err: outcome}
	needsDisk, behindOthers := m.Position != 0, f.ordered && ch.unconfirmed > 0
	if !needsDisk && !behindOthers {
		out.add(ch, receipt)
		return
	}
	ch.unconfirmed++
	f.waiting = append(f.waiting, waitingReceipt{receipt, ch, m.Position})
}

// await has a producer's receipts sent once a position is committed. The caller holds Connection.mu.
func (f *confirms) await(ch *Channel, publications []Publication, memo string, at durable.Position) {
	for _, p := range publications {
		f.waiting = append(f.waiting, waitingReceipt{Receipt{ID: p.ID, Memo: memo}, ch, at})
	}
	ch.unconfirmed += len(publications)
	f.sendUnlessSubscribed()
}

func (f *confirms) sendUnlessSubscribed() {
	if !f.subscribed {
		var out receiptRun
		f.sendCommitted(&out)
		out.flush()
	}
}

// sendCommitted sends the receipts that the journal covers, and subscribes for the rest.
func (f *confirms) sendCommitted(out *receiptRun) {
	storage := f.conn.env.Storage
	committed := storage.Committed()
	var failure error
	for f.first < len(f.waiting) {
		w := &f.waiting[f.first]
		if w.position > committed && failure == nil {
			f.subscribed = storage.Notify(w.position, f)
			if f.subscribed {
				break
			}
			// The position was committed just now, or never will be. Read the error first:
			// once it is set, the committed position is final. In the other order we
			// could nack a message that committed between the two reads.
			failure = storage.Err()
			committed = storage.Committed()
			continue
		}
		if w.position > committed {
			w.Err = failure
		}
		if w.position > committed && durable.Deposed(failure) {
			f.silenced = true
			f.conn.peer.Interrupt(failure)
		}
		w.channel.unconfirmed--
		out.add(w.channel, w.Receipt)
		f.first++
	}
	f.compact()
}

// compact moves the waiting receipts to the front once half of the slice has been sent.
func (f *confirms) compact() {
	if f.first <= len(f.waiting)/2 {
		return
	}
	f.waiting, f.first = slices.Delete(f.waiting, 0, f.first), 0
	if len(f.waiting) == 0 && cap(f.waiting) > 4096 { // an idle connection keeps no burst's room
		f.waiting = nil
	}
}

// Committed is called by the store when it has committed more, or never will.
func (f *confirms) Committed() {
	f.conn.contain(func() {
		f.sendNow()
		f.conn.peer.Flush()
	})
}

func (f *confirms) sendNow() {
	b := batches.Get().(*batch) // for its buffer of receipts, so that an idle connection holds none
	defer b.recycle()
	f.conn.mu.Lock()
	defer f.conn.mu.Unlock()
	f.subscribed = false
	f.sendCommitted(&b.outgoing)
	b.outgoing.flush()
}

func (f *confirms) count() int {
	f.conn.mu.Lock()
	defer f.conn.mu.Unlock()
	return len(f.waiting) - f.first
}

// AwaitConfirms returns once every publish has had its receipt, unless the
// connection is interrupted first.
func (c *Connection) AwaitConfirms() {
	c.Apply()
	c.confirms.drain(c.peer.Interrupted())
}

// drainFor gives the disk some time, so that publishers learn what was kept.
func (f *confirms) drainFor(limit time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	f.drain(ctx.Done())
}

func (f *confirms) drain(cancel <-chan struct{}) {
	if storage := f.conn.env.Storage; f.count() > 0 {
		_ = storage.Wait(storage.Appended(), cancel) // a failure is in the receipts
		f.sendNow()
	}
}

// A receiptRun gathers consecutive receipts of one channel, which its protocol may answer with one frame.
type receiptRun struct {
	channel  *Channel
	receipts []Receipt
	alone    int // how many of them are
}

func (r *receiptRun) add(ch *Channel, receipt Receipt) {
	if ch.conn.confirms.silenced {
		return
	}
	if ch != r.channel {
		r.flush()
		r.channel = ch
	}
	r.receipts = append(r.receipts, receipt)
	if receipt.alone {
		r.alone++
	}
}

func (r *receiptRun) flush() {
	if ch := r.channel; ch != nil && (!ch.closed || ch.conn.confirms.late) {
		ch.out.Confirm(r.receipts)
		ch.countConfirms(len(r.receipts) - r.alone)
	}
	r.channel, r.receipts, r.alone = nil, emptied(r.receipts), 0
}
