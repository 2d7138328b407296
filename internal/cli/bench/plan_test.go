package bench

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

var steady = Shape{Publishers: 1, Consumers: 1, Queues: 1, Size: 32, Rate: 1000}

func planOf(t *testing.T, w Workload, urls ...string) *Plan {
	p := &Plan{Workloads: []Workload{w}, Rounds: 1, Duration: 20 * time.Millisecond, Backlog: 100, Connections: 3, Timeout: check.Patience}
	for _, url := range urls {
		target, err := ParseTarget(url, new(tls.Config))
		check.OK(t, err)
		target.Address.User, target.Address.Password = "guest", "guest"
		p.Targets = append(p.Targets, target)
	}
	return p
}

// leftovers lists the queues and exchanges of trials.
func leftovers(t *testing.T, b *leverettest.Broker) (names []string) {
	for _, kind := range []string{"queues", "exchanges"} {
		response, err := http.Get("http://guest:guest@" + b.HTTPAddr() + "/api/" + kind)
		check.OK(t, err)
		var objects []struct{ Name string }
		check.OK(t, errors.Join(json.NewDecoder(response.Body).Decode(&objects), response.Body.Close()))
		for _, o := range objects {
			if strings.Contains(o.Name, namePrefix) {
				names = append(names, o.Name)
			}
		}
	}
	return names
}

// overBoth runs a test for each protocol, with a broker of its own.
func overBoth(t *testing.T, configure func(*leveret.Config), test func(t *testing.T, b *leverettest.Broker, url string)) {
	t.Parallel()
	for name, url := range map[string]func(*leverettest.Broker) string{"amqp": (*leverettest.Broker).AMQPURL, "native": (*leverettest.Broker).NativeURL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := leverettest.Start(t, configure)
			test(t, b, url(b))
		})
	}
}

func asItIs(*leveret.Config) {}

func TestShapesDeliverEverythingAndLeaveNothing(t *testing.T) {
	overBoth(t, asItIs, func(t *testing.T, b *leverettest.Broker, url string) {
		for _, s := range []Shape{
			{Publishers: 3, Consumers: 5, Queues: 2, Size: MinSize, Window: 100, Prefetch: 2},
			{Publishers: 1, Consumers: 1, Queues: 1, Size: 3*frameMax + 1, Persistent: true, Window: 2},
			{Publishers: 2, Consumers: 3, Queues: 3, Size: 100, Window: 1, Rate: 1000, exchange: "topic", keys: 3},
		} {
			rows, err := planOf(t, Custom(s), url).Run(t.Context())
			check.OK(t, err)
			check.Equal(t, rows[0].Figure, "rate")
			check.Equal(t, slices.ContainsFunc(rows, func(r Row) bool { return r.Figure == "confirm p99" }), s.Rate > 0)
		}
		check.Equal(t, leftovers(t, b), nil)
	})
}

func TestEachReaderOfAStreamGetsEverything(t *testing.T) {
	t.Parallel()
	b := leverettest.Start(t, leverettest.ServeStream(t))
	shape := Shape{Publishers: 3, Consumers: 3, Queues: 2, Size: 300, Window: 150, Prefetch: 100, Streams: true}
	plan := planOf(t, Custom(shape), b.AMQPURL(), b.NativeURL(), b.StreamURL())
	plan.Workloads = append(plan.Workloads, Workload{Name: "replay", Streams: true, run: streamShape.backlog}, Custom(steady))
	rows, err := plan.Run(t.Context())
	check.OK(t, err)
	var measured []string
	for _, row := range rows {
		if row.Unit == "/s" {
			measured = append(measured, fmt.Sprint(row.Figure, " ", len(row.Cells)))
		}
	}
	check.Equal(t, measured, []string{"rate 3", "in 3", "out 3", "rate 2"})
	check.Equal(t, leftovers(t, b), nil)
}

// autoAckedBacklog sends a known number of messages, and minds no repeated delivery tag.
func autoAckedBacklog(t *trial) error {
	f, err := t.open(Shape{Publishers: 1, Consumers: 1, Queues: 1, Size: MinSize})
	if err != nil {
		return err
	}
	p := &backlogFlow{flow: f}
	return errors.Join(p.fill(math.MaxInt64), p.drain())
}

func TestMessagesThatGoAstrayAreCounted(t *testing.T) {
	t.Parallel()
	var first []byte
	for want, meddle := range map[string]meddler{
		"2 did not arrive": func(s stamp, frames []byte) []byte {
			if s.sequence == 3 || s.sequence == 7 {
				return nil
			}
			return frames
		},
		"3 arrived twice": func(s stamp, frames []byte) []byte {
			if s.sequence >= 97 { // the last ones
				return slices.Repeat(frames, 2)
			}
			return frames
		},
		"1 arrived out of order": func(s stamp, frames []byte) []byte {
			switch s.sequence {
			case 0:
				first, frames = frames, nil
			case 1:
				frames = append(frames, first...)
			}
			return frames
		},
	} {
		b := leverettest.Start(t)
		_, err := planOf(t, Workload{run: autoAckedBacklog}, "amqp://"+relay(t, b.AMQPAddr(), meddle)).Run(t.Context())
		check.Mentions(t, err, "of 100 messages, "+want)
		check.Equal(t, leftovers(t, b), nil)
	}
}

