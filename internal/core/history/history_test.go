package history

import (
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestEachTierAgreesWithWhatHappened(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		type change struct {
			at      time.Time
			figures [3]Figures
		}
		random := rand.New(rand.NewPCG(1, 2))
		queues := []*queue{r.queue(1, 0), r.queue(2, 70), r.queue(3, 5)} // the last never changes
		var changes []change
		note := func() {
			changes = append(changes, change{time.Now(), [3]Figures{queues[0].figures, queues[1].figures, queues[2].figures}})
		}
		note()
		changes[0].at = time.Time{}
		run := func(span, longestPause time.Duration) {
			for end := time.Now().Add(span); time.Now().Before(end); {
				q := queues[random.IntN(2)]
				q.move(random.Int64N(1000), random.Int64N(q.figures.Ready+1))
				note()
				pass(time.Duration(random.Int64N(int64(longestPause))))
			}
		}
		run(8*24*time.Hour, 2*time.Hour)
		run(3*time.Hour, 2*time.Minute)
		run(20*time.Minute, 8*time.Second)
		pass(tick)

		for age, step := range map[time.Duration]time.Duration{
			15 * time.Minute: tick, 3 * time.Hour: time.Minute, 24 * time.Hour: 10 * time.Minute, Span - time.Hour: time.Hour, Span - 24*time.Hour: 24 * time.Hour,
		} {
			age -= step // the range ends up to a step ago
			sums := r.read(r.Broker(), age, step)
			for n, q := range queues {
				for i, p := range r.read(q, age, step) {
					after, _ := slices.BinarySearchFunc(changes, p.Time, func(c change, at time.Time) int { return c.at.Compare(at) })
					want := changes[after-1].figures
					check.Equal(t, p.Figures, want[n])
					check.Equal(t, sums[i].Ready, want[0].Ready+want[1].Ready+want[2].Ready)
					check.Equal(t, sums[i].Counts[meter.Acked], want[0].Counts[meter.Acked]+want[1].Counts[meter.Acked])
				}
			}
		}
		for i, files := range r.store.files {
			if age := r.store.newest - files[0].end; age > tiers[i].keep {
				t.Errorf("the tier %s has a file that is %d ms old", tiers[i].name, age)
			}
		}
	})
}

func TestCountsAreSpreadOverAFrameThatIsCoarserThanTheStep(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		q := r.queue(1, 0)
		pass(tick)
		q.fill(50)
		check.Equal(t, r.published(q, 6, time.Second), []uint64{0, 10, 20, 30, 40, 50})
		check.Equal(t, r.depths(q, 6, time.Second), []int64{0, 0, 0, 0, 0, 50})
		check.Equal(t, r.vhost.Trend(), Trend{Ready: 10})
		pass(tick)
		check.Equal(t, r.vhost.Trend(), Trend{})
	})
}

func TestRoundingUpEndsWithThePresent(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		q := r.queue(1, 0)
		pass(time.Second)
		q.move(7, 0)
		points, err := r.Query(Range{Age: time.Hour, Step: time.Hour, RoundUp: true}).Read(q)
		check.OK(t, err)
		check.Equal(t, []int64{points[0].Ready, points[1].Ready}, []int64{0, 7})
		check.Equal(t, time.Until(points[1].Time), time.Hour-time.Second)
	})
}

func TestWhatDoesNotChangeCostsNothing(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		for id := range int64(1000) {
			r.queue(id, 10)
		}
		pass(time.Hour)
		check.Equal(t, r.ticks, 0)
		r.queues[7].fill(1)
		check.Equal(t, len(r.watched[0]), 1)
		pass(time.Hour)
		check.Equal(t, r.ticks, 2)
		check.Equal(t, r.queues[7].series.watch, nil)
		check.Equal(t, r.size() < 200, true)
		check.Equal(t, r.depths(r.vhost, 3, time.Hour), []int64{10_000, 10_000, 10_001})
	})
}

