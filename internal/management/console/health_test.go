package console

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/coretest"
)

func TestHealthOfFlow(t *testing.T) {
	check.Equal(t, healthOfFlow(500, 0, 1, flow{In: 1000, Out: 980, Gone: 980}), health{})
	check.Equal(t, healthOfFlow(5000, 200, 1, flow{In: 1000, Out: 500, Gone: 500}), health{Growing: true})
	check.Equal(t, healthOfFlow(5000, 0, 0, flow{In: 10}), health{Growing: true, Unattended: true})
	check.Equal(t, healthOfFlow(7000, 0, 1, flow{In: 160, Out: 150, Gone: 150}), health{Behind: true})
	check.Equal(t, healthOfFlow(7000, 0, 1, flow{}), health{Behind: true})
	check.Equal(t, healthOfFlow(0, 3000, 1, flow{In: 100, Out: 100, Gone: 10}), health{Piling: true})
	check.Equal(t, healthOfFlow(0, 3000, 1, flow{Gone: 10}), health{Behind: true})
	check.Equal(t, healthOfFlow(0, 3000, 9, flow{In: 900, Out: 900, Gone: 900}), health{})
	check.Equal(t, healthOfFlow(5, 0, 0, flow{Out: 1, Gone: 1}), health{}) // someone pulls
	check.Equal(t, healthOfFlow(0, 0, 0, flow{}), health{})
}

// A ward is a broker whose queue "q" is looked at only when a test asks.
type ward struct {
	*coretest.Client
	t       *testing.T
	console *console
}

func inWard(t *testing.T, arguments string, test func(w ward)) {
	t.Run(arguments, func(t *testing.T) {
		coretest.Run(t, func(t *testing.T, b *coretest.Broker) {
			w := ward{b.Connect(), t, &console{broker: b.Broker, config: Config{SyncLatency: func() (_, _ time.Duration) { return 0, 0 }}}}
			w.HasQueue(spec.Queue{Name: "q", Arguments: coretest.Table(arguments)})
			time.Sleep(time.Millisecond) // so that nothing happens at the very time of a tick
			test(w)
		})
	})
}

func (w ward) send(n int) {
	for range n {
		check.OK(w.t, w.Publish(coretest.Message{Key: "q", Body: "m", Transient: true}))
	}
}

func (w ward) shows(want health) {
	w.t.Helper()
	time.Sleep(quickest) // for a new sample
	s := w.console.sample()
	check.Equal(w.t, s.healthOf(w.VHost.FindQueue("q")), want)
	check.Equal(w.t, (&visit{console: w.console}).needsALook(w.VHost.FindQueue("q")), want != health{})
	check.Equal(w.t, s.vhosts["/"].concerns.seen > 0, want != health{})
}

func TestDropsShowForAWhile(t *testing.T) {
	inWard(t, `{"x-max-length":0}`, func(w ward) {
		w.send(1)
		time.Sleep(lately + time.Minute)
		w.shows(health{})
		w.send(1)
		time.Sleep(lately - time.Minute)
		w.shows(health{Dropping: true})
		time.Sleep(time.Minute + chartStep)
		w.shows(health{})
	})
}

func TestDeadLettersThatArriveAreNoDrops(t *testing.T) {
	inWard(t, `{"x-max-length":0,"x-dead-letter-exchange":"dead"}`, func(w ward) {
		w.shows(health{Misdirected: true})
		w.send(1)
		w.shows(health{Misdirected: true, Dropping: true})
		w.HasQueue(spec.Queue{Name: "grave"})
		w.HasExchange(coretest.Fanout("dead"), "grave")
		w.Consume(session.ConsumerSpec{Queue: "grave", AutoAck: true})
		time.Sleep(lately)
		w.send(1)
		w.shows(health{})
	})
}

func TestAFullQueueRefuses(t *testing.T) {
	for _, limit := range []string{"x-max-length", "x-max-length-bytes"} {
		inWard(t, fmt.Sprintf(`{%q:3,"x-overflow":"reject-publish"}`, limit), func(w ward) {
			w.Consume(session.ConsumerSpec{Queue: "q", Prefetch: new(1)})
			w.send(3)
			time.Sleep(2 * chartStep)
			w.shows(health{})
			w.send(1)
			time.Sleep(2 * chartStep)
			w.shows(health{Full: true})
		})
	}
}

func TestAMessageThatIsNeverAckedShows(t *testing.T) {
	for _, others := range []int{0, 1} {
		inWard(t, `{}`, func(w ward) {
			w.Consume(session.ConsumerSpec{Queue: "q"})
			w.send(1)
			for tag := range uint64(16) {
				if tag == 8 {
					w.shows(health{})
				}
				w.send(others)
				if others > 0 {
					check.OK(w.t, w.Settle(2+tag, session.Ack))
				}
				time.Sleep(chartStep)
			}
			w.shows(health{Stuck: true})
			check.OK(w.t, w.Settle(1, session.Ack))
			w.shows(health{})
		})
	}
}

