package store

import (
	"testing"
	"testing/synctest"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestWhatIsAppendedTogetherSurvivesTogether(t *testing.T) {
	const stateLane, rounds = State | Durable, 6
	simulate(t, 3, Options{JournalFileSize: 4 << 10}, func(t *testing.T, r *rig) {
		opened := r.disk.Now()
		for n := range rounds {
			r.Together(func() {
				r.append(text(n, 10), stateLane, 1)
				for _, queue := range []uint64{2, 3} {
					r.append(text(n, 1500), Durable, queue) // some of which would begin a generation
					r.StartCommit()
				}
			})
			synctest.Wait()
		}
		history, whole := r.disk, map[int]bool{}
		for cut := range history.Cuts() {
			for seed := uint64(0); seed < 3 && cut.After >= opened; seed++ {
				r.restartOn(cut.PowerCut(seed))
				states := 0
				r.logs[1].Lock()
				err := r.logs[1].EachState(stateLane, func(Item) { states++ })
				r.logs[1].Unlock()
				check.OK(t, err)
				for _, l := range []*QueueLog{r.logs[2], r.logs[3]} {
					l.Lock()
					length := l.Len()
					l.Unlock()
					check.Equal(t, length, states)
				}
				whole[states] = true
			}
		}
		check.Equal(t, len(whole), rounds+1)
	})
}
