package queue

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/store"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func (r *rig) gauges() Gauges { return r.Gauges(r.scheduler.clock) }

func (r *rig) publishStamped(timestamp uint64, priority uint8) {
	p := message.Properties{Flags: message.HasTimestamp, Timestamp: timestamp}
	m := message.New(&message.Envelope{Properties: p.Append(nil), Priority: priority}, 1).AppendBody([]byte("m"), 0)
	m.Stamp(now())
	do(func(fx *Effects) { r.Publish([]*store.Entry{{Message: m}}, ByOverflow, fx) })
}

func TestGaugesFollowMessagesUntilTheyAreAcked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(rules *spec.Rules) { rules.Durable = true })
		empty := r.gauges()
		r.publish("a bb", persistent)
		time.Sleep(3 * time.Second)
		r.publish("cccc", plain)
		refs := r.pulls("a bb cccc")
		r.publish("dddddddd", plain)
		lastUse := time.Now()
		check.Equal(t, r.gauges().IdleSince.IsZero(), true)

		time.Sleep(time.Minute)
		g := r.gauges()
		check.Equal(t, []store.Amount{g.All, g.Unacked, g.Persistent, g.InMemory, g.PagedOut},
			[]store.Amount{{Messages: 4, Bytes: 15}, {Messages: 3, Bytes: 7}, {Messages: 2, Bytes: 3}, {Messages: 4, Bytes: 15}, {}})
		check.Equal(t, []int{g.ReadyInMemory, g.UnackedInMemory}, []int{1, 3})
		check.Equal(t, g.OldestAge, 63*time.Second)
		check.Equal(t, g.IdleSince.Equal(lastUse), true)
		check.Equal(t, g.Memory > empty.Memory+15, true)
		check.Equal(t, g.HasHeadTimestamp, false)

		do(func(fx *Effects) { r.Ack(refs[:2], fx) })
		check.Equal(t, r.gauges().OldestAge, time.Minute)
		do(func(fx *Effects) { r.Ack(refs[2:], fx); r.Purge(fx) })
		g = r.gauges()
		check.Equal(t, g, Gauges{Memory: g.Memory})
	})
}

func TestTheHeadTimestampIsThatOfTheHighestPriority(t *testing.T) {
	r := newRig(t, func(rules *spec.Rules) { rules.MaxPriority = 2 })
	r.publishStamped(1000, 1)
	check.Equal(t, r.gauges().HeadTimestamp, 1000)
	r.publishStamped(2000, 2)
	r.publishStamped(3000, 2)
	check.Equal(t, r.gauges().HeadTimestamp, 2000)
	refs := r.pulls("m m m")
	for i, want := range []int64{2000, 3000, 1000} {
		check.Equal(t, r.gauges().HeadTimestamp, want)
		do(func(fx *Effects) { r.Ack(refs[i:i+1], fx) })
	}
	check.Equal(t, r.gauges().HasHeadTimestamp, false)
}

func TestUtilisationFallsWhileMessagesWaitForAConsumer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		after := func(d time.Duration, want float64) {
			t.Helper()
			time.Sleep(d)
			check.Equal(t, r.gauges().Utilisation, want)
		}
		after(time.Minute, 0)
		s := r.consume(Consumer{}, 1)
		r.publish("a", plain)
		after(time.Minute, 1) // the consumer is full, but nothing waits
		r.publish("b", plain)
		after(2*time.Second, 0.5)
		after(time.Minute, 0)
		s.credit = 5
		do(func(fx *Effects) { r.Resume(&s.Consumer, fx) })
		after(4*time.Second, 0.75)
		after(time.Minute, 1)
		r.cancel(s)
		after(0, 0)
	})
}
