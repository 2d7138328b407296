package topology

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/history"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// A Queue is a queue's place in its virtual host. Its messages and consumers are in a [queue.Queue].
//
// A queue is made in three steps, all under VHost.changes. It is drafted, which
// may fail; then recorded in a change to the catalog; and after the commit
// installed, which cannot fail.
//
// Two sorts of queue are hidden from the virtual host's map of queues: reply
// addresses, and those that hold an exchange's delayed messages.
type Queue struct {
	endpoint
	declared spec.DeclaredQueue
	current  atomic.Pointer[spec.QueueTerms]
	messages *queue.Queue
	delaysOf *Exchange                  // the exchange whose delayed messages it holds, if it does
	drops    atomic.Pointer[dropCounts] // nil until the first

	// Written under VHost.changes, and read under no lock. An exclusive queue is
	// owned if it has an owner, and otherwise parked or unclaimed.
	owner           atomic.Pointer[Actor]
	heldSince       atomic.Int64               // when the owner last changed, in Unix milliseconds
	token           atomic.Pointer[ownerToken] // nil for none
	parked, deleted atomic.Bool

	inUseAtStop atomic.Bool // it had a consumer when the broker began to stop
	relayed     atomic.Bool // whoever settled its messages may have published copies that are not synced yet

	// Under VHost.changes.
	expiryTimer    *time.Timer // of x-expires
	retryingDelete bool        // an automatic deletion failed, and a timer will try again
}

func (v *VHost) newQueue(declared spec.DeclaredQueue, ps spec.Policies) *Queue {
	declared.Arguments = slices.Clone(declared.Arguments)
	q := &Queue{declared: declared}
	q.endpoint = endpoint{vhost: v, name: declared.Name, queue: q}
	q.heldSince.Store(time.Now().UnixMilli())
	q.applyPolicies(ps, nil)
	return q
}

func (q *Queue) applyPolicies(ps spec.Policies, earlier spec.TTLHistory) {
	t := q.declared.Terms(ps)
	t.Rules.EarlierTTLs = earlier
	q.current.Store(q.vhost.shareTerms(&q.declared, t))
}

// sharedTerms are those of a recent queue, and what they follow from beside its policies.
type sharedTerms struct {
	declared spec.DeclaredQueue
	terms    *spec.QueueTerms
}

// shareTerms returns equal terms that a recent queue has, or else these. Most queues are like many others. It needs VHost.changes.
func (v *VHost) shareTerms(d *spec.DeclaredQueue, t *spec.QueueTerms) *spec.QueueTerms {
	for i := range v.recentTerms {
		recent := &v.recentTerms[i]
		if recent.terms != nil && recent.declared.Like(d) && recent.terms.GovernedLike(t) {
			return recent.terms
		}
	}
	copy(v.recentTerms[1:], v.recentTerms[:])
	v.recentTerms[0] = sharedTerms{*d, t}
	return t
}

func (q *Queue) terms() *spec.QueueTerms { return q.current.Load() }

func (q *Queue) autoDelete() spec.AutoDelete { return q.declared.Lifecycle.AutoDelete }

// Rules returns how the queue behaves at present. The caller does not change them.
func (q *Queue) Rules() *spec.Rules { return &q.terms().Rules }

// Messages returns the queue's messages and consumers.
func (q *Queue) Messages() *queue.Queue { return q.messages }

// Stored reports whether the queue is in the catalog.
func (q *Queue) Stored() bool { return q.id != 0 }

// AckTimeout returns how long a delivery may go unacked, unless its consumer says otherwise.
func (q *Queue) AckTimeout() time.Duration {
	return cmp.Or(q.terms().AckTimeout, q.vhost.env.Limits.AckTimeout)
}

// SettlementShows reports whether a publish could tell that an ack before it has not taken effect yet.
func (q *Queue) SettlementShows() bool { return q.autoDelete() == spec.Drained || q.Rules().Limited() }

// NoteRelay says that a client settles the queue's messages after it has published
// to the journal. If that drains the queue, its deletion must not reach the disk first.
func (q *Queue) NoteRelay() {
	if q.autoDelete() == spec.Drained {
		q.relayed.Store(true)
	}
}

