package queue

import (
	"time"

	"github.com/leveret-mq/leveret/internal/message"
)

// A Reason is why a message died, in the words of x-death.
type Reason string

// The reasons.
const (
	Rejected      Reason = "rejected"
	Expired       Reason = "expired"
	MaxLen        Reason = "maxlen"
	DeliveryLimit Reason = "delivery_limit"
)

// Dead is a message for the dead-letter exchange. It stays in its queue, taken,
// until it is in the next, so a crash cannot lose it between the two.
type Dead struct {
	Message message.Message
	Reason  Reason
	queue   *Queue
	ref     Ref // zero for a message that the queue refused
}

type vacancy struct {
	queue        *Queue
	lostConsumer bool
}

type failure struct {
	queue *Queue
	err   error
}

// An Actor is whoever asked for an operation.
type Actor interface {
	Names() (connection, user string)
}

// Effects gather what operations on queues leave to be done outside the locks.
// One goroutine uses an Effects; its zero value is ready.
type Effects struct {
	Actor Actor // for the host to put what follows down to; nil for a timer
	// Crowded says that more deliveries are about to follow, so that these may
	// wait a moment for them. It holds until the end of the next Run.
	Crowded bool

	now      int64
	flush    []*Consumer
	dead     []Dead
	vacated  []vacancy
	failures []failure
}

// Now returns the time in Unix milliseconds, read once until the next Run.
func (fx *Effects) Now() int64 {
	if fx.now == 0 {
		fx.now = time.Now().UnixMilli()
	}
	return fx.now
}

// Run does what has gathered, and what follows from that, until nothing is left.
func (fx *Effects) Run() {
	for len(fx.dead)+len(fx.vacated) > 0 {
		dead, vacated := fx.dead, fx.vacated
		fx.dead, fx.vacated = nil, nil
		fx.bury(dead)
		for _, v := range vacated {
			v.queue.host.Vacated(v.lostConsumer, fx)
		}
	}
	for _, f := range fx.failures {
		f.queue.host.Unreadable(f.err)
	}
	for _, c := range fx.flush {
		c.Sink.Flush(fx.Crowded)
	}
	clear(fx.flush)
	fx.now, fx.failures, fx.flush, fx.Crowded = 0, nil, fx.flush[:0], false
}

func (fx *Effects) bury(dead []Dead) {
	var refs []Ref
	for len(dead) > 0 {
		q, n := dead[0].queue, 0
		for refs = refs[:0]; n < len(dead) && dead[n].queue == q; n++ {
			if dead[n].ref.lane != nil {
				refs = append(refs, dead[n].ref)
			}
		}
		q.host.DeadLetter(dead[:n], fx)
		q.Forget(refs, fx)
		dead = dead[n:]
	}
}
