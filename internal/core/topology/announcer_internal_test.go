package topology

import (
	"testing"

	"github.com/leveret-mq/leveret/internal/core/alarm"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/shutdown"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestAnnouncementsThatCannotBeRoutedAreBoundedButForAlarms(t *testing.T) {
	const room = 32 << 10
	env := &Env{Limits: spec.Limits{Memory: 32 * room}.WithDefaults(), Gate: shutdown.NewGate()}
	env.Gate.Stop() // so that nothing routes them, as behind a disk that is stuck
	env.announcer.wanted.Store(true)
	for range 100 {
		env.Announce("queue.created", func() events.Headers { return make(events.Headers, 0, 1<<10) })
	}
	env.announceAlarm("", alarm.LowOnDisk)
	waiting := env.announcer.waiting
	check.Equal(t, []any{len(waiting), waiting[32].key, env.announcer.dropped}, []any{33, "alarm.set", 68})
}
