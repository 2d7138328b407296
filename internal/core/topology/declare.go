package topology

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// QueueInfo is the answer to a declare.
type QueueInfo struct {
	Name                string
	Messages, Consumers int
}

// DeclareQueue makes a queue, or checks that the one there is equivalent. The
// queue has a name by now; serverNamed says that the broker chose it. If the
// declare takes the queue over, the caller requeues the old owner's deliveries.
func (v *VHost) DeclareQueue(by *Actor, s spec.Queue, serverNamed bool) (q *Queue, info QueueInfo, revoked []queue.Return, err error) {
	err = v.change(func() (err error) {
		q = v.queues[s.Name]
		s = withDefaultType(s, q, v.Options())
		if q == nil {
			q, err = v.createQueue(by, s, serverNamed)
		} else {
			revoked, err = q.redeclare(by, s)
		}
		if err != nil {
			return err
		}
		info = q.Touch(by) // under the lock, or x-expires could delete what has just been declared
		q.renewGrace()
		v.env.CountChurn(meter.QueueDeclared)
		return nil
	})
	return q, info, revoked, err
}

// withDefaultType leaves a classic queue that exists alone, so that it can still be declared after the default has changed.
func withDefaultType(s spec.Queue, existing *Queue, options spec.VHostOptions) spec.Queue {
	if existing != nil && existing.declared.Type == spec.Classic {
		return s
	}
	return options.WithDefaultType(s)
}

// Touch counts as a use of the queue, for x-expires, and returns its counts.
func (q *Queue) Touch(by *Actor) QueueInfo {
	stats := q.messages.Touch(&by.Effects)
	return QueueInfo{q.name, stats.Ready, stats.Consumers}
}

func (v *VHost) createQueue(by *Actor, s spec.Queue, serverNamed bool) (*Queue, error) {
	a := additions{vhost: v}
	q, err := a.draftQueueFor(by, s, serverNamed)
	if err != nil {
		return nil, err
	}
	return q, v.commitAlone(addition{queue: q, by: by})
}

func (v *VHost) draftQueue(s spec.Queue, serverNamed bool, defaults spec.Lifecycle, ps spec.Policies) (*Queue, error) {
	nameErr := spec.CheckUnreserved(spec.KindQueue, s.Name)
	if serverNamed {
		nameErr = spec.CheckName("queue", s.Name)
	}
	if err := cmp.Or(nameErr, v.env.admit("queue", s.Arguments)); err != nil {
		return nil, err
	}
	secret, err := s.TakeOwnerToken(v.name)
	if err != nil {
		return nil, err
	}
	declared, err := s.Parse(v.name, ps.LifecycleFor(s.Name, defaults))
	if err != nil {
		return nil, err
	}
	q := v.newQueue(declared, ps)
	if secret != nil {
		q.token.Store(newOwnerToken(secret))
	}
	return q, nil
}

func (v *VHost) checkQueueQuota(quotas spec.Quotas, name string, queues int) error {
	if quotas.Reached(spec.MaxQueues, queues) {
		return fault.New(fault.PreconditionFailed, "cannot declare queue %s: queue limit in vhost %s (%d) is reached",
			fault.Quote(name), fault.Quote(v.name), quotas[spec.MaxQueues])
	}
	return nil
}

// DeleteQueue deletes a queue, if it exists, and returns how many waiting messages went with it.
func (v *VHost) DeleteQueue(by *Actor, name string, ifUnused, ifEmpty bool) (waiting int, err error) {
	err = v.change(func() error {
		q := v.queues[name]
		if q == nil {
			return nil
		}
		if err := q.checkMayRemove(by); err != nil {
			return err
		}
		var unmet error
		r := v.newRemoval()
		r.takeQueue(q, events.ByRequest, func(s queue.Stats) bool {
			waiting = s.Ready + s.Delayed
			switch {
			case ifEmpty && waiting > 0:
				unmet = fault.New(fault.PreconditionFailed, "%s not empty", q.Label())
			case ifUnused && s.Consumers > 0:
				unmet = fault.New(fault.PreconditionFailed, "%s in use", q.Label())
			}
			return unmet == nil
		})
		if unmet != nil {
			return unmet
		}
		return r.commit(&by.Effects)
	})
	return waiting, err
}
