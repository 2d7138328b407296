package store

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func (r *rig) failing(kind sim.Kind, prefix string, err error) {
	r.disk.Intercept(func(op sim.Op) error {
		if op.Kind == kind && strings.HasPrefix(op.Name, prefix) {
			return err
		}
		return nil
	})
}

func (r *rig) backlog(count, size int, queues ...uint64) {
	r.t.Helper()
	for n := range count {
		r.publish(text(n, size), Durable, queues...)
	}
	r.commit()
	r.rest()
}

func TestFailedSyncStopsCommitsUntilARestart(t *testing.T) {
	for _, name := range []string{"journal/1", format.HeadName, format.SegmentDir, format.ManifestName} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, small, func(t *testing.T, r *rig) {
				r.backlog(5, 100, 1)
				r.failing(sim.Sync, name, syscall.EIO)
				confirmed := 5
				for ; r.Wait(r.append(text(confirmed, 5000), Durable, 1).Position, nil) == nil && r.Err() == nil; confirmed++ {
					r.rest()
					atMost(t, "commits on a failing disk", confirmed, 100)
				}
				r.disk.Intercept(nil)
				r.rest()
				check.Equal(t, r.append(text(0, 0), Durable, 1).Refusal, r.Err())
				check.Equal(t, r.append(text(0, 0), transient, 1).Accepted, true)
				r.mustPop(1, Durable, 1)
				check.Equal(t, r.Wait(r.Appended(), nil), r.Err()) // or a purge would be answered
				r.rest()

				// The process restarts with the lost pages still in the cache, and only then the power fails.
				r.restartOn(r.disk.Kill())
				r.publish(text(1000, 10), Durable, 1)
				r.commit()
				r.restartOn(r.disk.PowerCut(0))
				got := r.drain(1)
				check.Equal(t, got[:confirmed], upTo(confirmed))
				check.Equal(t, got[len(got)-1], 1000)
			})
		})
	}
}

func TestPagesThatAFailedSyncDroppedAreWrittenAgain(t *testing.T) {
	simulate(t, 1, small, func(t *testing.T, r *rig) {
		r.backlog(1, 10, 1)
		r.failing(sim.Sync, format.JournalDir, syscall.EIO)
		check.Equal(t, r.Wait(r.append(text(1, 10), Durable, 1).Position, nil) != nil, true)
		disk := r.disk.Kill()
		disk.Intercept(func(op sim.Op) error { // so that the journal cannot retire
			if op.Kind == sim.Create && strings.HasPrefix(op.Name, format.SegmentDir) {
				return syscall.EMFILE
			}
			return nil
		})
		r.restartOn(disk)
		r.publish(text(2, 10), Durable, 1)
		r.commit()
		r.restartOn(r.disk.PowerCut(0))
		check.Equal(t, r.drain(1), upTo(3))
	})
}

func TestWriteErrorsOutsideTheJournalClearByThemselves(t *testing.T) {
	for _, name := range []string{format.SegmentDir, format.ManifestName} {
		simulate(t, 1, small, func(t *testing.T, r *rig) {
			r.failing(sim.Write, name, syscall.EIO)
			r.backlog(120, 1000, 1)
			check.Equal(t, r.Trouble() != nil, true)
			r.disk.Intercept(nil)
			r.rest()
			check.OK(t, r.Trouble())
			r.restartOn(r.disk.PowerCut(0))
			check.Equal(t, r.drain(1), upTo(120))
		})
	}
}

var roomy = Options{JournalFileSize: 512 << 10}

func TestFullDiskDrainsAndResumes(t *testing.T) {
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart=", restart), func(t *testing.T) {
			simulate(t, 1, roomy, func(t *testing.T, r *rig) {
				count := 4000
				r.backlog(count, 1000, 1)
				r.disk.SetFree(0)
				for ; r.Trouble() == nil; count++ {
					r.publish(text(count, 1000), Durable, 1)
					r.StartCommit()
					if count%50 == 0 {
						r.rest()
					}
				}
				r.commit()
				r.rest()
				if restart {
					r.disk.SetFree(0)
					r.restartOn(r.disk.PowerCut(0))
					r.rest()
				}
				check.Equal(t, r.Trouble() != nil, true)
				var got []int
				for len(got) < count {
					got = append(got, numbersOf(t, r.mustPop(1, Durable, 500))...)
					r.rest()
				}
				check.Equal(t, got, upTo(count))
				check.OK(t, r.Trouble())
				check.Equal(t, []int{r.sizeOf(format.SegmentDir), r.sizeOf(reserveName)}, []int{0, 512 << 10})
				r.backlog(10, 1000, 1)
			})
		})
	}
}

func TestNoRoomForTheHeadClearsByItself(t *testing.T) {
	for _, kind := range []sim.Kind{sim.Write, sim.Sync} {
		t.Run(string(kind), func(t *testing.T) {
			simulate(t, 1, Options{JournalFileSize: 512 << 10, RoundInterval: time.Millisecond}, func(t *testing.T, r *rig) {
				r.backlog(1, 10, 1)
				r.failing(kind, format.HeadName, syscall.ENOSPC)
				r.publish(text(1, 10), Durable, 1)
				r.commit()
				r.rest()
				r.disk.Intercept(nil)
				r.rest()
				check.OK(t, errors.Join(r.Trouble(), r.Err()))
				check.Equal(t, r.sizeOf(reserveName), 512<<10)
				r.publish(text(2, 10), Durable, 1)
				r.commit()
				r.restartOn(r.disk.PowerCut(0))
				check.Equal(t, r.drain(1), upTo(3))
			})
		})
	}
}

