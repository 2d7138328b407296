//go:build e2e

package crash_test

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/store"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// A smallDisk is a broker on a disk of 256 MiB with the default settings, all scaled down.
type smallDisk struct {
	*rig
	size         int64
	options      store.Options
	latency      func(sim.Op)
	running      atomic.Bool // a start or a stop holds locks, under which simulated time cannot pass
	reserveSpent atomic.Bool
}

// stuckAfter is simulated time, and less than the time that a consumer has for an ack.
const stuckAfter = 20 * time.Minute

func onSmallDisk(t *testing.T, size int64, test func(*testing.T, *smallDisk)) {
	synctest.Test(t, func(t *testing.T) {
		s := &smallDisk{size: size, options: store.Options{JournalFileSize: size / 64, MemoryBudget: size / 64, LowSpace: size / 4}}
		disk := sim.New()
		disk.SetFree(size)
		s.start(t, disk)
		// A stuck broker polls for ever. Room lets the test end.
		operator := time.AfterFunc(stuckAfter, func() {
			t.Errorf("the broker is stuck with %d of %d KiB in use", s.disk.Used()>>10, size>>10)
			s.disk.SetFree(1 << 40)
		})
		defer operator.Stop()
		test(t, s)
	})
}

func (s *smallDisk) start(t *testing.T, disk *sim.Disk) {
	disk.Intercept(func(op sim.Op) error {
		if op.Kind == sim.Truncate && op.Name == "reserve" {
			s.reserveSpent.Store(true)
		}
		if s.latency != nil && s.running.Load() && op.Name != "." {
			s.latency(op)
		}
		return nil
	})
	s.rig = begin(t, disk, s.options)
	s.running.Store(true)
	t.Cleanup(s.dropLatency)
}

func (s *smallDisk) dropLatency() {
	s.running.Store(false)
	time.Sleep(ms) // for the operations that have begun
}

func (s *smallDisk) restart() {
	check.OK(s.t, s.end())
	s.start(s.t, s.disk)
}

// checkEmpty wants no more in use than the journal, the reserve and the catalog take.
func (s *smallDisk) checkEmpty() {
	s.t.Helper()
	rest()
	check.Equal(s.t, s.blocked(), "")
	if used, most := s.disk.Used(), 4*s.options.JournalFileSize+1<<20; used > most {
		s.t.Fatalf("%d KiB are in use, want at most %d", used>>10, most>>10)
	}
}

var persistentMode = message.Properties{Flags: message.HasDeliveryMode, DeliveryMode: message.PersistentMode}

func withDelay(p message.Properties, delay time.Duration) message.Properties {
	p.SetHeaders(field.Table{}.Append("x-delay", field.Int(delay.Milliseconds())))
	return p
}

func withTTL(p message.Properties, ttl time.Duration) message.Properties {
	p.Flags, p.Expiration = p.Flags|message.HasExpiration, strconv.AppendInt(nil, ttl.Milliseconds(), 10)
	return p
}

func (s *rig) declareDelays(name string) {
	check.OK(s.t, s.conn.Do(func() error {
		arguments := field.Table{}.Append("x-delayed-type", field.String("direct"))
		return s.conn.In(s.vhost).DeclareExchange(spec.Exchange{Name: name, Type: "x-delayed-message", Durable: true, Arguments: arguments})
	}))
}

// fill publishes numbered messages, until they take that many bytes or publishing is blocked. It returns how many.
func (s *smallDisk) fill(bytes int64, route func(n int) (p message.Properties, exchange, key string)) (n int) {
	for ; int64(n)*bodySize < bytes && s.blocked() == ""; n++ {
		p, exchange, key := route(n)
		check.OK(s.t, s.publishWith(p, exchange, key, body(n, bodySize), func(err error) {
			if err != nil {
				s.t.Error(err)
			}
		}))
		if n%16 == 15 {
			s.awaited.Wait()
			time.Sleep(5 * ms)
		}
	}
	s.awaited.Wait()
	return n
}

func intactNumber(t *testing.T, text []byte) int {
	t.Helper()
	n, err := strconv.Atoi(string(text[1:max(1, bytes.IndexByte(text, '>'))]))
	if err != nil || !bytes.Equal(text, body(n, len(text))) {
		t.Fatalf("a body is not intact: %.40q", text)
	}
	return n
}

