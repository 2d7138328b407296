package guard_test

import (
	"errors"
	"io"
	"net/http"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const bodySize = 64 << 10

var bulky = amqp.Publishing{Body: make([]byte, bodySize), DeliveryMode: amqp.Persistent}

// inBackground runs work, and returns what waits for it to succeed.
func inBackground(t *testing.T, work func() error) (wait func()) {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return func() { t.Helper(); check.OK(t, check.Receive(t, done)) }
}

func repeat(n int, step func() error) (err error) {
	for ; n > 0 && err == nil; n-- {
		err = step()
	}
	return err
}

func (s *site) depth(queue string) func() int { return func() int { return s.admin.Depth(queue) } }

func TestPublisherIsSlowedToTheDisk(t *testing.T) {
	const count = 192 // 12 MiB
	for name, publishAll := range map[string]func(*site) func() error{
		"AMQP": func(s *site) func() error {
			c := s.dial(guest)
			return func() error {
				return errors.Join(repeat(count, func() error { return publish("", "q", bulky)(c.Channel) }), amqptest.RoundTrip(c.Channel))
			}
		},
		"native": func(s *site) func() error {
			p, m := s.native(guest).Producer(client.ProducerOptions{}), client.Message{RoutingKey: "q", Body: bulky.Body, Persistent: true}
			return func() error {
				return errors.Join(repeat(count, func() error { return p.Publish(s.t.Context(), m) }), p.Flush(s.t.Context()))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, spec.Limits{})
			s.admin.Queue("q", nil)
			work := publishAll(s)
			open := s.disk.syncs.shut(t)
			wait := inBackground(t, work)
			check.Eventually(t, "the journal is ahead of the disk", func() bool { return s.admin.Depth("q")*bodySize > 256<<10 })
			if taken := settled(s.depth("q")) * bodySize; taken > 1<<20 {
				t.Errorf("the broker took %d bytes that it could not sync", taken)
			}
			open()
			wait()
			check.Equal(t, s.admin.Depth("q"), count)
		})
	}
}

func TestConfirmsDoNotPileUpBehindTheDisk(t *testing.T) {
	const count = 90_000
	s := start(t, spec.Limits{})
	s.admin.Queue("q", nil)
	c := s.dial(guest)
	open := s.disk.syncs.shut(t)
	wait := inBackground(t, func() error {
		return errors.Join(publish("", "q", amqptest.Text("first"))(c.Channel),
			repeat(count, func() error { return publish("", "q", amqp.Publishing{})(c.Channel) }), amqptest.RoundTrip(c.Channel))
	})
	check.Eventually(t, "the bound is reached", func() bool { return s.admin.Depth("q") > 64<<10 })
	if taken := settled(s.depth("q")); taken > 80_000 {
		t.Errorf("%d confirms wait", taken)
	}
	open()
	wait()
	check.Equal(t, s.admin.Depth("q"), count+1)
}