func TestTheLossOfTheLastMessageIsCountedAfterTheTimeout(t *testing.T) {
	t.Parallel()
	b := leverettest.Start(t)
	lose := func(stamp, []byte) []byte { return nil }
	p := planOf(t, Workload{run: ping}, "amqp://"+relay(t, b.AMQPAddr(), lose))
	p.Timeout = 3 * time.Second
	_, err := p.Run(t.Context())
	check.Mentions(t, err, "the broker did nothing for 3s", "1 did not arrive")
}

func TestASilentBrokerIsAnError(t *testing.T) {
	t.Parallel()
	silent := serve(t, func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
	for _, scheme := range []string{"amqp://", "leveret://"} {
		p := planOf(t, Custom(steady), scheme+silent)
		p.Timeout = time.Millisecond
		_, err := p.Run(t.Context())
		check.Mentions(t, err, silent, "the broker did nothing")
	}
}

func TestAnotherProtocolIsAnError(t *testing.T) {
	t.Parallel()
	mail := serve(t, func(conn net.Conn) {
		fmt.Fprint(conn, "220 ready for mail\r\n")
		_, _ = io.Copy(io.Discard, conn) // until the caller hangs up
	})
	check.Mentions(t, check.Err(planOf(t, Custom(steady), "amqp://"+mail).Run(t.Context())), "this is not AMQP")
}

func TestTLS(t *testing.T) {
	donor := httptest.NewTLSServer(nil) // of a certificate for loopback
	donor.Close()
	secure := func(c *leveret.Config) { c.TLS = &tls.Config{Certificates: donor.TLS.Certificates} }
	overBoth(t, secure, func(t *testing.T, _ *leverettest.Broker, url string) {
		p := planOf(t, Custom(steady), url)
		check.Mentions(t, check.Err(p.Run(t.Context())), "certificate")
		p.Targets[0].Address.TLS = donor.Client().Transport.(*http.Transport).TLSClientConfig
		check.OK(t, check.Err(p.Run(t.Context())))
	})
}

func TestABlockedBrokerIsAnError(t *testing.T) {
	overBoth(t, func(c *leveret.Config) { c.DiskFreeLimit = math.MaxInt64 / 2 }, func(t *testing.T, b *leverettest.Broker, url string) {
		for _, window := range []int{0, 1, 10_000} {
			_, err := planOf(t, Custom(Shape{Publishers: 1, Consumers: 1, Queues: 1, Size: 64 << 10, Window: window}), url).Run(t.Context())
			check.Mentions(t, err, "disk")
		}
		check.Equal(t, leftovers(t, b), nil)
	})
}

func TestARefusalIsAnError(t *testing.T) {
	overBoth(t, func(c *leveret.Config) { c.MaxMessageSize = 4096 }, func(t *testing.T, b *leverettest.Broker, url string) {
		for _, window := range []int{0, 1, 100} {
			_, err := planOf(t, Custom(Shape{Publishers: 1, Consumers: 1, Queues: 1, Size: 5000, Window: window}), url).Run(t.Context())
			check.Mentions(t, err, "5000", "4096")
		}
		check.Equal(t, leftovers(t, b), nil)
	})
}

// underWay runs an endless plan, and calls act once messages are being delivered.
func underWay(ctx context.Context, t *testing.T, url string, act func()) error {
	s := steady
	s.exchange, s.keys = "fanout", 1
	p := planOf(t, Custom(s), url)
	p.Duration, act = time.Hour, sync.OnceFunc(act)
	p.OnProgress = func(s Status) {
		if s.Delivered > 0 {
			act()
		}
	}
	return check.Err(p.Run(ctx))
}

func TestAnInterruptionLeavesNothing(t *testing.T) {
	overBoth(t, asItIs, func(t *testing.T, b *leverettest.Broker, url string) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		var during []string
		err := underWay(ctx, t, url, func() {
			during = leftovers(t, b)
			interrupt()
		})
		check.Equal(t, errors.Is(err, context.Canceled), true)
		check.Equal(t, len(during), 2)
		check.Equal(t, leftovers(t, b), nil)
	})
}

func TestABrokerThatGoesAwayIsAnErrorThatNamesWhatIsLeft(t *testing.T) {
	overBoth(t, asItIs, func(t *testing.T, b *leverettest.Broker, url string) {
		var stopping sync.WaitGroup
		err := underWay(t.Context(), t, url, func() { stopping.Go(b.Stop) })
		stopping.Wait()
		check.Mentions(t, err, "whose names start with "+namePrefix)
	})
}

func TestRoundsAlternateAndTheMedianIsCompared(t *testing.T) {
	t.Parallel()
	b := leverettest.Start(t)
	values := []float64{9, 1, 6, 30, 1, 2}
	p := planOf(t, Workload{Name: "w", run: func(t *trial) error {
		t.report("f", "u", values[0])
		values = values[1:]
		return nil
	}}, "a="+b.AMQPURL(), "b="+b.NativeURL())
	p.Rounds = 3
	rows, err := p.Run(t.Context())
	check.OK(t, err)
	check.Equal(t, rows, []Row{{"w", "f", "u", map[string]Cell{"a": {6, []float64{9, 6, 1}, 1}, "b": {2, []float64{1, 30, 2}, 3}}}})
	check.Equal(t, median([]float64{4, 1, 2, 8}), 3)
}