// work settles what the consumers get, until that many deliveries have been settled.
func (s *smallDisk) work(count int, decide func(n int, d pushed) session.Outcome) {
	for count > 0 && !s.t.Failed() {
		time.Sleep(20 * ms)
		for _, d := range s.received() {
			check.OK(s.t, s.settle(d.Tag, decide(intactNumber(s.t, d.Body()), d)))
			count--
		}
	}
}

const (
	rowDisk  = 16 << 20
	bodySize = 4000
	sources  = 10
)

func source(n int) string { return fmt.Sprint("source", n%sources) }

// inOrder acks messages, and wants those of each source once each and in order.
func inOrder(t *testing.T) func(int, pushed) session.Outcome {
	var seen [sources]int
	return func(n int, _ pushed) session.Outcome {
		if want := seen[n%sources]*sources + n%sources; n != want {
			t.Fatalf("got message %d, want %d", n, want)
		}
		seen[n%sources]++
		return session.Ack
	}
}

// Each way fills two thirds of the disk with messages that the broker is then to copy, all at once.
// It returns how many, and the queues where they come out.
var waysToCopy = map[string]func(*smallDisk) (count int, queues []string){
	"expiry": func(s *smallDisk) (int, []string) {
		s.declareSources(deadLetters)
		due := time.Now().Add(5 * time.Second)
		return s.fill(s.size*2/3, func(n int) (message.Properties, string, string) {
			return withTTL(persistentMode, time.Until(due)), "", source(n)
		}), []string{"dead"}
	},
	"delays": func(s *smallDisk) (int, []string) {
		for i := range sources {
			s.declareDelays(source(i))
			check.OK(s.t, s.bind(spec.Binding{Source: source(i), Destination: "dead"}))
		}
		due := time.Now().Add(5 * time.Second)
		return s.fill(s.size*2/3, func(n int) (message.Properties, string, string) {
			return withDelay(persistentMode, time.Until(due)), source(n), ""
		}), []string{"dead"}
	},
	"rejections": func(s *smallDisk) (int, []string) {
		s.declareSources(deadLetters)
		return s.fillAndRefuse(session.Reject), []string{"dead"}
	},
	"retries": func(s *smallDisk) (int, []string) {
		queues := s.declareSources(field.Table{}.Append("x-retry-delay", field.Int(5000)))
		return s.fillAndRefuse(session.Requeue), queues
	},
}

func (s *smallDisk) declareSources(arguments field.Table) (names []string) {
	for i := range sources {
		names = append(names, source(i))
		check.OK(s.t, s.declare(spec.Queue{Name: source(i), Arguments: arguments}))
	}
	return names
}

// fillAndRefuse goes through the queues in turn, so that no segment is empty before the last.
func (s *smallDisk) fillAndRefuse(outcome session.Outcome) int {
	count := s.fill(s.size*2/3, func(n int) (message.Properties, string, string) { return persistentMode, "", source(n) })
	for i := range sources {
		all, err := s.pullAll(source(i))
		check.OK(s.t, err)
		check.OK(s.t, s.conn.Do(func() error { return s.channel.Settle(all[len(all)-1].Tag, true, outcome) }))
	}
	return count
}

func (s *smallDisk) drain(count int, queues []string) {
	for _, queue := range queues {
		check.OK(s.t, s.consume(queue, 100))
	}
	s.work(count, inOrder(s.t))
	s.checkEmpty()
	check.Equal(s.t, len(s.received()), 0)
	check.Equal(s.t, s.reserveSpent.Load(), false)
}

func TestBrokersOwnCopiesFitOnADiskThatIsTwoThirdsFull(t *testing.T) {
	for way, fill := range waysToCopy {
		for _, waiting := range []bool{false, true} {
			t.Run(fmt.Sprint(way, ", consumer waiting ", waiting), func(t *testing.T) {
				onSmallDisk(t, rowDisk, func(t *testing.T, s *smallDisk) {
					check.OK(t, s.declare(spec.Queue{Name: "dead"}))
					count, queues := fill(s)
					check.Equal(t, int64(count)*bodySize >= s.size*2/3, true)
					if !waiting {
						time.Sleep(time.Minute)
						s.restart()
						rest()
					}
					s.drain(count, queues)
				})
			})
		}
	}
}

