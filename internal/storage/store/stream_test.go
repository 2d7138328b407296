package store

import (
	"bytes"
	"maps"
	"slices"
	"testing"

	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/salvage"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// fillStream appends messages that have their numbers as their arrivals.
func (r *rig) fillStream(from, to, size int, queues ...uint64) {
	for n := from; n < to; n++ {
		m := text(n, size)
		m.Stamp(int64(n))
		r.publish(m, StreamLane, queues...)
	}
	r.commit()
	r.rest()
}

func (r *rig) inStream(work func(*Lane)) {
	l := r.logs[1]
	l.Lock()
	defer l.Unlock()
	work(l.Stream())
}

// readStream returns the numbers of the messages from a sequence number on, each of which must be in its place.
func (r *rig) readStream(from uint64, window int) (numbers []int) {
	r.t.Helper()
	r.inStream(func(ln *Lane) {
		check.OK(r.t, ln.EachInStream(StreamPlace{Seq: from}, ln.End(), window, func(item Item) bool {
			if item.Message.Gap() {
				return true
			}
			n := int(item.Seq - 1)
			check.Equal(r.t, item.Message.Body(), text(n, len(item.Message.Body())).Body())
			numbers = append(numbers, n)
			return true
		}))
	})
	return numbers
}

func (r *rig) volumes() (volumes []*page) {
	r.inStream(func(ln *Lane) {
		volumes = slices.DeleteFunc(slices.Clone(ln.pages), func(p *page) bool { return !p.isVolume() })
	})
	return volumes
}

func TestLongStreamBecomesVolumes(t *testing.T) {
	simulate(t, 2, small, func(t *testing.T, r *rig) {
		r.fillStream(0, 5000, 1000, 1, 2) // shared, so that a volume is made from references too
		check.Equal(t, len(r.volumes()) >= 7, true)
		atMost(t, "the segments' size", r.sizeOf(format.SegmentDir), 2*5000*1100)
		for range 2 {
			atMost(t, "pages", len(r.logs[1].lanes[0].pages), 40)
			for _, from := range []int{0, 1, 777, 4999} {
				check.Equal(t, r.readStream(uint64(from+1), 3000), upTo(5000)[from:])
			}
			r.restartOn(r.disk.PowerCut(0))
		}
		r.stop()
		counts, err := Verify(r.disk, r.queues)
		check.OK(t, err)
		check.Equal(t, counts, map[uint64]int{1: 5000, 2: 5000})
	})
}

func TestSeekInAStreamReadsLittle(t *testing.T) {
	simulate(t, 1, Options{JournalFileSize: 256 << 10}, func(t *testing.T, r *rig) {
		r.fillStream(0, 8000, 1000, 1)
		check.Equal(t, r.volumes()[0].live > maxPageSlots, true)
		for _, n := range []int{0, 1, 999, 1500, 2100, 6000, 7999, 8000} {
			read := r.countReads()
			r.inStream(func(ln *Lane) {
				seq, err := ln.SeqAt(int64(n))
				check.OK(t, err)
				check.Equal(t, seq, uint64(n+1))
				item, err := ln.StreamItem(seq)
				check.OK(t, err)
				check.Equal(t, item.Message != nil, n < 8000)
			})
			atMost(t, "bytes read", read.Load(), 2*maxPageSize+2*blockSize)
		}
	})
}

func TestReaderOfAStreamReadsEachByteAboutOnce(t *testing.T) {
	simulate(t, 1, small, func(t *testing.T, r *rig) {
		r.fillStream(0, 3000, 500, 1)
		read := r.countReads()
		check.Equal(t, r.readStream(1, leastWindow), upTo(3000))
		atMost(t, "bytes read", read.Load(), 3000*500*3/2)
	})
}

func TestBorrowedReadsBringTheSameMessages(t *testing.T) {
	simulate(t, 2, Options{JournalFileSize: 1 << 20}, func(t *testing.T, r *rig) {
		r.fillStream(0, 500, 100, 1)
		for n := 500; n < 600; n += 2 { // references among messages
			r.fillStream(n, n+1, 1000, 2, 1)
			r.fillStream(n+1, n+2, 1000, 1)
		}
		r.fillStream(600, 602, 2*maxPageSize, 1) // too large for the buffer
		r.fillStream(602, 1000, 1000, 1)
		r.stop()
		r.open(r.disk)
		for _, window := range []int{leastWindow, maxPageSize} {
			r.inStream(func(ln *Lane) {
				read, next := StreamRead{KeepOpen: true, Borrow: true}, 7
				defer read.Close()
				for at := (StreamPlace{Seq: 8}); read.Begin(ln, at, 990, window); {
					items, err := read.Run()
					check.OK(t, err)
					items = items[:(len(items)+1)/2] // as if the client had no room for more
					for _, item := range items {
						check.Equal(t, item.Seq, uint64(next+1))
						check.Equal(t, bytes.Equal(item.Message.Body(), text(next, len(item.Message.Body())).Body()), true)
						next++
					}
					read.End()
					at = read.After(len(items))
				}
				check.Equal(t, next, 989)
			})
		}
	})
}

func TestTrimmedStreamKeepsItsNumbers(t *testing.T) {
	simulate(t, 1, small, func(t *testing.T, r *rig) {
		r.fillStream(0, 3000, 1000, 1)
		for _, first := range []int{1, 100, 1234, 2900, 2999} {
			r.inStream(func(ln *Lane) { check.OK(t, ln.TrimBelow(uint64(first+1))) })
			r.commit()
			r.restartOn(r.disk.PowerCut(0)) // from the journal
			check.Equal(t, r.readStream(1, maxPageSize), upTo(3000)[first:])
			r.rest()
			r.restartOn(r.disk.PowerCut(0)) // and from the manifest
			check.Equal(t, r.readStream(1, maxPageSize), upTo(3000)[first:])
			check.Equal(t, r.logs[1].Len(), 3000-first)
		}
		r.inStream(func(ln *Lane) { check.OK(t, ln.TrimBelow(1<<40)) })
		r.fillStream(3000, 3001, 10, 1)
		check.Equal(t, r.readStream(1, maxPageSize), []int{2999, 3000})
		atMost(t, "the segments' size", r.sizeOf(format.SegmentDir), 64<<10)
	})
}

// streamDamage is a flipped byte in a stream of 3,000 messages, and the messages that it costs.
var streamDamage = map[string]struct {
	at   func(*rig) (*segment, int64)
	lost int
}{
	"a volume's record": {func(r *rig) (*segment, int64) { e := r.volumes()[0].extent; return e.segment, e.end() - 500 }, 1},
	"a volume's index":  {func(r *rig) (*segment, int64) { e := r.volumes()[0].extent; return e.segment, e.end() + 10 }, 0},
	"the last message": {func(r *rig) (*segment, int64) {
		e := r.logs[1].lanes[0].lastPage().extent
		return e.segment, e.end() - 500
	}, 1},
}

func TestDamageToAStreamCostsOnlyWhatIsDamagedAndNoOffset(t *testing.T) {
	mends := map[string]func(*testing.T, *rig) (lost int){
		"set aside": func(t *testing.T, r *rig) (lost int) {
			r.open(r.disk)
			r.inStream(func(ln *Lane) {
				err := ln.EachInStream(StreamPlace{}, ln.End(), maxPageSize, func(Item) bool { return true })
				check.Equal(t, format.IsDamage(err), true)
				lost, _, err = ln.log.SetAside()
				check.OK(t, err)
			})
			check.OK(t, r.AwaitRound())
			r.stop()
			return lost
		},
		"repair": func(t *testing.T, r *rig) int {
			report, err := salvage.Survey(r.disk, func(uint64) bool { return true })
			check.OK(t, err)
			check.Equal(t, len(report.Damage), 1)
			check.OK(t, report.Repair())
			return report.Queues[1].Lost
		},
	}
	for where, damage := range streamDamage {
		for how, mend := range mends {
			t.Run(where+"/"+how, func(t *testing.T) {
				simulate(t, 1, small, func(t *testing.T, r *rig) {
					r.fillStream(0, 3000, 1000, 1)
					r.inStream(func(ln *Lane) { check.OK(t, ln.TrimBelow(11)) })
					r.stop()
					r.open(r.disk)
					s, offset := damage.at(r)
					r.stop()
					files := r.disk.Files()
					files[s.name][offset] ^= 0xff
					r.disk = diskOf(t, files)
					check.Equal(t, format.IsDamage(check.Err(Verify(r.disk, r.queues))), true)

					check.Equal(t, mend(t, r), damage.lost)
					check.OK(t, check.Err(Verify(r.disk, r.queues)))
					r.open(r.disk)
					check.Equal(t, len(r.readStream(1, maxPageSize)), 2990-damage.lost)
					r.inStream(func(ln *Lane) { check.Equal(t, ln.End() > 3000, true) })
				})
			})
		}
	}
}

func TestTornBatchKeepsAStateOnlyWithItsMessages(t *testing.T) {
	const lane = State | Durable
	var whole map[string][]byte
	var queues Queues
	var start, end int
	simulate(t, 1, small, func(t *testing.T, r *rig) {
		l := r.logs[1]
		r.publish(text(0, 10), Durable, 1)
		r.commit()
		r.rest()
		head := r.disk.Files()[format.HeadName]
		start = format.HeaderSize + int(r.Appended())
		l.Lock()
		_, err := l.AppendWithState(Durable, []*Entry{{Message: text(1, 10)}, {Message: text(2, 10)}}, NewState{lane, StateMessage([]byte("1 2"), 0)})
		l.Unlock()
		check.OK(t, err)
		r.commit()
		whole, queues, end = r.disk.Files(), r.queues, format.HeaderSize+int(r.Appended())
		whole[format.HeadName] = head
	})
	for cut := start; cut <= end; cut += 1 + min(6, max(0, end-cut-1)) {
		simulate(t, 0, small, func(t *testing.T, r *rig) {
			files := maps.Clone(whole)
			files["journal/1"] = append(slices.Clone(whole["journal/1"][:cut]), make([]byte, 1000)...)
			r.queues = queues
			r.restartOn(diskOf(t, files))
			r.restartOn(r.disk.PowerCut(0))
			check.Equal(t, r.logs[1].HasState(), cut == end)
			check.Equal(t, r.drain(1), map[bool][]int{false: {0}, true: {0, 1, 2}}[cut == end])
		})
	}
}
