//go:build e2e

package crash_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

var (
	soaks    = flag.Uint64("soaks", 2, "how many seeds of the soak are run")
	soakDisk = flag.Int64("soak-disk", 16, "the size of its disk, in MiB")
)

// A soak mixes every kind of load on a small disk, and then only consumes.
//
// A queue's name says what becomes of its messages. Those of "brief" expire and those of
// "picky" are rejected, each to a queue of its own. Those of "retry" fail before they are acked.
type soak struct {
	*smallDisk
	random   *rand.Rand
	consumer *client
	tx       *client
	idle     map[string]bool // the queues whose consumers do not settle for now
	held     []pushed
	made     int
	failures int // of each message of "retry"

	mu      sync.Mutex
	run     int // counts the starts, so that a confirm from a broker whose power was cut is ignored
	streams map[string]*stream
}

// A stream is what has been sent to come out of one queue.
type stream struct {
	owed      map[int]bool // confirmed and not acked yet; true if persistent
	acked     map[int]bool
	failures  map[int]int
	latest    int // the highest number that has been delivered
	seen      map[int]bool
	mayRepeat int // a power cut may have undone the acks up to this number
}

var soakQueues = []string{"plain0", "plain1", "purged", "brief0", "brief1", "picky", "retry0", "retry1", "later"}

// outlet returns the queue where the messages that are sent to a queue come out.
func outlet(queue string) string {
	if strings.HasPrefix(queue, "brief") || queue == "picky" {
		return "dead-" + queue
	}
	return queue
}

func TestSoakDrainsByItself(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*soaks; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			onSmallDisk(t, *soakDisk<<20, func(_ *testing.T, disk *smallDisk) {
				s := &soak{smallDisk: disk, random: rand.New(rand.NewPCG(seed, 2)), idle: map[string]bool{}, streams: map[string]*stream{}}
				if seed%2 == 0 {
					s.latency = latency(seed)
				}
				s.failures = 1 + s.random.IntN(2)
				s.declareAll()
				s.connectAll()
				for range 300 {
					s.step()
				}
				s.finish()
			})
		})
	}
}

func (s *soak) declareAll() {
	for _, name := range soakQueues {
		var arguments field.Table
		if out := outlet(name); out != name {
			check.OK(s.t, s.declare(spec.Queue{Name: out}))
			arguments = deadLetters.With("x-dead-letter-routing-key", field.String(out))
		}
		switch {
		case strings.HasPrefix(name, "brief"):
			arguments = arguments.Append("x-message-ttl", field.Int(1+s.random.Int64N(8000)))
		case strings.HasPrefix(name, "retry"):
			arguments = arguments.Append("x-retry-delay", field.Int(1+s.random.Int64N(8000)))
		}
		check.OK(s.t, s.declare(spec.Queue{Name: name, Arguments: arguments}))
		s.streams[outlet(name)] = &stream{owed: map[int]bool{}, acked: map[int]bool{}, failures: map[int]int{}, seen: map[int]bool{}}
		s.idle[outlet(name)] = s.random.IntN(3) > 0
		if name != "later" {
			check.OK(s.t, s.bind(spec.Binding{Source: "amq.fanout", Destination: name}))
		}
	}
	s.declareDelays("delays")
	check.OK(s.t, s.bind(spec.Binding{Source: "delays", Destination: "later", Key: "later"}))
}

func (s *soak) connectAll() {
	var err error
	s.tx, err = connect(s.broker)
	check.OK(s.t, err)
	check.OK(s.t, s.tx.conn.Do(func() error {
		s.tx.channel.SelectTransactions()
		return nil
	}))
	s.consumer, err = connect(s.broker)
	check.OK(s.t, err)
	s.held = nil
	for _, queue := range append(slices.Sorted(maps.Keys(s.streams)), "picky") {
		check.OK(s.t, s.consumer.consume(queue, 1+s.random.IntN(200)))
	}
	consumer, tx := s.consumer, s.tx
	s.t.Cleanup(func() { _, _ = consumer.close(), tx.close() }) // if the test has failed
}

func (s *soak) step() {
	switch dice := s.random.IntN(100); {
	case dice < 70:
		s.burst(s.client)
	case dice < 80:
		s.burst(s.tx)
	case dice < 85:
		queue := outlet(soakQueues[s.random.IntN(len(soakQueues))])
		s.idle[queue] = !s.idle[queue]
	case dice < 87:
		s.purgeOne()
	case dice < 89:
		s.restartAll(dice == 87)
	default:
		time.Sleep(time.Duration(s.random.IntN(500)) * ms)
	}
	time.Sleep(20 * ms)
	s.settleAll()
}

