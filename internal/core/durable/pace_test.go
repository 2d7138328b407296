package durable_test

import (
	"testing"
	"testing/synctest"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/storage/store"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/coretest"
)

func TestAnyoneInLineForTheDiskMayGiveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := coretest.OpenStorage(t, coretest.NewDisk(t))
		synced := make(chan struct{})
		s.Disk.Intercept(func(op sim.Op) error {
			if op.Kind == sim.Sync {
				<-synced
			}
			return nil
		})
		log := s.NewLog(1)
		log.Lock()
		log.Append(store.Durable, []*store.Entry{{Message: message.New(&message.Envelope{}, 0).AppendBody(make([]byte, 1<<20), 0)}})
		log.Unlock()

		cancels, left := [3]chan struct{}{}, make(chan int, 3)
		for i := range cancels {
			cancels[i] = make(chan struct{})
			go func() {
				s.KeepPace(cancels[i], nil)
				left <- i
			}()
			synctest.Wait()
		}
		for _, i := range []int{1, 0} {
			close(cancels[i])
			check.Equal(t, <-left, i)
		}
		synctest.Wait()
		check.Equal(t, len(left), 0)
		close(synced)
		check.Equal(t, <-left, 2)
	})
}