func TestReserveOutlastsWhatFillsTheDisk(t *testing.T) {
	simulate(t, 1, roomy, func(t *testing.T, r *rig) {
		r.backlog(4000, 1000, 1)
		for range 40 {
			r.disk.SetFree(0) // another program takes all that is freed
			r.mustPop(1, Durable, 100)
			r.rest()
		}
		check.Equal(t, r.sizeOf(format.SegmentDir), 0)
	})
}

func TestFullDiskRewritesSharedSegments(t *testing.T) {
	simulate(t, 2, roomy, func(t *testing.T, r *rig) {
		for n := range 400 {
			r.publish(text(n, 10_000), Durable, 1)
			r.publish(text(n, 500), Durable, 2)
		}
		r.stop()
		r.restartOn(r.disk.Kill())
		r.rest()
		r.disk.SetFree(0)
		r.drain(1)
		r.rest()
		check.OK(t, r.Trouble())
		atMost(t, "the segments' size", r.sizeOf(format.SegmentDir), 400*600)
		check.Equal(t, r.drain(2), upTo(400))
	})
}

func TestSegmentsAreRemovedThoughTheManifestCannotBeCompacted(t *testing.T) {
	simulate(t, 1, Options{JournalFileSize: 4 << 10}, func(t *testing.T, r *rig) {
		r.backlog(100, 1000, 1)
		r.failing(sim.Create, format.ManifestName, syscall.ENOSPC)
		troubled := false
		r.OnTrouble(func() { troubled = true })
		r.drain(1)
		r.rest()
		check.Equal(t, []any{r.sizeOf(format.SegmentDir), troubled}, []any{0, false})
	})
}

func TestManifestThatIsDamagedInUseStopsCommits(t *testing.T) {
	simulate(t, 1, Options{JournalFileSize: 4 << 10}, func(t *testing.T, r *rig) {
		r.backlog(100, 1000, 1)
		f, err := r.disk.Open(format.ManifestName)
		check.OK(t, err)
		check.OK(t, check.Err(f.WriteAt([]byte("damage"), format.HeaderSize)))
		r.drain(1)
		r.rest()
		check.Equal(t, errors.Is(r.Err(), format.ErrChecksum), true)
	})
}

func TestManifestThatCannotBeOpenedAgainStopsCommits(t *testing.T) {
	simulate(t, 1, Options{JournalFileSize: 4 << 10}, func(t *testing.T, r *rig) {
		r.backlog(100, 1000, 1)
		r.failing(sim.Write, format.ManifestName+".new", syscall.ENOSPC) // a compaction that fails has closed the file
		r.drain(1)
		r.rest()
		f, err := r.disk.Open(format.ManifestName)
		check.OK(t, err)
		check.OK(t, check.Err(f.WriteAt([]byte("damage"), format.HeaderSize-8)))
		r.append(text(0, 5000), Durable, 1)
		r.StartCommit()
		r.rest()
		check.Equal(t, format.IsDamage(r.Err()), true)
	})
}

func TestAStateThatAFailedStoreRefusesFailsTheNextSync(t *testing.T) {
	simulate(t, 1, small, func(t *testing.T, r *rig) {
		r.backlog(1, 10, 1)
		r.Fail(syscall.EIO)
		l := r.logs[1]
		l.Lock()
		_, refusal := l.AppendState(NewState{Lane: State | Durable, Message: StateMessage([]byte("offset"), 0)})
		l.Unlock()
		check.Equal(t, []bool{errors.Is(refusal, syscall.EIO), errors.Is(r.Sync(), syscall.EIO)}, []bool{true, true})
	})
}

func TestSyncDoesNotWaitOutAFullDisk(t *testing.T) {
	simulate(t, 1, small, func(t *testing.T, r *rig) {
		r.disk.SetFree(0)
		e := r.append(text(0, 1000), Durable, 1)
		check.Equal(t, vfs.IsFull(r.Sync()), true)
		r.disk.SetFree(1 << 20)
		check.OK(t, r.Wait(e.Position, nil))
	})
}

func TestRewritingOutlastsAFailedRead(t *testing.T) {
	simulate(t, 1, small, func(t *testing.T, r *rig) {
		r.backlog(300, 1000, 1)
		r.hold()
		r.stop()
		r.restartOn(r.disk.Kill())
		r.hold()
		r.logs[1].Lock()
		r.logs[1].lanes[0].Purge()
		r.logs[1].Unlock()
		r.commit()
		disk := r.disk.Kill()
		r.restartOn(disk) // so that the page is not in memory
		r.failing(sim.Open, format.SegmentDir, syscall.EMFILE)
		r.rest()
		r.disk.Intercept(nil)
		r.rest()
		atMost(t, "the segments' size", r.sizeOf(format.SegmentDir), 2000)
	})
}

func TestOtherProgramsFilesAreLeftAlone(t *testing.T) {
	simulate(t, 1, small, func(t *testing.T, r *rig) {
		r.backlog(3, 10, 1)
		r.stop()
		for _, name := range []string{"journal/.DS_Store", "segments/.DS_Store", "manifest.new", "journal/7.new", "segments/000000000099"} {
			check.OK(t, vfs.Install(r.disk, name, []byte("x")))
		}
		r.restartOn(r.disk)
		check.Equal(t, r.sizeOf("journal/.")+r.sizeOf("segments/."), 2)
		check.Equal(t, r.sizeOf("manifest.new")+r.sizeOf("journal/7")+r.sizeOf("segments/000000000099"), 0)
		check.Equal(t, r.drain(1), upTo(3))
	})
}
