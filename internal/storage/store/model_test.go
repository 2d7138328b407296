package store

import (
	"bytes"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

var modelSeeds = flag.Uint64("seeds", 12, "how many runs of the model test")

var modelLanes = []LaneID{Durable, 1<<47 | Durable, transient}

type laneKey struct {
	queue uint64
	lane  LaneID
}

type modelled struct {
	message.Message
	seq       uint64 // once it has been seen
	taken     bool
	returns   int
	delivered bool
	crashed   bool // its count may have gone back
}

// A model is the lanes as plain lists, beside the real ones.
type model struct {
	*rig
	random *rand.Rand
	lanes  map[laneKey][]*modelled
	made   int
	now    int64 // for the messages' own TTLs
}

func TestLanesBehaveAsLists(t *testing.T) {
	for seed := range *modelSeeds {
		if testing.Short() && seed > 4 {
			break
		}
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			options := Options{JournalFileSize: 4 << 10 << (seed % 4 * 2), MemoryBudget: 4 << 10 << (seed % 3 * 2), RoundInterval: 5 * time.Millisecond}
			if seed%5 == 4 { // always short of room, so that all is compacted again and again
				options.LowSpace = math.MaxInt64 / 8
			}
			simulate(t, 3, options, func(t *testing.T, r *rig) {
				m := &model{rig: r, random: rand.New(rand.NewPCG(seed, 0)), lanes: map[laneKey][]*modelled{}, now: 2}
				m.slowDown()
				for range 1500 {
					m.step()
				}
				m.restart(true)
				for key, list := range m.lanes {
					m.in(key, func(ln *Lane) { m.take(key, ln, len(list), true) })
				}
				r.rest()
				check.Equal(t, r.sizeOf(format.SegmentDir)+r.sizeOf(format.SpillDir), 0)
				check.Equal(t, r.keeper.memoryUsed.Load(), 0)
				check.Equal(t, r.owed.Load(), 0)
			})
		})
	}
}

// slowDown lets the model's steps fall inside the keeper's.
func (m *model) slowDown() {
	m.disk.Intercept(func(op sim.Op) error {
		if op.Kind == sim.Sync || op.Kind == sim.Create && op.Name != reserveName {
			time.Sleep(700 * time.Microsecond)
		}
		return nil
	})
}

func (m *model) pick() laneKey {
	return laneKey{m.queues.IDs[m.random.IntN(len(m.queues.IDs))], modelLanes[m.random.IntN(len(modelLanes))]}
}

func (m *model) step() {
	key, n := m.pick(), 1+m.random.IntN(1+m.random.IntN(30))
	switch dice := m.random.IntN(400); {
	case dice < 140:
		m.add(key, n)
	case dice < 230:
		m.in(key, func(ln *Lane) { m.take(key, ln, n, dice%2 == 0) })
	case dice < 320:
		m.in(key, func(ln *Lane) { m.finish(key, ln, n, dice%3 == 0) })
	case dice < 324:
		m.in(key, func(ln *Lane) {
			ln.Purge()
			m.lanes[key] = slices.DeleteFunc(m.lanes[key], func(e *modelled) bool { return !e.taken })
		})
	case dice < 325:
		m.drop(key.queue)
	case dice < 329:
		m.restart(dice%2 == 0)
	case dice < 355:
		m.now += int64(n)
		m.in(key, func(ln *Lane) { m.sweep(key.queue, ln.log) })
	default:
		m.StartCommit()
		time.Sleep(time.Duration(m.random.IntN(3000)) * time.Microsecond)
	}
}

// in works on a lane, and then compares the counts of its log.
func (m *model) in(key laneKey, work func(*Lane)) {
	l := m.logs[key.queue]
	l.Lock()
	defer l.Unlock()
	work(l.lane(key.lane))
	var live, ready, size int
	for _, lane := range modelLanes {
		before := ready
		for _, e := range m.lanes[laneKey{key.queue, lane}] {
			live++
			if !e.taken {
				ready, size = ready+1, size+len(e.Body())
			}
		}
		check.Equal(m.t, l.lane(lane).Ready(), ready-before)
	}
	check.Equal(m.t, []int{l.Len(), l.Ready(), int(l.ReadyBytes())}, []int{live, ready, size})
}

