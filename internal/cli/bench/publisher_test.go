package bench

import (
	"math"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// A dueRecorder is a connection that only notes when messages were due.
type dueRecorder struct {
	connection
	dueTimes []time.Duration
}

func (n *dueRecorder) publish(_ int, s stamp) error {
	n.dueTimes = append(n.dueTimes, s.due)
	return nil
}

func TestALatePublisherStampsWhenMessagesWereDue(t *testing.T) {
	const start = time.Minute
	late := &trial{began: time.Now().Add(-2 * start)}
	n := new(dueRecorder)
	p := &publisher{flow: late.newFlow(Shape{Publishers: 2, Queues: 1, Rate: 4}), connection: n, id: 1, routes: 1}
	check.OK(t, p.pace(start, limits{until: time.Hour, count: 3, ahead: math.MaxInt64}))
	check.Equal(t, n.dueTimes, []time.Duration{start + 125*time.Millisecond, start + 375*time.Millisecond, start + 625*time.Millisecond})

	p.delivery.record(start+time.Second, stamp{due: n.dueTimes[0]}, stamp{})
	p.reportLatency()
	check.Equal(t, late.figures[0].name, "delivery p50")
	check.Equal(t, math.Round(late.figures[0].value/5000), 875_000/5000)
}

func TestConfirmsCountOnceInAnyOrder(t *testing.T) {
	var told []time.Duration
	p := newConfirmWindow(publishOptions{window: 8, confirmed: func(due time.Duration) { told = append(told, due) }})
	for tag := range 8 {
		p.dueTimes[tag].Store(int64(tag))
	}
	for _, step := range []struct {
		tag      uint64
		multiple bool
		through  uint64
	}{{2, false, 0}, {5, false, 0}, {1, false, 2}, {7, false, 2}, {6, true, 7}} {
		check.OK(t, p.confirm(step.tag, step.multiple))
		check.Equal(t, p.confirmedThrough.Load(), step.through)
	}
	check.Equal(t, told, []time.Duration{2, 5, 1, 7, 3, 4, 6})
	check.Mentions(t, p.confirm(100, true), "was not sent")
}