// A message that is stored once for ten queues makes ten dead letters, which cannot all fit.
func TestDeadLettersThatDoNotFitWaitUntilRoomIsMade(t *testing.T) {
	for way, makeRoom := range map[string]func(s *smallDisk, count int){
		"acks": func(s *smallDisk, count int) {
			check.OK(s.t, s.consume("dead", 100))
			seen := make([]int, count)
			s.work(count*sources, func(n int, _ pushed) session.Outcome {
				seen[n]++
				check.Equal(s.t, seen[n] <= sources && (n == 0 || seen[n] <= seen[n-1]), true)
				return session.Ack
			})
		},
		"purges": func(s *smallDisk, _ int) {
			for range 2 {
				check.OK(s.t, s.purge("dead"))
				rest()
			}
		},
		"a deletion": func(s *smallDisk, _ int) { check.OK(s.t, s.delete("dead")) },
	} {
		t.Run(way, func(t *testing.T) {
			onSmallDisk(t, rowDisk, func(t *testing.T, s *smallDisk) {
				check.OK(t, s.declare(spec.Queue{Name: "dead"}))
				for _, name := range s.declareSources(deadLetters.Append("x-message-ttl", field.Int(5000))) {
					check.OK(t, s.bind(spec.Binding{Source: "amq.fanout", Destination: name}))
				}
				count := s.fill(s.size/10, func(int) (message.Properties, string, string) { return persistentMode, "amq.fanout", "" })
				rest()
				s.restart()
				rest()
				check.Equal(t, s.blocked(), "low on disk")
				makeRoom(s, count)
				s.checkEmpty()
				check.Equal(t, s.reserveSpent.Load(), false)
			})
		})
	}
}

func TestDeletingOneOfTwoQueuesThatFilledTheDiskClearsTheAlarm(t *testing.T) {
	onSmallDisk(t, rowDisk/2, func(t *testing.T, s *smallDisk) {
		check.OK(t, errors.Join(s.declare(spec.Queue{Name: "large"}), s.declare(spec.Queue{Name: "small"})))
		var small []int
		s.fill(s.size, func(n int) (message.Properties, string, string) {
			if n%10 < 7 {
				return persistentMode, "", "large"
			}
			small = append(small, n)
			return persistentMode, "", "small"
		})
		rest()
		check.Equal(t, s.blocked(), "low on disk")
		check.OK(t, s.delete("large"))
		rest()
		check.Equal(t, s.blocked(), "")
		check.Equal(t, s.numbers("small"), small)
		check.Equal(t, s.reserveSpent.Load(), false)
	})
}

// The retries of a shared message are copies, and take all the room before any is acked.
func TestRetriesThatDoNotFitGoOnUntilTheyAreAcked(t *testing.T) {
	deadLettersTo := func(queue string) field.Table {
		return deadLetters.With("x-dead-letter-routing-key", field.String(queue))
	}
	for way, c := range map[string]struct {
		queues  func(name string) []spec.Queue
		refusal session.Outcome
		tries   int
	}{
		"a retry delay": {func(name string) []spec.Queue {
			return []spec.Queue{{Name: name, Arguments: field.Table{}.Append("x-retry-delay", field.Int(2000))}}
		}, session.Requeue, 3},
		"a queue to wait in": {func(name string) []spec.Queue {
			return []spec.Queue{
				{Name: name, Arguments: deadLettersTo("wait-" + name)},
				{Name: "wait-" + name, Arguments: deadLettersTo(name).Append("x-message-ttl", field.Int(2000))},
			}
		}, session.Reject, 2},
	} {
		t.Run(way, func(t *testing.T) {
			onSmallDisk(t, rowDisk, func(t *testing.T, s *smallDisk) {
				for i := range sources {
					for _, queue := range c.queues(source(i)) {
						check.OK(t, s.declare(queue))
					}
					check.OK(t, s.bind(spec.Binding{Source: "amq.fanout", Destination: source(i)}))
					check.OK(t, s.consume(source(i), 20))
				}
				count := s.fill(s.size/10, func(int) (message.Properties, string, string) { return persistentMode, "amq.fanout", "" })
				deliveries := map[string]int{}
				s.work(count*sources*c.tries, func(n int, d pushed) session.Outcome {
					key := fmt.Sprint(d.queue, " ", n)
					deliveries[key]++
					if deliveries[key] < c.tries {
						return c.refusal
					}
					return session.Ack
				})
				s.checkEmpty()
				check.Equal(t, len(deliveries), count*sources)
				check.Equal(t, s.reserveSpent.Load(), false)
			})
		})
	}
}