// burst publishes to one queue or to all, unless publishing is blocked.
func (s *soak) burst(c *client) {
	key := soakQueues[s.random.IntN(len(soakQueues))]
	p, exchange, queues := persistentMode, "", []string{key}
	if s.random.IntN(6) == 0 {
		p = message.Properties{}
	}
	switch {
	case key == "later":
		p, exchange = withDelay(p, 3*time.Second), "delays"
	case s.random.IntN(3) == 0:
		exchange, queues = "amq.fanout", soakQueues[:len(soakQueues)-1]
	}
	if s.blocked() != "" {
		return
	}
	var receipts []func(error)
	for range 1 + s.random.IntN(30) {
		s.made++
		receipt := s.receipt(s.made, queues, p.DeliveryMode == message.PersistentMode)
		receipts = append(receipts, receipt)
		check.OK(s.t, c.publishWith(p, exchange, key, body(s.made, s.random.IntN(int(s.size>>10))), receipt))
	}
	if c == s.tx {
		check.OK(s.t, c.conn.Do(c.channel.Commit))
		for _, receipt := range receipts {
			receipt(nil)
		}
	}
	c.conn.Throttle()
}

func (s *soak) receipt(n int, queues []string, persistent bool) func(error) {
	run := s.run
	return func(err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, queue := range queues {
			if st := s.streams[outlet(queue)]; err == nil && run == s.run && !st.acked[n] {
				st.owed[n] = persistent
			}
		}
	}
}

func (s *soak) settleAll() {
	deliveries := slices.Concat(s.held, s.consumer.received())
	s.held = nil
	for _, d := range deliveries {
		if s.idle[d.queue] {
			s.held = append(s.held, d)
		} else {
			check.OK(s.t, s.consumer.settle(d.Tag, s.decide(d)))
		}
	}
}

func (s *soak) decide(d pushed) session.Outcome {
	if d.queue == "picky" {
		return session.Reject
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	n, st := intactNumber(s.t, d.Body()), s.streams[d.queue]
	switch {
	case !st.seen[n] && n < st.latest:
		s.t.Fatalf("%s: message %d comes after %d", d.queue, n, st.latest)
	case st.acked[n] && n > st.mayRepeat:
		s.t.Fatalf("%s: message %d comes again after its ack", d.queue, n)
	}
	st.seen[n], st.latest = true, max(st.latest, n)
	if strings.HasPrefix(d.queue, "retry") && st.failures[n] < s.failures {
		st.failures[n]++
		return session.Requeue
	}
	st.acked[n] = true
	delete(st.owed, n)
	return session.Ack
}

func (s *soak) purgeOne() {
	s.awaited.Wait()
	check.OK(s.t, s.purge("purged"))
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.streams["purged"].owed)
}

func (s *soak) restartAll(clean bool) {
	synctest.Wait()
	disk := s.disk
	s.mu.Lock()
	s.run++
	for _, st := range s.streams {
		maps.DeleteFunc(st.owed, func(_ int, persistent bool) bool { return !persistent })
		if !clean {
			st.mayRepeat = s.made
		}
	}
	s.mu.Unlock()
	if !clean {
		disk = disk.PowerCut(s.random.Uint64())
		s.disk.SetFree(s.size)
	}
	s.dropLatency()
	s.broker.Stop()
	check.OK(s.t, s.consumer.close())
	check.OK(s.t, s.tx.close())
	check.OK(s.t, s.end())
	s.start(s.t, disk)
	s.connectAll()
}

// finish consumes until nothing has come for longer than any delay.
func (s *soak) finish() {
	clear(s.idle)
	s.awaited.Wait()
	for quiet := 0; quiet < 300 && !s.t.Failed(); quiet++ {
		time.Sleep(100 * ms)
		s.held = append(s.held, s.consumer.received()...)
		if len(s.held) > 0 {
			quiet = 0
		}
		s.settleAll()
	}
	for queue, st := range s.streams {
		if len(st.owed) > 0 {
			s.t.Errorf("%s: %d confirmed messages never came, from %d on; %d KiB are in use",
				queue, len(st.owed), slices.Min(slices.Collect(maps.Keys(st.owed))), s.disk.Used()>>10)
		}
	}
	s.checkEmpty()
}
