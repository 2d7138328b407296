package topology

import (
	"cmp"
	"sync"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/storage/store"
)

const (
	maxFanoutMessages = 512
	maxFanoutCopies   = 16 << 10
)

// A Fanout takes routed messages to their queues, locking each queue once.
// Publishes, dead letters, due messages and moves all go through one.
//
// Post messages until it is Full, then Enqueue them, read what became of each in
// Messages, and Reset. Its zero value is ready, and one goroutine uses it.
type Fanout struct {
	Router
	WhenFull queue.WhenFull
	Messages []Posted // never grows past its capacity, since entries point into it
	// Preamble, unless nil, adds rows that speak of the messages. A crash
	// then leaves those and all copies of the messages, or none of them.
	Preamble func()

	entries     ByQueue[[]*store.Entry]
	copies      int
	sharedBytes int // of the messages that go to several queues
}

// A Posted message is one in a fanout, with what became of it.
type Posted struct {
	store.Entry
	Exchange *Exchange // where its routing began

	postponed *store.Entry // the copy that waits at exchanges that delay it, if any
	way       *way
	parked    *Queue // one that it would have reached
}

// Unrouted reports whether the message reached no queue: none took it, and none refused it.
func (p *Posted) Unrouted() bool { return !p.Accepted && p.Refusal == nil }

// WhyUnrouted returns what a 312 adds if the message matched a parked queue, or "".
func (p *Posted) WhyUnrouted() string {
	if p.parked == nil {
		return ""
	}
	return p.parked.whyItTakesNothing()
}

// shareFate makes what became of a copy a part of what became of the message.
func (p *Posted) shareFate(e *store.Entry) {
	p.Accepted, p.Copies = p.Accepted || e.Accepted, p.Copies+e.Copies
	p.Refusal, p.Position = cmp.Or(p.Refusal, e.Refusal), max(p.Position, e.Position)
}

var fanouts = sync.Pool{New: func() any { return new(Fanout) }}

func borrowFanout(whenFull queue.WhenFull) *Fanout {
	f := fanouts.Get().(*Fanout)
	f.WhenFull = whenFull
	return f
}

func (f *Fanout) giveBack() {
	f.Reset()
	fanouts.Put(f)
}

// Reset empties the fanout, and keeps its room.
func (f *Fanout) Reset() {
	f.reset()
	f.entries.Reset(func(entries *[]*store.Entry) { *entries = emptied(*entries) })
	f.Messages, f.copies, f.sharedBytes, f.WhenFull, f.Preamble = emptied(f.Messages), 0, 0, queue.ByOverflow, nil
}

// Full reports whether the fanout can take no more messages.
func (f *Fanout) Full() bool {
	return len(f.Messages) == maxFanoutMessages || f.copies >= maxFanoutCopies
}

// Post adds a message.
func (f *Fanout) Post(m message.Message, to *Reach) *Posted {
	if f.Messages == nil {
		f.Messages = make([]Posted, 0, maxFanoutMessages)
	}
	f.Messages = f.Messages[:len(f.Messages)+1]
	p := &f.Messages[len(f.Messages)-1]
	p.Message, p.Exchange, p.way = m, to.from, to.way
	if len(to.parked) > 0 {
		p.parked = to.parked[0]
	}
	f.add(&p.Entry, to.queues)
	if len(to.waitsIn) > 0 {
		p.postponed = &store.Entry{Message: postponed(m, to.delay)}
		f.add(p.postponed, to.waitsIn)
	}
	return p
}

func (f *Fanout) add(e *store.Entry, queues []*Queue) {
	for _, q := range queues {
		entries := f.entries.Of(q)
		*entries = append(*entries, e)
	}
	f.copies += len(queues)
	if len(queues) > 1 {
		e.Message.MarkShared()
		f.sharedBytes += len(e.Message)
	}
}

// Enqueue hands the messages to their queues, and starts the journal on them.
// It reports whether any went to the journal. The caller holds no lock.
func (f *Fanout) Enqueue(storage *durable.Storage, fx *queue.Effects) (journalled bool) {
	if f.Preamble != nil {
		f.publishTogether(storage, fx)
	}
	missed := f.publish(storage, fx)
	var stranded []*Posted
	for i := range f.Messages {
		p := &f.Messages[i]
		if p.postponed != nil {
			p.shareFate(p.postponed)
		}
		if p.Unrouted() && (missed[&p.Entry] || missed[p.postponed]) && p.way != fixedWay {
			stranded = append(stranded, p)
		}
		journalled = journalled || p.Position != 0
	}
	if journalled {
		storage.StartCommit()
	}
	if stranded != nil {
		journalled = f.reroute(stranded, storage, fx) || journalled
	}
	return journalled
}

// publishTogether leaves the queues that are out of service to publish, which may wait to see whether they come back.
func (f *Fanout) publishTogether(storage *durable.Storage, fx *queue.Effects) {
	storage.Together(func() {
		f.Preamble()
		for i := range f.entries.Groups {
			g := &f.entries.Groups[i]
			if inService := g.Queue.messages.Publish(g.Items, f.WhenFull, fx); inService {
				g.Items = emptied(g.Items)
			}
		}
	})
}

// publish returns the entries that missed a queue because it was deleted or parked after they were routed.
func (f *Fanout) publish(storage *durable.Storage, fx *queue.Effects) (missed map[*store.Entry]bool) {
	begun := storage.BeginFanout(f.sharedBytes)
	if begun {
		defer storage.EndFanout()
	}
	for _, g := range f.entries.Groups {
		fx.RunIfFull() // of the dead letters of queues that overflow
		if len(g.Items) == 0 || g.Queue.publish(g.Items, f.WhenFull, fx) {
			continue
		}
		if missed == nil {
			missed = map[*store.Entry]bool{}
		}
		for _, e := range g.Items {
			missed[e] = true
		}
	}
	return missed
}

func (q *Queue) publish(entries []*store.Entry, whenFull queue.WhenFull, fx *queue.Effects) (inService bool) {
	for {
		inService = q.messages.Publish(entries, whenFull, fx)
		if inService || !q.backInService() {
			return inService
		}
	}
}

// reroute sends messages whose queues all went meanwhile to where they would go
// now, such as an alternate exchange. Each then counts as published after that.
func (f *Fanout) reroute(stranded []*Posted, storage *durable.Storage, fx *queue.Effects) (journalled bool) {
	again := borrowFanout(f.WhenFull)
	defer again.giveBack()
	for _, p := range stranded {
		again.routeAgain(p.Exchange.vhost, p.Exchange.name, p.Message, cmp.Or(p.way, new(way)))
		again.Post(p.Message, &again.Reach)
	}
	journalled = again.Enqueue(storage, fx)
	for i, p := range stranded {
		p.shareFate(&again.Messages[i].Entry)
		p.parked = again.Messages[i].parked
	}
	return journalled
}