func (s *site) get(path string) (status int, body string) {
	s.t.Helper()
	response, err := http.Get("http://" + s.HTTP.String() + path)
	check.OK(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	check.OK(s.t, err)
	return response.StatusCode, string(text)
}

// readiness returns what /readyz says, followed by the alarm if there is one.
func (s *site) readiness() string {
	_, body := s.get("/readyz")
	return body + s.Broker.Admin.Unready()
}

// blocksAndClears follows an alarm from its raising to its end, over both protocols.
func (s *site) blocksAndClears(reason, detail string, raise, relieve func()) {
	t, ctx := s.t, s.t.Context()
	s.admin.Queue("q", nil)
	s.admin.Fill("q", "a b")
	publisher, n := s.dial(guest), s.native(guest)
	notices := publisher.Conn.NotifyBlocked(make(chan amqp.Blocking, 2))
	raise()
	check.Eventually(t, "the alarm is raised", func() bool { return s.readiness() == "ok\n"+reason })
	ready, _ := s.get("/readyz")
	alive, _ := s.get("/healthz")
	check.Equal(t, []int{ready, alive}, []int{http.StatusOK, http.StatusOK})
	s.log.Await(t, detail)

	confirm, err := publisher.PublishWithDeferredConfirm("", "q", false, false, amqptest.Text("c"))
	check.OK(t, err)
	check.Equal(t, check.Receive(t, notices), amqp.Blocking{Active: true, Reason: reason})
	_, err = n.Publish(ctx, client.Message{RoutingKey: "q"})
	check.Equal(t, errors.Is(err, client.ErrBlocked), true)
	check.Equal(t, check.Receive(t, n.events).Kind, client.Blocked)

	d, _, err := n.Pull(ctx, "q", client.PullOptions{}) // on the blocked connection itself
	check.OK(t, errors.Join(err, n.Ack(ctx, d.Tag)))
	deliveries := amqptest.Consume(t, s.admin.Open(), "q", "", nil)
	check.OK(t, amqptest.Gets(t, deliveries, "b")[0].Ack(false))
	check.Equal(t, confirm.Acked(), false)

	relieve()
	check.Equal(t, check.Receive(t, notices).Active, false)
	check.Equal(t, check.Receive(t, n.events).Kind, client.Unblocked)
	check.OK(t, check.Err(n.Publish(ctx, client.Message{RoutingKey: "q", Body: []byte("c")})))
	amqptest.Gets(t, deliveries, "c c")
	check.Equal(t, s.readiness(), "ok\n")
	s.log.Await(t, "publishing is no longer blocked")
}

func TestDiskAlarm(t *testing.T) {
	s := start(t, spec.Limits{})
	s.blocksAndClears("low on disk", "1 MiB free, and the limit is 64 MiB", func() { s.disk.full.Store(true) }, func() { s.disk.full.Store(false) })
}

const memoryLimit = 128 << 20

// A ballast is live memory.
type ballast struct{ atomic.Pointer[[]byte] }

func (b *ballast) load() {
	b.Store(new(make([]byte, memoryLimit/4*3)))
	runtime.GC()
}

// drop leaves it to the broker to find out.
func (b *ballast) drop() { b.Store(nil) }

func TestMemoryAlarm(t *testing.T) {
	var b ballast
	runtime.GC()
	startAlone(t, spec.Limits{Memory: memoryLimit}).blocksAndClears("low on memory", "of the limit of 128 MiB", b.load, b.drop)
}

func TestNothingNewIsDeclaredWithoutMemory(t *testing.T) {
	var b ballast
	runtime.GC()
	s := startAlone(t, spec.Limits{Memory: memoryLimit})
	s.admin.Bound("q", "amq.direct", "k")
	declare := func(ch *amqp.Channel) error { return check.Err(ch.QueueDeclare("new", false, true, false, false, nil)) }
	b.load()
	const refused = "406 PRECONDITION_FAILED - no new "
	s.admin.Answers(refused+"queue", declare)
	s.admin.Answers(refused+"exchange", func(ch *amqp.Channel) error {
		return ch.ExchangeDeclare("new", "direct", false, false, false, false, nil)
	})
	s.admin.Answers(refused+"binding", func(ch *amqp.Channel) error { return ch.QueueBind("q", "new", "amq.direct", false, nil) })
	s.admin.Bound("q", "amq.direct", "k") // so a consumer can still start
	b.drop()
	check.Eventually(t, "declaring works again", func() bool { return s.admin.Try(declare) == "ok" })
}

func TestConsumerThatNeverReadsLeavesMessagesInTheQueue(t *testing.T) {
	const count = 256 // 16 MiB
	for name, consume := range map[string]func(*site) *valve{
		"AMQP": func(s *site) *valve {
			address, v := s.relay(s.AMQP)
			c := amqptest.Dial(s.t, "amqp://"+guest+"@"+address.String())
			check.OK(s.t, check.Err(c.Consume("q", "", true, false, false, false, nil)))
			return v
		},
		"native": func(s *site) *valve {
			address, v := s.relay(s.Native)
			n := s.nativeAt(guest, address)
			check.OK(s.t, check.Err(n.Consume(s.t.Context(), "q", client.ConsumeOptions{AutoAck: true, Buffer: count})))
			return v
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, spec.Limits{})
			s.admin.Queue("q", nil)
			open := consume(s).shut(t)
			for range count {
				s.admin.Send("", "q", amqp.Publishing{Body: bulky.Body})
			}
			if left := s.admin.Depth("q"); left < count/2 { // the kernel's buffers take a few MiB
				t.Errorf("only %d of %d messages are still in the queue", left, count)
			}
			open()
			check.Eventually(t, "delivery resumes", func() bool { return s.admin.Depth("q") == 0 })
		})
	}
}

func TestPublisherThatNeverReadsItsReturnsIsNotRead(t *testing.T) {
	const count = 256
	s := start(t, spec.Limits{})
	s.admin.Queue("marks", nil)
	address, v := s.relay(s.AMQP)
	ch := amqptest.Dial(t, "amqp://"+guest+"@"+address.String()).Open()
	open := v.shut(t)
	wait := inBackground(t, func() error {
		return errors.Join(repeat(count, func() error {
			return errors.Join(ch.Publish("", "nowhere", true, false, bulky), publish("", "marks", amqp.Publishing{})(ch))
		}), amqptest.RoundTrip(ch))
	})
	check.Eventually(t, "returns wait", func() bool { return s.admin.Depth("marks")*bodySize > 1<<20 })
	if read := settled(s.depth("marks")); read > count/2 {
		t.Errorf("the broker holds up to %d returned messages", read)
	}
	open()
	wait()
	check.Equal(t, s.admin.Depth("marks"), count)
}

func (d *disk) SyncDir(dir string) error {
	if d.starved.Add(-1) >= 0 {
		return syscall.EMFILE
	}
	return d.FS.SyncDir(dir)
}

func TestLackOfDescriptorsIsNoDiskFailure(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process has no limit of open files there")
	}
	s := start(t, spec.Limits{})
	s.admin.Queue("q", nil)
	s.disk.starved.Store(2)
	for s.disk.starved.Load() >= 0 {
		s.admin.Send("", "q", bulky)
	}
	s.admin.Send("", "q", bulky)
	check.Equal(t, s.readiness(), "ok\n")
}