func TestTicksComeLessOftenWhileVeryManyQueuesChange(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		for id := range int64(samplesPerSecond*tickEvery/second + 1) {
			r.queue(id, 0)
		}
		for range 4 {
			for _, q := range r.queues {
				q.move(1, 0)
			}
			pass(tick)
		}
		check.Equal(t, r.ticks, 3) // after 5, 10 and 20 seconds
		q := r.queues[12_345]
		check.Equal(t, r.published(q, 5, tick), []uint64{0, 1, 2, 3, 4})
		pass(time.Minute)
		q.fill(1, 1)
		check.Equal(t, r.depths(q, 3, tick), []int64{4, 5, 6})
	})
}

func TestARestartKeepsThePastAndShowsWhatItLost(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		durable, transient := r.queue(1, 0), r.queue(2, 0)
		transient.move(100, 0)
		durable.fill(10, 20)
		pass(2*time.Hour - 2*tick)
		durable.fill(5)
		durable.move(1, 0) // which a kill loses
		pass(time.Second)

		r = r.afterKill()
		durable, transient = r.queue(1, 36), r.queue(2, 0)
		pass(tick - time.Second)
		check.Equal(t, r.depths(transient, 3, tick), []int64{100, 100, 0})
		durable.fill(4)
		check.Equal(t, r.depths(durable, 4, tick), []int64{30, 35, 36, 40})
		check.Equal(t, r.published(durable, 4, tick), []uint64{0, 5, 5, 9})

		for range 2 { // until only coarse frames are left
			pass(25 * time.Hour)
			durable.fill(1)
		}
		check.Equal(t, r.depths(transient, 53, time.Hour)[:5], []int64{0, 100, 100, 0, 0})
		check.Equal(t, r.depths(r.vhost, 53, time.Hour)[:5], []int64{0, 130, 130, 40, 40})
	})
}

func TestClosingRecordsTheLastChanges(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.queue(1, 0).move(3, 0)
		pass(time.Second)
		r.Close()
		r = r.afterKill()
		pass(tick)
		check.Equal(t, r.published(r.queue(1, 3), 2, tick), []uint64{0, 3})
	})
}

func TestStepsOfTheWallClockMoveThePastWithThem(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		const year = 365 * 24 * time.Hour
		q := r.queue(1, 0)
		for _, step := range []time.Duration{year, -year, 0} {
			r.mu.Lock()
			r.wallStep = step
			r.mu.Unlock()
			q.fill(1)
			check.Equal(t, r.read(q, tick, tick)[1].Time.Equal(r.wall()), true)
		}
		check.Equal(t, r.depths(q, 4, tick), []int64{0, 1, 2, 3})

		r = newRig(t, r.disk.Kill(), -year) // a machine that boots with an old date
		q = r.queue(1, 3)
		q.fill(1)
		check.Equal(t, r.depths(q, 5, tick), []int64{0, 1, 2, 3, 4})
	})
}

func TestDamageCostsOnlyTheFramesFromThereOn(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.queue(1, 0).fill(1, 2, 4)
		name := tiers[0].fileName(r.store.files[0][0].start)
		whole := r.disk.Files()[name]
		for at := range whole {
			flipped := slices.Clone(whole)
			flipped[at] ^= 0x10
			for _, contents := range [][]byte{whole[:at], flipped} {
				r.rewrite(name, contents)
				after := newRig(t, r.disk.Kill(), time.Second)
				q := after.queue(1, 7)
				counts := after.published(q, 4, tick)
				for i, want := range []uint64{1, 2, 4} {
					if got := counts[i+1] - counts[i]; got != want && got != 0 {
						t.Fatalf("damage at byte %d gives the counts %v", at, counts)
					}
				}
				if at > len(whole)-10 {
					check.Equal(t, counts, []uint64{0, 1, 3, 3})
					check.Equal(t, strings.Count(after.log.String(), "some history is lost"), 1)
				}
			}
		}
	})
}

func TestRecordingGoesOnAfterATornTailOrTheLossOfAllFiles(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.queue(1, 0).fill(1, 2)
		name := r.store.files[0][0].name()
		whole := r.disk.Files()[name]
		r.rewrite(name, whole[:len(whole)-3])
		r = r.afterKill()
		r.queue(1, 3).fill(4)
		r = r.afterKill()
		q := r.queue(1, 7)
		check.Equal(t, r.published(q, 4, tick), []uint64{0, 1, 1, 5})

		check.OK(t, r.disk.Remove(name))
		q.fill(8, 16)
		check.Equal(t, r.depths(q, 2, tick), []int64{15, 31})
	})
}

