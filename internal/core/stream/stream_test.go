package stream

import (
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/base/clock"
	"github.com/leveret-mq/leveret/internal/base/quota"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/store"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// A rig is a stream on a real store, and its Host.
type rig struct {
	*Stream
	t     *testing.T
	store *store.Store
}

func newRig(t *testing.T) *rig {
	fs, err := vfs.OpenDisk(t.TempDir())
	check.OK(t, err)
	s, _, err := store.Open(fs, store.Queues{}, store.Options{JournalFileSize: 1 << 20})
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, s.Close()) })
	r, log := &rig{t: t, store: s}, s.NewLog(1)
	log.Lock()
	defer log.Unlock()
	r.Stream = New(log, NewEnv(s, clock.New(time.Now, clock.Reading{}), func(work func()) { work() }, &quota.Pool{Limit: 1 << 20}), r)
	return r
}

func (*rig) Delivered(int, bool, bool) {}

func (r *rig) Unreadable(err error) { r.t.Error(err) }

func (r *rig) locked(work func()) {
	r.log.Lock()
	defer r.log.Unlock()
	work()
}

// commit appends a message, and waits until readers may see it.
func (r *rig) commit(body string, arrival int64) {
	r.locked(func() {
		check.OK(r.t, check.Err(r.Append([]*store.Entry{{Message: store.StateMessage([]byte(body), arrival)}})))
	})
	check.OK(r.t, r.store.Sync())
}

// read starts a named reader with no end of credit.
func (r *rig) read(take func(*Reader, Chunk)) {
	r.locked(func() {
		k := &sink{take: take}
		var err error
		k.reader, err = r.Open(ReaderSpec{Sink: k, Group: "name", Start: spec.StreamStart{Kind: spec.AtFirst}})
		check.OK(r.t, err)
		k.reader.Join()
	})
}

type sink struct {
	Sink
	reader *Reader
	take   func(*Reader, Chunk)
}

func (*sink) Credit() int  { return 1 }
func (*sink) Began(uint64) {}
func (*sink) Flush(bool)   {}

func (k *sink) Take(c Chunk) int {
	k.take(k.reader, c)
	return len(c.Messages)
}

func TestARequeueThatOvertakesTheEndOfItsDeliveryCounts(t *testing.T) {
	r := newRig(t)
	r.commit("a", 1)
	deliveries, done := 0, make(chan bool, 1)
	r.read(func(reader *Reader, c Chunk) {
		if deliveries++; deliveries == 4 {
			done <- true
			return
		}
		r.locked(func() { reader.Settled(0, []uint64{c.First}) })
	})
	check.Receive(t, done)
}

func TestReadersTakeTurnsOnlyAtLargeMessages(t *testing.T) {
	for size, want := range map[int]bool{100: false, largeMessage: true} {
		r := newRig(t)
		r.commit(strings.Repeat("x", size), 1)
		othersWait := make(chan bool, 1)
		r.read(func(*Reader, Chunk) {
			free := r.env.large.TryLock()
			if free {
				r.env.large.Unlock()
			}
			othersWait <- !free
		})
		check.Equal(t, check.Receive(t, othersWait), want)
	}
}

func TestAnOverdueLastMessageGoesAsSoonAsItHasASuccessor(t *testing.T) {
	const day = 24 * 3600 * 1000
	r, rules := newRig(t), &spec.Rules{MaxAge: 7 * day, MaxBytes: spec.Unlimited}
	r.commit("old", day)
	r.locked(func() { check.OK(t, check.Err(r.RetainAll(rules, 9*day))) })
	r.commit("new", 30*day)
	r.locked(func() {
		again, err := r.Retain(rules, 30*day)
		check.OK(t, err)
		check.Equal(t, again, 30*day+commitPause)
		check.OK(t, check.Err(r.RetainAll(rules, again)))
		check.Equal(t, r.Stats(), Stats{First: 1, End: 2})
	})
}

func TestOnlyAFewReadersAreExpressAndOneThatClosesMakesRoom(t *testing.T) {
	r := newRig(t)
	r.locked(func() {
		var readers []*Reader
		for i := range maxExpress + 1 {
			reader, err := r.Open(ReaderSpec{Copies: true})
			check.OK(t, err)
			reader.setExpress(true)
			reader.setExpress(true) // which takes no second place
			check.Equal(t, reader.express, i < maxExpress)
			readers = append(readers, reader)
		}
		readers[0].Close()
		readers[maxExpress].setExpress(true)
		check.Equal(t, readers[maxExpress].express, true)
	})
}
