package queue

import (
	"sync"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/storage/store"
)

// A Reason is why a message leaves for other queues. For a dead letter, it is in the words of x-death.
type Reason string

// The reasons.
const (
	Rejected      Reason = "rejected"
	Expired       Reason = "expired"
	MaxLen        Reason = "maxlen"
	DeliveryLimit Reason = "delivery_limit"
	// Due is no death: the message's delay at an exchange is over.
	Due Reason = "due"
)

// Outgoing is a message for the host to publish anew. It stays in its queue,
// taken, until it is in the next, so a crash cannot lose it between the two.
type Outgoing struct {
	Message message.Message
	Reason  Reason

	// AtLeastOnce has the host set Unplaced, and not drop the message, if a target
	// is missing or full. Takers are the targets that need not get it again.
	AtLeastOnce, Unplaced bool
	Takers                []*Queue

	ref Ref // zero for a message that the queue refused
}

// The outbox keeps a queue's outgoing messages in order. Any goroutine adds to
// it under the queue's lock, and later forwards all that it finds there.
type outbox struct {
	turn    sync.Mutex // held while forwarding, and taken under no other lock but a connection's turns
	pending []Outgoing

	// About the dead letters that wait in deadLetterLane.
	takers  map[uint64][]*Queue // by sequence number. A restart forgets them, and may so make duplicates.
	retryAt int64
	backoff int64
}

// deadLetterLane has the at-least-once dead letters that could not be placed, and
// all that died after them. Its id is that of no bucket of delayed messages.
const deadLetterLane = store.Delayed | 1<<47 | store.Durable

const (
	// retryWindow is how many waiting dead letters are tried at a time. As in
	// RabbitMQ, so many that cannot be placed hold up those behind them.
	retryWindow = 32
	// The pause after a try that placed none doubles between these, in milliseconds.
	leastBackoff, mostBackoff = 25, 1600
)

// die sends a taken message to the dead-letter exchange or, if there is none, drops it.
func (q *Queue) die(m message.Message, ref Ref, reason Reason) {
	q.countDeath(reason)
	if q.rules.DeadLetters {
		q.send(Outgoing{Message: m, Reason: reason, AtLeastOnce: q.rules.AtLeastOnce, ref: ref})
	} else {
		ref.lane.Settle(ref.seq)
		q.fx.dropped(q, reason)
	}
}

func (q *Queue) send(out Outgoing) {
	o := q.ensureOutbox()
	o.pending = append(o.pending, out)
	q.fx.forwardFrom(q)
}

// ensureOutbox comes before each [Effects.forwardFrom]. Most queues never need one.
func (q *Queue) ensureOutbox() *outbox {
	if q.outbox == nil {
		q.outbox = new(outbox)
	}
	return q.outbox
}

// forward returns once all that was in the outbox has left, whoever sent it.
func (q *Queue) forward(fx *Effects) {
	q.outbox.turn.Lock()
	defer q.outbox.turn.Unlock()
	if out := q.takeOutgoing(fx); len(out) > 0 {
		q.host.Forward(out, fx)
		q.settleOutgoing(out, fx)
	}
}

func (q *Queue) takeOutgoing(fx *Effects) (out []Outgoing) {
	q.lock(fx)
	defer q.unlock()
	pending := q.outbox.pending
	q.outbox.pending = nil
	waiting := q.waitingDeadLetters()
	if waiting == 0 {
		return pending
	}
	for i := range pending {
		if pending[i].AtLeastOnce {
			q.putBehind(&pending[i])
		} else {
			out = append(out, pending[i])
		}
	}
	if waiting < retryWindow || fx.Now() >= q.outbox.retryAt {
		out = append(out, q.takeWaiting()...)
	}
	return out
}

// putBehind moves a dead letter to the end of those that wait.
func (q *Queue) putBehind(out *Outgoing) {
	if q.deleted {
		return
	}
	e := out.Message.Envelope()
	e.Reason = string(out.Reason)
	entry, seq := store.Entry{Message: out.Message.Copy(&e, out.Message.Arrival())}, q.log.NextSeq()
	q.log.Append(deadLetterLane, []*store.Entry{&entry})
	if entry.Accepted { // or else the disk has failed, and the message stays taken until a restart
		out.ref.lane.Settle(out.ref.seq)
		q.outbox.noteTakers(seq, out.Takers)
	}
}

func (o *outbox) noteTakers(seq uint64, takers []*Queue) {
	if len(takers) == 0 {
		return
	}
	if o.takers == nil {
		o.takers = map[uint64][]*Queue{}
	}
	o.takers[seq] = takers
}

// takeWaiting takes the first of the waiting dead letters, for another try.
func (q *Queue) takeWaiting() (out []Outgoing) {
	lane := q.log.Find(deadLetterLane)
	for q.rules.DeadLetters && lane.Ready() > 0 && len(out) < retryWindow {
		item, ok := q.peekToCopy(lane)
		if !ok {
			break
		}
		lane.Hold(item.Seq)
		out = append(out, Outgoing{
			Message: item.Message, Reason: Reason(item.Message.Reason()), AtLeastOnce: true,
			Takers: q.outbox.takers[item.Seq], ref: Ref{lane, item.Seq},
		})
		delete(q.outbox.takers, item.Seq)
	}
	return out
}

func (q *Queue) settleOutgoing(out []Outgoing, fx *Effects) {
	q.lock(fx)
	defer q.unlock()
	placed := false
	for i := range out {
		switch o := &out[i]; {
		case o.ref.lane == nil:
		case !o.Unplaced:
			o.ref.lane.Settle(o.ref.seq)
			placed = true
		case o.ref.lane.ID() == deadLetterLane:
			o.ref.lane.Return(o.ref.seq)
			q.outbox.noteTakers(o.ref.seq, o.Takers)
		default:
			q.putBehind(o)
		}
	}
	if o := q.outbox; placed {
		o.backoff = 0
	} else {
		o.backoff = min(max(2*o.backoff, leastBackoff), mostBackoff)
	}
	if q.waitingDeadLetters() > 0 {
		if placed { // the next try follows at once, so it is a further share of a backlog
			q.behind.Store(true)
		}
		q.outbox.retryAt = fx.Now() + q.outbox.backoff
		q.wakeAt(q.outbox.retryAt)
	}
}

func (q *Queue) waitingDeadLetters() int {
	if lane := q.log.Find(deadLetterLane); lane != nil {
		return lane.Ready()
	}
	return 0
}

// retryDeadLetters is the timer's part.
func (q *Queue) retryDeadLetters() {
	switch lane := q.log.Find(deadLetterLane); {
	case lane == nil:
	case !q.rules.DeadLetters:
		q.revive(lane)
	case q.fx.Now() < q.ensureOutbox().retryAt:
		q.wakeAt(q.outbox.retryAt)
	default:
		q.fx.forwardFrom(q)
	}
}

// revive makes the waiting dead letters ready again, in a queue that no longer
// has a dead-letter exchange. Their times to live start anew.
func (q *Queue) revive(lane *store.Lane) {
	q.ensureOutbox().takers = nil
	for lane.Ready() > 0 {
		item, ok := q.peekToCopy(lane)
		if !ok {
			return
		}
		e := item.Message.Envelope()
		entry := store.Entry{Message: item.Message.Copy(&e, q.fx.Now())}
		q.log.Append(q.laneOf(entry.Message), []*store.Entry{&entry})
		if !entry.Accepted { // the disk has failed
			return
		}
		lane.Pop()
	}
}