func TestNothingIsWrittenWhileTheDiskIsShortOrFailing(t *testing.T) {
	for name, hurt := range map[string]func(*sim.Disk){
		"short": func(d *sim.Disk) { d.SetFree(2*lowSpace - 1) },
		"failing": func(d *sim.Disk) {
			d.Intercept(func(op sim.Op) error {
				if op.Kind == sim.Write {
					return syscall.EIO
				}
				return nil
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, r *rig) {
				q := r.queue(1, 0)
				q.fill(1)
				before := r.size()
				hurt(r.disk)
				q.fill(10, 10)
				check.Equal(t, r.size(), before)
				check.Equal(t, strings.Count(r.log.String(), "history is not being recorded"), 1)

				r.disk.SetFree(1 << 30)
				r.disk.Intercept(nil)
				q.fill(100)
				check.Equal(t, r.depths(q, 5, tick), []int64{0, 1, 21, 21, 121})
				check.Equal(t, slices.ContainsFunc(r.disk.History(), func(op sim.Op) bool { return op.Kind == sim.Sync || op.Kind == sim.SyncDir }), false)
			})
		})
	}
}

func TestChurnStaysWithinTheSpaceAndCostsOnlyResolution(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		const temporary, rounds = 100, 7 * 24
		r.store.maxSize = 12 << 10
		q := r.queue(0, 0)
		for round := range int64(rounds) {
			first := 1 + round*temporary
			for id := first; id < first+temporary; id++ {
				r.queue(id, 0).move(5, 0)
			}
			q.fill(1)
			for id := first; id < first+temporary; id++ {
				r.delete(id)
			}
			pass(time.Hour - tick)
			if size := r.size(); size > r.store.maxSize {
				t.Fatalf("the files take %d bytes", size)
			}
		}
		check.Equal(t, r.depths(q, 8, 24*time.Hour), []int64{0, 24, 48, 72, 96, 120, 144, 168})
		check.Equal(t, r.read(r.vhost, Span, Span/7)[7].Counts[meter.Acked], 5*temporary*rounds)
		check.Equal(t, r.log.String(), "")
	})
}

// give returns how many frames the second rig lacked.
func give(t *testing.T, from, to *rig) (frames int) {
	taker := to.store.Meet(from.store.Inventory())
	_, err := from.store.Meet(to.store.Inventory()).Give(func(frame []byte) error {
		frames++
		return taker.Take(frame)
	})
	check.OK(t, err)
	return frames
}

func TestARollupIsMadeAgainWhenAPeerBringsWhatItLacked(t *testing.T) {
	simulate(t, func(t *testing.T, old *rig) {
		old.queue(1, 0).fill(1, 2)
		old.Close()
		r := newRig(t, sim.New(), 0)
		q := r.queue(1, 3)
		pass(time.Minute - 3*tick)
		q.fill(4)
		check.Equal(t, r.published(q, 2, time.Minute), []uint64{0, 4})

		check.Equal(t, give(t, old, r), 3)
		check.Equal(t, give(t, old, r), 0)
		check.Equal(t, r.published(q, 2, time.Minute), []uint64{0, 7})
		q.fill(8)
		pass(time.Hour - tick)
		q.fill(16) // which removes the finest frames
		check.Equal(t, r.published(q, 62, time.Minute)[:3], []uint64{0, 7, 15})
		check.Equal(t, r.store.files[0][0].start > r.store.files[1][0].end, true)
	})
}

func FuzzFramesFromAPeer(f *testing.F) {
	var b frameBuilder
	b.add(&entry{key: 1 << nameBits, after: Depths{Ready: 3}, counts: meter.Counts{3}})
	f.Add(b.body)
	f.Add([]byte{0, 0xff, 0xff, 0xff, 0xff, 0x0f, 1})
	f.Fuzz(func(t *testing.T, block []byte) {
		b := frameBuilder{body: block}
		if len(block) > 0 {
			b.index = le.AppendUint64(nil, 0)
		}
		s := Open(sim.New(), 0, nil)
		check.OK(t, s.Meet(block).Take(b.finish(head{to: 1, ticks: 1})))
		s.rollUp(day, func() []Key { return nil })
		check.Equal(t, len(s.files[lastTier]), 1)
	})
}
