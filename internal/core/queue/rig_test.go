package queue

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/base/clock"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/base/quota"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/store"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// A rig is a queue on a real store, and its Host.
type rig struct {
	*Queue
	t     testing.TB
	store *store.Store

	diskIsFull atomic.Bool

	mu    sync.Mutex
	heard []string
	// duringDeadLetter, if set, sees each batch before it is settled.
	duringDeadLetter func([]Outgoing)
}

func newRig(t testing.TB, change func(*spec.Rules)) *rig {
	fs, err := vfs.OpenDisk(t.TempDir())
	check.OK(t, err)
	s, _, err := store.Open(fs, store.Queues{}, store.Options{JournalFileSize: 1 << 20})
	check.OK(t, err)
	rules := spec.Rules{TTL: spec.Unlimited, MaxLength: spec.Unlimited, MaxBytes: spec.Unlimited, DeliveryLimit: spec.Unlimited}
	if change != nil {
		change(&rules)
	}
	r := &rig{t: t, store: s}
	r.Queue = New(s.NewLog(1), &rules, r, NewScheduler(r, clock.New(time.Now, clock.Reading{}), &quota.Pool{Limit: 1 << 20}), now())
	t.Cleanup(func() {
		r.Stop()
		if failed := s.Err() != nil; s.Close() != nil && !failed {
			t.Error("could not close the store")
		}
	})
	return r
}

func (r *rig) hear(what string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.heard = append(r.heard, what)
}

func (r *rig) Forward(dead []Outgoing, _ *Effects) {
	if r.duringDeadLetter != nil {
		r.duringDeadLetter(dead)
		return
	}
	for _, d := range dead {
		r.hear(string(d.Message.Body()) + ":" + string(d.Reason))
	}
}

func (r *rig) Vacated(lostConsumer bool, _ *Effects) {
	r.hear(map[bool]string{true: "unused", false: "empty"}[lostConsumer])
}

func (r *rig) Background(work func(*Effects)) { do(work) }

func (r *rig) HasRoom() bool { return !r.diskIsFull.Load() }

func (*rig) KeepPace() {}

func (r *rig) Unreadable(err error) { r.t.Error(err) }

func (*rig) Dropped(Reason, int) {}

func newEffects() *Effects { return &Effects{Clock: clock.New(time.Now, clock.Reading{})} }

func refused(refs []Ref) (returns []Return) {
	for _, ref := range refs {
		returns = append(returns, Return{ref, Refused})
	}
	return returns
}

func do(work func(*Effects)) {
	fx := *newEffects()
	work(&fx)
	fx.Run()
}

// hostHeard compares, and forgets, what the host has been told.
func (r *rig) hostHeard(want string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	check.Equal(r.t, strings.Join(r.heard, " "), want)
	r.heard = nil
}

func entry(body string, e message.Envelope) *store.Entry {
	e.Properties = []byte{0, 0}
	m := message.New(&e, len(body)).AppendBody([]byte(body), 0)
	m.Stamp(time.Now().UnixMilli())
	return &store.Entry{Message: m}
}

// publish sends each word as a body, in one batch.
func (r *rig) publish(words string, e message.Envelope) (entries []*store.Entry) {
	for body := range strings.FieldsSeq(words) {
		entries = append(entries, entry(body, e))
	}
	do(func(fx *Effects) { r.Publish(entries, ByOverflow, fx) })
	return entries
}

var (
	plain      = message.Envelope{}
	persistent = message.Envelope{Persistent: true}
	forPull    = message.Envelope{Kind: message.Pull}
	forPush    = message.Envelope{Kind: message.Push}
)

// pulls takes all that may be pulled, and leaves it unacked.
func (r *rig) pulls(want string) (refs []Ref) {
	r.t.Helper()
	var got []string
	do(func(fx *Effects) {
		for {
			d, _, err := r.Pull(false, fx)
			if check.OK(r.t, err); d.Message == nil {
				return
			}
			got, refs = append(got, string(d.Message.Body())), append(refs, d.Ref)
		}
	})
	check.Equal(r.t, strings.Join(got, " "), want)
	return refs
}

// A sink takes as many messages as it has credit for.
type sink struct {
	Consumer
	credit    int
	cancelled bool

	mu      sync.Mutex // for Flush, which the queue's lock does not cover
	got     []Delivery
	flushed int // of got
}

func (s *sink) Offer(d Delivery, _ int64) bool {
	if s.credit == 0 {
		return false
	}
	s.credit--
	s.mu.Lock()
	defer s.mu.Unlock()
	s.got = append(s.got, d)
	return true
}

func (*sink) Unacked() int { return 0 }

func (s *sink) Cancelled() { s.cancelled = true }

func (s *sink) Flush(bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flushed = len(s.got)
}

func (r *rig) tryConsume(c Consumer, credit int) (s *sink, err error) {
	s = &sink{Consumer: c, credit: credit}
	s.Sink = s
	do(func(fx *Effects) { err = r.AddConsumer(&s.Consumer, func() {}, fx) })
	return s, err
}

func (r *rig) consume(c Consumer, credit int) *sink {
	r.t.Helper()
	s, err := r.tryConsume(c, credit)
	check.OK(r.t, err)
	return s
}

func (r *rig) cancel(s *sink) { do(func(fx *Effects) { r.RemoveConsumer(&s.Consumer, fx) }) }

// sent compares all that a consumer has taken and flushed.
func (r *rig) sent(s *sink, want string) {
	r.t.Helper()
	var got []string
	for _, d := range s.got[:s.flushed] {
		got = append(got, string(d.Message.Body()))
	}
	check.Equal(r.t, strings.Join(got, " "), want)
}