// HeadOf returns d's message without its body, and with the properties that a consumer sees.
// If those are the stored ones it returns nil. So a redelivery copies no body under the broker's locks.
func (q *Queue) HeadOf(d *queue.Delivery) *message.Message {
	if d.Returns == 0 {
		return nil
	}
	return q.countedHead(d)
}

func (q *Queue) countedHead(d *queue.Delivery) *message.Message {
	if !q.Rules().CountsReturns() {
		return nil
	}
	return new(d.Message.WithoutBody().WithHeader("x-delivery-count", field.Int(int64(d.Returns))))
}

// Present returns the whole of a message as its consumer sees it.
func (q *Queue) Present(d queue.Delivery) message.Message {
	if q.IsStream() {
		return WithOffset(d.Message, d.Ref.Offset())
	}
	if head := q.HeadOf(&d); head != nil {
		return head.WithBody(d.Message.Body())
	}
	return d.Message
}

func (q *Queue) row() catalog.Queue {
	row := catalog.Queue{
		ID: q.id, VHost: q.vhost.id, Name: q.name, AutoDeleteWhen: string(q.autoDelete()), Arguments: q.declared.Arguments,
		InGrace: q.grace != nil, EarlierTTLs: q.Rules().EarlierTTLs.Encode(),
	}
	if q.declared.Exclusive {
		row.OnOwnerExit = string(q.declared.Lifecycle.OwnerExit)
	}
	if token := q.token.Load(); token != nil {
		row.TokenSalt, row.TokenHash = token.salt, token.hash
	}
	return row
}

// record gives a queue that is to be stored its id, and adds it to a change.
func (q *Queue) record(change *catalog.Change) {
	if q.declared.Stored() {
		q.id = q.vhost.env.Storage.IDs().NewLogID()
		change.PutQueue(q.row())
	}
}

// start gives the queue its messages: those that were recovered, or none.
func (q *Queue) start(recovered durable.Logs, lastUse int64) {
	env := q.vhost.env
	log := recovered[uint64(q.id)]
	if log == nil {
		log = env.Storage.NewLog(q.id)
	}
	q.messages = queue.New(log, q.Rules(), (*queueHost)(q), env.scheduler, lastUse)
	if q.IsStream() {
		q.messages.MakeStream(q.name, env.streams)
	}
}

// install puts the queue in service.
func (q *Queue) install(recovered durable.Logs, lastUse int64) {
	v := q.vhost
	q.start(recovered, lastUse)
	q.messages.Record(q.newHistoryKey(history.StoredQueue, history.TransientQueue), v.history)
	v.showToRouting(func() { v.queues[q.name] = q })
	q.tellFederation()
	q.watchExpiry()
}

func (q *Queue) installNew(why events.Rule, fx *queue.Effects) {
	env := q.vhost.env
	q.install(nil, env.Clock.Now())
	env.CountChurn(meter.QueueCreated)
	q.vhost.logEvent(&q.endpoint, events.Created, why, fx)
	q.announceCreated(fx)
}

func (q *Queue) stopTimers() {
	q.messages.Stop()
	q.stopGrace()
	if q.expiryTimer != nil {
		q.expiryTimer.Stop()
	}
}

// A queueHost is a Queue as its [queue.Queue] sees it.
type queueHost Queue

// Forward implements [queue.Host].
func (h *queueHost) Forward(out []queue.Outgoing, fx *queue.Effects) {
	if h.delaysOf != nil {
		h.delaysOf.routeDue(out, fx)
	} else {
		(*Queue)(h).deadLetter(out, fx)
	}
}

// Dropped implements [queue.Host].
func (h *queueHost) Dropped(reason queue.Reason, count int) {
	(*Queue)(h).drop(droppedFor[reason], count)
}

// Vacated implements [queue.Host].
func (h *queueHost) Vacated(lostConsumer bool, fx *queue.Effects) {
	if h.delaysOf != nil {
		h.delaysOf.lostLastMessage(fx)
	} else {
		(*Queue)(h).vacated(lostConsumer, fx)
	}
}
