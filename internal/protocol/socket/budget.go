package socket

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"
)

// A Budget is what all of a broker's sockets share, so that memory does not grow
// with the number of clients.
type Budget struct {
	arriving, leaving allowances
	leavingForGood    allowances // in place of leaving, for peers that do not ack
	pulling           *allowance // for messages that are being read to answer a pull
	input             inputBudget
	output            outputBudget
	pace              pace
}

// NewBudget returns the budget of a broker with this memory limit, which is 0 for none.
func NewBudget(memory int64) *Budget {
	memory = cmp.Or(memory, 1<<44)
	return &Budget{
		arriving: newAllowances(memory / 16), leaving: newAllowances(memory / 16), leavingForGood: newAllowances(memory / 16),
		pulling: newAllowance(memory/32, smallMessage),
		input:   inputBudget{limit: max(memory/32, 2*largeInput)},
		output:  outputBudget{limit: max(memory/32, 4*maxDeliveries), flushed: make(chan struct{}, 1)},
		pace:    pace{processors: int64(runtime.GOMAXPROCS(0))},
	}
}

// An inputBudget counts what input buffers have beyond crowdedInput. Nobody waits
// for it: while it is used up, sockets only read less at a time.
type inputBudget struct {
	limit int64
	used  atomic.Int64
}

// An outputBudget counts the memory of every chunk of output in one of two accounts,
// each with the same limit.
//
// `gathered` is deliveries that wait only for a Flush, which is about to come. While it
// is full, sockets take no deliveries, and are resumed in turn.
//
// `backlog` is all that may wait for a peer. Peers that never read can keep it full for
// ever, so nobody waits for it. Instead the budget is then tight: a socket takes only
// what the kernel will accept at once, and only between writes. That stops the backlog
// from growing, and is no hindrance to a peer that reads.
//
// So output takes at most about three times the limit, as what was gathered may join a full
// backlog. Beyond that, a socket may hold a message that is larger than the kernel's room.
// leaving.go bounds those.
type outputBudget struct {
	limit             int64
	gathered, backlog atomic.Int64
	watcher           roomWatcher

	mu       sync.Mutex // taken under an output's
	waiting  []*output  // for gathered, longest first
	resuming atomic.Bool
	flushed  chan struct{} // wakes resumeWaiting
}

func (b *outputBudget) tight() bool { return b.backlog.Load() >= b.limit }

// overfull reports whether peers that are slow or stalled hold a quarter of the memory.
func (b *outputBudget) overfull() bool { return b.backlog.Load() >= 8*b.limit }

// charge counts a chunk's present memory in an account, or in none if that is nil.
func (b *outputBudget) charge(c *chunk, account *atomic.Int64) {
	memory := int64(cap(c.own) + c.sharedBytes)
	if account != nil && account == c.account {
		if memory != c.charged {
			account.Add(memory - c.charged)
			c.charged = memory
		}
		return
	}
	if c.account != nil {
		c.account.Add(-c.charged)
	}
	if c.account == &b.gathered && b.resuming.Load() {
		select {
		case b.flushed <- struct{}{}:
		default:
		}
	}
	if account != nil {
		account.Add(memory)
	}
	c.account, c.charged = account, memory
}

// enqueue has an output resumed once `gathered` has room.
func (b *outputBudget) enqueue(o *output) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = append(b.waiting, o)
	if !b.resuming.Load() {
		b.resuming.Store(true)
		go b.resumeWaiting()
	}
}

// resumeWaiting is one goroutine for all outputs, so each flushes before the next gathers.
func (b *outputBudget) resumeWaiting() {
	for o := b.dequeue(); o != nil; o = b.dequeue() {
		for b.gathered.Load() >= b.limit {
			<-b.flushed
		}
		o.mu.Lock()
		o.awaitsBudget = false
		o.mu.Unlock()
		o.onRoom()
	}
}

func (b *outputBudget) dequeue() *output {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waiting) == 0 {
		b.resuming.Store(false)
		return nil
	}
	o := b.waiting[0]
	b.waiting[0], b.waiting = nil, b.waiting[1:]
	return o
}