func TestWorkingOffAnOldBacklogIsNotStuck(t *testing.T) {
	inWard(t, `{}`, func(w ward) {
		w.send(30)
		time.Sleep(time.Hour)
		w.Consume(session.ConsumerSpec{Queue: "q", Prefetch: new(1)})
		for tag := range uint64(29) {
			w.shows(health{})
			check.OK(w.t, w.Settle(1+tag, session.Ack))
			time.Sleep(chartStep)
		}
	})
}

func TestSlowGrowthShowsAtAnyPace(t *testing.T) {
	for _, step := range []time.Duration{chartStep, time.Minute, time.Hour} {
		for surplus, want := range map[int]health{0: {}, 3: {Creeping: true}} {
			inWard(t, `{"x-consumer-timeout":86400000}`, func(w ward) {
				const keptUp = 40
				w.Consume(session.ConsumerSpec{Queue: "q", Prefetch: new(1)})
				w.send(20)
				var tag uint64
				for range creepSteps + 2 {
					time.Sleep(step)
					w.send(keptUp + surplus)
					for range keptUp {
						tag++
						check.OK(w.t, w.Settle(tag, session.Ack))
					}
				}
				w.shows(want)
			})
		}
	}
}

func TestManySuspectsTakeTurns(t *testing.T) {
	inWard(t, `{}`, func(w ward) {
		const queues = 3 * maxExamined
		for i := range queues {
			name := fmt.Sprint(i)
			w.HasQueue(spec.Queue{Name: name})
			w.Consume(session.ConsumerSpec{Queue: name})
			check.OK(w.t, w.Publish(coretest.Message{Key: name, Transient: true}))
		}
		time.Sleep(2 * time.Minute)
		for range 5 {
			time.Sleep(quickest)
			check.Equal(w.t, w.console.sample().examined <= maxExamined, true)
		}
		check.Equal(w.t, w.console.sample().vhosts["/"].concerns.seen, queues)
	})
}

func TestEachRangeShowsWhatHappenedWithinIt(t *testing.T) {
	inWard(t, `{}`, func(w ward) {
		for _, sinceLast := range []time.Duration{3 * 24 * time.Hour, 5 * time.Hour, 30 * time.Minute, time.Minute} {
			w.send(10)
			time.Sleep(sinceLast)
		}
		for i, r := range chartRanges {
			points := w.console.past(r, point{at: time.Now()}, w.VHost.FindQueue("q").History())
			var sent float64
			for j := 1; j < len(points); j++ {
				sent += points[j].values[published] * points[j].at.Sub(points[j-1].at).Seconds()
			}
			check.Equal(w.t, fmt.Sprintf("%s: %.0f sent, from %.0f", r.key, sent, points[0].values[ready]), fmt.Sprintf("%s: %d sent, from %d", r.key, 10*(i+1), 10*(3-i)))
		}
	})
}

func TestTheOverviewIsNotHealthyWhileMessagesAreLost(t *testing.T) {
	coretest.Run(t, func(t *testing.T, b *coretest.Broker) {
		r, c := rigOf(t, b.Broker), b.Connect()
		r.addUser("ann", "monitoring")
		check.OK(t, r.Admin.ClearPermission("ann", "/"))
		badge := func(user string) string {
			time.Sleep(chartStep)
			return regexp.MustCompile(`class="badge large[^>]*>([^<]*)`).FindStringSubmatch(r.signedIn(user).get("").Body.String())[1]
		}
		check.OK(t, c.Publish(coretest.Message{Exchange: "amq.direct"}))
		check.Equal(t, badge("guest"), "Dropping messages")
		check.Equal(t, badge("guest"), "Healthy")
		c.HasExchange(spec.Exchange{Name: "in", Type: "direct", Arguments: coretest.Table(`{"alternate-exchange":"rest"}`)})
		check.Equal(t, badge("guest"), "1 exchange to look at")
		check.Equal(t, badge("ann"), "1 warning elsewhere")
	})
}

func TestAStreamIsNoBacklog(t *testing.T) {
	coretest.Run(t, func(t *testing.T, b *coretest.Broker) {
		b.Connect().HasQueue(spec.Queue{Name: "s", Durable: true, Arguments: coretest.Table(`{"x-queue-type":"stream","x-stream-filter-size-bytes":32}`)}, "a", "b")
		v := rigOf(t, b.Broker).signedIn("guest")
		check.Equal(t, strings.Contains(v.get("").Body.String(), ">Healthy<"), true)
		page := v.get("queue", "vhost", "/", "name", "s").Body.String()
		for text, want := range map[string]bool{"queue/delete": true, "queue/purge": false, "queue/move": false, "Nothing reads": false} {
			check.Equal(t, fmt.Sprint(text, strings.Contains(page, text)), fmt.Sprint(text, want))
		}
	})
}
