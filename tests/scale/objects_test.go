//go:build linux

package scale_test

import (
	"fmt"
	"sync"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func BenchmarkDurableQueues(b *testing.B) {
	atBothSizes(b, 100_000, func(t *trial) {
		t.times("declare", t.declareDurable)
		t.ReportMetric(t.heap(), "empty-MiB")
		t.times("publish", func() { t.publishTo("", name, persistent, 256) })
		t.ReportMetric(t.heap(), "MiB")
		t.ReportMetric(t.settledHeap(), "settled-MiB")
		t.server.Kill()
		t.times("recover", t.start)
		t.times("stop", func() { t.server.Stop(syscall.SIGTERM) })
		t.times("start", t.start)
		t.checkOneMessageEach()
	})
}

func (t *trial) declareDurable() {
	_, ch := t.channel()
	for n := range t.size {
		check.OK(t, check.Err(ch.QueueDeclare(name(n), true, false, false, true, nil)))
	}
	t.settled(ch)
}

func (t *trial) checkOneMessageEach() {
	c := t.server.Dial()
	for n := 0; n < t.size; n += 97 {
		check.Equal(t, c.Depth(name(n)), 1)
	}
}

// BenchmarkDeclarations declares durable queues in three ways, each on a new broker.
func BenchmarkDeclarations(b *testing.B) {
	const queues = 100_000
	for _, way := range []struct {
		name    string
		clients int
		noWait  bool
	}{{"one-by-one", 1, false}, {"pipelined", 1, true}, {"concurrent", 50, false}} {
		b.Run(way.name, func(b *testing.B) {
			t := &trial{B: b, dir: b.TempDir()}
			t.start()
			t.times("declare", func() {
				var declaring sync.WaitGroup
				for client := range way.clients {
					_, ch := t.channel()
					declaring.Go(func() {
						for n := client; n < queues; n += way.clients {
							check.OK(t, check.Err(ch.QueueDeclare(name(n), true, false, false, way.noWait, nil)))
						}
						t.settled(ch)
					})
				}
				declaring.Wait()
			})
			t.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkBindings spreads topic bindings over a hundred transient queues.
func BenchmarkBindings(b *testing.B) {
	atBothSizes(b, 1_000_000, func(t *trial) {
		const queues = 100
		_, ch := t.channel()
		check.OK(t, ch.ExchangeDeclare("x", "topic", false, false, false, false, nil))
		for n := range queues {
			check.OK(t, check.Err(ch.QueueDeclare(name(n), false, false, false, false, nil)))
		}
		t.beside("bind", func() {
			for n := range t.size {
				check.OK(t, ch.QueueBind(name(n%queues), fmt.Sprintf("k%d.*", n), "x", true, nil))
			}
			t.settled(ch)
		})
		t.ReportMetric(t.heap(), "MiB")
		t.ReportMetric(t.settledHeap(), "settled-MiB")
		t.times("route", func() {
			t.publishTo("x", func(n int) string { return fmt.Sprintf("k%d.new", n) }, transient, 0)
		})
		check.Equal(t, t.server.Dial().Depth(name(0)), t.size/queues)
		t.beside("delete-queues", func() {
			for n := range queues * 4 / 5 {
				check.OK(t, check.Err(ch.QueueDelete(name(n), false, false, false)))
			}
		})
		t.beside("delete-exchange", func() { check.OK(t, ch.ExchangeDelete("x", false, false)) })
	})
}

// BenchmarkConnections has each connection consume a queue of its own.
func BenchmarkConnections(b *testing.B) {
	atBothSizes(b, 10_000, func(t *trial) {
		var connections []*amqp.Connection
		var inboxes []<-chan amqp.Delivery
		t.times("connect", func() {
			for n := range t.size {
				conn, ch := t.channel()
				check.OK(t, check.Err(ch.QueueDeclare(name(n), false, false, true, true, nil)))
				inbox, err := ch.Consume(name(n), "", true, false, false, false, nil)
				check.OK(t, err)
				connections, inboxes = append(connections, conn), append(inboxes, inbox)
			}
		})
		t.ReportMetric(t.heap(), "MiB")
		t.times("reach", func() {
			t.publishTo("", name, transient, 0)
			for n, inbox := range inboxes {
				check.Equal(t, check.Receive(t, inbox).RoutingKey, name(n))
			}
		})
		t.times("close", func() {
			for _, conn := range connections {
				check.OK(t, conn.Close())
			}
		})
	})
}

// BenchmarkOwnerCloses gives each exclusive queue a binding and a message.
func BenchmarkOwnerCloses(b *testing.B) {
	atBothSizes(b, 100_000, func(t *trial) {
		conn, ch := t.channel()
		t.times("declare", func() {
			for n := range t.size {
				check.OK(t, check.Err(ch.QueueDeclare(name(n), false, false, true, true, nil)))
				check.OK(t, ch.QueueBind(name(n), name(n), "amq.direct", true, nil))
			}
			t.settled(ch)
		})
		t.publishTo("amq.direct", name, transient, 0)
		t.ReportMetric(t.heap(), "MiB")
		t.beside("close", func() { check.OK(t, conn.Close()) })
		check.Equal(t, t.server.Dial().HasQueue(name(t.size-1)), false)
	})
}
