//go:build e2e

package e2e_test

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/binarytest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
)

var linkFaults = flag.Int("link-faults", 3, "how often a broker is killed, or the way between two is cut, under the load of shovels and federation")

// A linkedSite is a broker behind an address that outlasts it, where connections can be cut.
type linkedSite struct {
	*binarytest.Server
	t     *testing.T
	dir   string
	api   *nettest.Caller
	front net.Listener

	mu      sync.Mutex
	sockets []net.Conn
}

func newLinkedSite(t *testing.T) *linkedSite {
	front, err := net.Listen("tcp", "127.0.0.1:0")
	check.OK(t, err)
	t.Cleanup(func() { front.Close() })
	s := &linkedSite{t: t, dir: t.TempDir(), front: front}
	s.start()
	go func() {
		for outer, err := front.Accept(); err == nil; outer, err = front.Accept() {
			s.pass(outer)
		}
	}()
	return s
}

func (s *linkedSite) start() {
	server := leveret.Serve(s.t, s.dir, "--log-level", "error")
	s.api = nettest.Call(s.t, "http://"+server.AwaitHTTP()+"/api/")
	s.api.User = "guest"
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Server = server
}

func (s *linkedSite) pass(outer net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Server == nil { // its port may be anyone's by now
		outer.Close()
		return
	}
	inner, err := net.Dial("tcp", s.Addr)
	if err != nil {
		outer.Close()
		return
	}
	s.sockets = append(s.sockets, outer, inner)
	for _, pair := range [][2]net.Conn{{inner, outer}, {outer, inner}} {
		go func() {
			_, _ = io.Copy(pair[0], pair[1]) // until either end fails
			pair[0].Close()
		}()
	}
}

func (s *linkedSite) cut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, socket := range s.sockets {
		socket.Close()
	}
	s.sockets = nil
}

func (s *linkedSite) killAndStart() {
	s.mu.Lock()
	server := s.Server
	s.Server = nil
	s.mu.Unlock()
	server.Kill()
	s.start()
}

func (s *linkedSite) uri() string { return "amqp://guest:guest@" + s.front.Addr().String() }

func (s *linkedSite) put(path, format string, args ...any) {
	s.api.Gets(201, "PUT "+path, fmt.Sprintf(format, args...))
}

// A linkedFlow is the messages of one link, which are numbered.
type linkedFlow struct {
	exchange, key, queue string

	sent                int // only the publisher's
	arrivals            atomic.Int64
	confirmed, received sync.Map
}

// publishUntilClosed keeps a window of messages in flight.
func (f *linkedFlow) publishUntilClosed(c *amqptest.Client) {
	for {
		first, window := f.sent, make([]*amqp.DeferredConfirmation, 100)
		for i := range window {
			var err error
			window[i], err = c.PublishWithDeferredConfirm(f.exchange, f.key, false, false, amqptest.Text(strconv.Itoa(f.sent)))
			if f.sent++; err != nil {
				return
			}
		}
		for i, confirm := range window {
			if confirm.Wait() {
				f.confirmed.Store(strconv.Itoa(first+i), true)
			}
		}
	}
}

func (f *linkedFlow) consume(t *testing.T, c *amqptest.Client, clients *sync.WaitGroup) {
	check.OK(t, c.Qos(100, 0, false))
	deliveries := amqptest.Consume(t, c.Channel, f.queue, "", nil)
	clients.Go(func() {
		for d := range deliveries {
			f.received.Store(string(d.Body), true)
			f.arrivals.Add(1)
			_ = d.Ack(false) // fails once the broker is dead
		}
	})
}

func TestLinksLoseNothingToKillsAndCuts(t *testing.T) {
	from, to, random := newLinkedSite(t), newLinkedSite(t), rand.New(rand.NewPCG(1, 0))
	flows := []*linkedFlow{{key: "pulled", queue: "pulled"}, {key: "pushed", queue: "pushed"}, {key: "fed", queue: "fed"}, {exchange: "fed", key: "k", queue: "bound"}}
	source, target := from.Dial(), to.Dial()
	for _, f := range flows {
		source.Queue(f.queue, nil)
		target.Queue(f.queue, nil)
	}
	target.Exchange("fed", "direct", nil)
	target.Bound("bound", "fed", "k")
	const shovel = `{"value":{"src-uri":%q,"dest-uri":%q,"src-queue":%q,"dest-queue":%[3]q,"reconnect-delay":0.1}}`
	to.put("parameters/shovel/%2F/pull", shovel, from.uri(), "amqp://", "pulled")
	from.put("parameters/shovel/%2F/push", shovel, "amqp://", to.uri(), "pushed")
	to.put("parameters/federation-upstream/%2F/u", `{"value":{"uri":%q,"reconnect-delay":0.1}}`, from.uri())
	to.put("policies/%2F/f", `{"pattern":"^fed$","definition":{"federation-upstream":"u"}}`)
	to.api.Awaits(200, "federation-links?columns=status", `[{"status":"running"},{"status":"running"}]`)

	faults := []func(){from.killAndStart, to.killAndStart, func() { from.cut(); to.cut() }}
	for round := range *linkFaults {
		var clients sync.WaitGroup
		var connections []*amqptest.Client
		for _, f := range flows {
			publisher, consumer := from.Dial(), to.Dial()
			connections = append(connections, publisher, consumer)
			clients.Go(func() { f.publishUntilClosed(publisher) })
			f.consume(t, consumer, &clients)
		}
		for _, f := range flows {
			enough := f.arrivals.Load() + 1 + random.Int64N(500)
			check.Eventually(t, f.queue+" moves again", func() bool { return f.arrivals.Load() >= enough })
		}
		faults[round%len(faults)]()
		for _, c := range connections {
			c.Conn.Close()
		}
		clients.Wait()
	}

	confirmed, arrived := 0, int64(0)
	for _, f := range flows {
		f.consume(t, to.Dial(), new(sync.WaitGroup))
	}
	for _, f := range flows {
		for body := range f.confirmed.Range {
			confirmed++
			check.Eventually(t, fmt.Sprint("message ", body, " of ", f.queue, " arrives"), func() bool {
				_, received := f.received.Load(body)
				return received
			})
		}
		arrived += f.arrivals.Load()
	}
	t.Logf("%d faults, %d confirmed messages, %d arrivals", *linkFaults, confirmed, arrived)
}
