package store

import (
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestJournalDropsItsBuffersOnlyAfterAPeriodWithNoAppend(t *testing.T) {
	j := newJournal(new(Store))
	defer j.idleTimer.Stop()
	j.keepBuffer(make([]byte, 1))
	for range 3 { // each batch was written before the timer fired
		j.appended++
		j.takePending(nil, true)
		check.Equal(t, len(j.freeBuffers), 1)
		check.Equal(t, j.idleArmed, true)
	}
	j.takePending(nil, true)
	check.Equal(t, len(j.freeBuffers), 0)
	check.Equal(t, j.idleArmed, false)
}
