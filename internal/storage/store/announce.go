package store

import (
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/base/wake"
)

// patience is how long waiters can hold up the journal, or one another.
const patience = time.Millisecond

// An announcer calls the waiters that have something to hear. A waiter takes a
// connection's locks and writes to its socket, so the calls are made on another
// goroutine, and on more of them if one is slow.
type announcer struct {
	timer *time.Timer
	spare *announcement // one that is over, for its room
}

type announcement struct {
	waiters []Waiter
	claimed atomic.Int32
	done    chan struct{} // signalled by a caller that finds no waiter left
	call    func()        // callWaiters, as a value that is made once
}

// announce returns when all waiters have been called, or its patience is over.
func (a *announcer) announce(j *journal) {
	if a.spare == nil {
		a.spare = &announcement{done: make(chan struct{}, 1)}
		a.spare.call, a.timer = a.spare.callWaiters, stoppedTimer()
	}
	n := a.spare
	n.waiters = j.takeDueWaiters(n.waiters[:0])
	if len(n.waiters) == 0 {
		return
	}
	n.claimed.Store(0)
	a.timer.Reset(patience)
	go n.call()
	select {
	case <-n.done:
		a.timer.Stop()
		clear(n.waiters)
	case <-a.timer.C:
		a.spare = nil
		go n.addCallers()
	}
}

func (n *announcement) callWaiters() {
	for i := n.claimed.Add(1); int(i) <= len(n.waiters); i = n.claimed.Add(1) {
		n.waiters[i-1].Committed()
	}
	wake.Up(n.done)
}

// addCallers starts one more goroutine each time that patience runs out, while some waiter has none.
func (n *announcement) addCallers() {
	for int(n.claimed.Load()) < len(n.waiters) {
		go n.call()
		select {
		case <-n.done:
		case <-time.After(patience):
		}
	}
}