// add appends one batch to one queue or to all of them.
func (m *model) add(key laneKey, n int) {
	entries := make([]*Entry, n)
	for i := range entries {
		size := m.random.IntN(400)
		if m.random.IntN(100) == 0 {
			size = m.random.IntN(20 << 10)
		}
		m.made++
		entries[i] = &Entry{Message: text(m.made, size)}
		if m.random.IntN(3) == 0 {
			entries[i].Message = expiring(m.made, size, m.now+m.random.Int64N(1000))
		}
	}
	queues := []uint64{key.queue}
	if m.random.IntN(4) == 0 {
		queues = m.queues.IDs
		for _, e := range entries {
			e.Message.MarkShared()
		}
	}
	for _, key.queue = range queues {
		m.in(key, func(ln *Lane) {
			ln.log.Append(key.lane, entries)
			for _, e := range entries {
				check.OK(m.t, e.Refusal)
				m.lanes[key] = append(m.lanes[key], &modelled{Message: e.Message})
			}
		})
	}
}

func (m *model) take(key laneKey, ln *Lane, n int, settle bool) {
	m.lanes[key] = slices.DeleteFunc(m.lanes[key], func(e *modelled) bool {
		if e.taken || n == 0 {
			return false
		}
		n--
		head := ln.Head()
		item, err := ln.Peek()
		check.OK(m.t, err)
		if !bytes.Equal(item.Message, e.Message) || item.Seq != head {
			m.t.Fatalf("lane %v has %.12q as %d with head %d, want %.12q", key, item.Message.Body(), item.Seq, head, e.Body())
		}
		if item.Returns != e.returns || item.Redelivered != (e.delivered || e.crashed) {
			m.t.Fatalf("%.12q has %d returns and redelivered is %t, want %d and crashed is %t", e.Body(), item.Returns, item.Redelivered, e.returns, e.crashed)
		}
		e.seq, e.taken, e.delivered = item.Seq, true, true
		if settle {
			ln.Pop()
		} else {
			ln.Take()
		}
		return settle
	})
}

// finish settles or returns taken messages, out of order.
func (m *model) finish(key laneKey, ln *Lane, n int, giveBack bool) {
	m.lanes[key] = slices.DeleteFunc(m.lanes[key], func(e *modelled) bool {
		if !e.taken || n == 0 || m.random.IntN(4) == 0 {
			return false
		}
		n--
		stored, err := ln.Read(e.seq)
		check.OK(m.t, err)
		check.Equal(m.t, bytes.Equal(stored, e.Message), true)
		if giveBack && m.random.IntN(2) == 0 {
			e.returns++
			check.Equal(m.t, ln.CountReturn(e.seq), e.returns)
		}
		e.taken = false
		if giveBack {
			ln.Return(e.seq)
		} else {
			ln.Settle(e.seq)
		}
		return !giveBack
	})
}

// sweep wants just the ready messages that have expired.
func (m *model) sweep(queue uint64, l *QueueLog) {
	var got, want []string
	for _, item := range sweepAll(m.t, l, m.now) {
		got = append(got, string(item.Message))
	}
	for _, lane := range modelLanes {
		key := laneKey{queue, lane}
		m.lanes[key] = slices.DeleteFunc(m.lanes[key], func(e *modelled) bool {
			expiry := expiryOf(e.Message)
			expired := !e.taken && expiry != 0 && expiry < m.now
			if expired {
				want = append(want, string(e.Message))
			}
			return expired
		})
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		m.t.Fatalf("a sweep at %d finds %d messages, want %d", m.now, len(got), len(want))
	}
}

func (m *model) drop(queue uint64) {
	m.queues.IDs = slices.DeleteFunc(m.queues.IDs, func(id uint64) bool { return id == queue })
	for _, lane := range modelLanes {
		delete(m.lanes, laneKey{queue, lane})
	}
	m.in(laneKey{queue, Durable}, func(ln *Lane) { ln.log.Drop() })
	m.declare()
}

func (m *model) restart(clean bool) {
	if clean {
		m.stop()
	} else {
		m.commit()
	}
	m.restartOn(m.disk.PowerCut(m.random.Uint64()))
	m.slowDown()
	for key, list := range m.lanes {
		for _, e := range list {
			e.taken, e.crashed = false, e.crashed || !clean
		}
		if key.lane == transient {
			delete(m.lanes, key)
		}
	}
}
