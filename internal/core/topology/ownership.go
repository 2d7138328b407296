package topology

import (
	"slices"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// CheckOwner is X2. A parked or unclaimed queue has no owner, so it refuses everyone (X8).
func (q *Queue) CheckOwner(by *Actor) error {
	if !q.declared.Exclusive {
		return nil
	}
	switch q.owner.Load() {
	case by:
		return nil
	case nil:
		return q.Locked("It waits for an owner: declare it, not passively, with the settings it was made with.")
	default:
		return q.Locked(lockedElsewhere)
	}
}

// checkMayRemove is X2 with the exception of X8.
func (q *Queue) checkMayRemove(by *Actor) error {
	if q.owner.Load() == nil && by.Rights.MayRemoveOwnerless() {
		return nil
	}
	return q.CheckOwner(by)
}

// redeclare checks a declare of a queue that exists. It claims one that waits for
// an owner (X8), or with its token takes one over, and then returns the deliveries
// to requeue. The caller holds VHost.changes, so of several that race, one wins.
func (q *Queue) redeclare(by *Actor, s spec.Queue) (revoked []queue.Return, err error) {
	secret, err := s.TakeOwnerToken(q.vhost.name)
	if err != nil {
		return nil, err
	}
	owner, token := q.owner.Load(), q.token.Load()
	ownerless := q.declared.Exclusive && owner == nil
	ownerLeftTokenOut := owner == by && secret == nil
	difference := q.declared.CheckEquivalent(q.vhost.name, s, by.Defaults)
	switch {
	case s.Exclusive != q.declared.Exclusive && !ownerless:
		return nil, q.Locked(lockedElsewhere)
	case token != nil && !token.matches(secret) && !ownerLeftTokenOut:
		return nil, q.Locked("It has an " + spec.ArgOwnerToken + ", and this declare's is wrong or missing.")
	case !q.declared.Exclusive || owner == by: // the ordinary case
		if difference != nil {
			return nil, difference
		}
		return nil, q.adoptToken(secret)
	case !ownerless && token == nil:
		return nil, q.Locked(lockedElsewhere)
	case difference != nil:
		return nil, q.lockedByDifference(difference)
	case ownerless:
		return nil, q.claim(by, secret)
	default:
		return q.takeOver(by, owner), nil
	}
}

// claim is X8.
func (q *Queue) claim(by *Actor, secret []byte) error {
	if err := q.adoptToken(secret); err != nil {
		return err
	}
	q.setOwner(by)
	q.messages.Unpark()
	q.parked.Store(false)
	q.vhost.logEvent(&q.endpoint, events.Claimed, events.ByDeclare, &by.Effects)
	return nil
}

// setOwner changes the owner, to nobody if next is nil. The caller holds VHost.changes.
func (q *Queue) setOwner(next *Actor) {
	q.heldSince.Store(time.Now().UnixMilli())
	if last := q.owner.Swap(next); last != nil {
		last.mu.Lock()
		delete(last.owned, q)
		last.mu.Unlock()
	}
	if next == nil {
		return
	}
	next.mu.Lock()
	defer next.mu.Unlock()
	if next.owned == nil {
		next.owned = map[*Queue]struct{}{}
	}
	next.owned[q] = struct{}{}
}

// ReleaseQueues is X4: the actor has gone. So have its consumers, so Q1 and Q2 have had their turn.
func (a *Actor) ReleaseQueues() {
	byVHost := map[*VHost][]*Queue{}
	a.mu.Lock()
	for q := range a.owned {
		byVHost[q.vhost] = append(byVHost[q.vhost], q)
	}
	a.mu.Unlock()
	for v, queues := range byVHost {
		for some := range slices.Chunk(queues, detachAtOnce) { // others get their turn between the steps
			err := v.change(func() error { return v.release(a, some) })
			if err != nil && !v.erased.Load() {
				v.env.Logger.Error("could not delete what an exclusive queue kept alive", "vhost", v.name, "error", err)
			}
			a.Effects.Run()
		}
	}
}

func (v *VHost) release(owner *Actor, queues []*Queue) error {
	fx := &owner.Effects
	var deleted, lostMessages []*Queue
	for _, q := range queues {
		if q.owner.Load() != owner { // deleted or taken over meanwhile
			continue
		}
		switch q.declared.Lifecycle.OwnerExit {
		case spec.Delete: // X5
			deleted = append(deleted, q)
		case spec.Park: // X6
			q.setOwner(nil)
			q.parked.Store(true)
			if droppedTransient := q.messages.Park(fx); droppedTransient {
				lostMessages = append(lostMessages, q)
			}
			v.logEvent(&q.endpoint, events.Parked, events.ByOwnerExit, fx)
		case spec.Keep: // X9
			q.setOwner(nil)
			v.logEvent(&q.endpoint, events.Unclaimed, events.ByOwnerExit, fx)
		}
	}
	takeDeleted := func() *removal {
		r := v.newRemoval()
		for _, q := range deleted {
			r.takeQueue(q, events.ByOwnerExit, always)
		}
		return r
	}
	r := takeDeleted()
	for _, q := range lostMessages {
		r.takeIfDrained(q) // now, before anyone can claim it
	}
	err := r.commit(fx)
	if err != nil { // these are not in the catalog, so they can go even if what follows from that cannot
		r = takeDeleted()
		r.apply(fx)
		for x := range r.lostOut {
			if x.declared.AutoDelete && x.outgoing.count() == 0 {
				x.startGrace() // even one of no length, since its timer tries the deletion until that works
			}
		}
	}
	return err
}

const lockedElsewhere = "It could be originally declared on another connection or the exclusive property value does not match that of the original declaration."

// Locked returns a 405 for the queue. AMQP cuts a reason off at 255 bytes, so the time comes before why.
func (q *Queue) Locked(why string) error {
	if q.declared.Exclusive {
		if q.declared.ForMQTT() {
			why = "It belongs to an MQTT session. To drop its messages, end the session."
		}
		why = q.sinceWhen() + " " + why
	}
	return q.lockedBecause(why)
}

// lockedByDifference has the difference first, and names the queue only once, to stay within those 255 bytes.
func (q *Queue) lockedByDifference(difference error) error {
	why := strings.Replace(fault.Of(difference).Reason, " for "+q.Label().String(), "", 1)
	return q.lockedBecause(why + ". " + q.sinceWhen())
}

func (q *Queue) lockedBecause(why string) error {
	return fault.New(fault.ResourceLocked, "cannot obtain exclusive access to locked %s. %s", q.Label(), why)
}

var sinceWords = map[QueueState]string{Running: "Held since ", Parked: "Parked since ", Unclaimed: "Unclaimed since "}

func (q *Queue) sinceWhen() string {
	return sinceWords[q.state()] + events.Timestamp(time.UnixMilli(q.heldSince.Load())) + "."
}
