//go:build e2e

package e2e_test

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/binarytest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func peakResidentMiB(t *testing.T, server *binarytest.Server) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.PID()))
	check.OK(t, err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]))
	check.OK(t, err)
	return kib >> 10
}

// A load is a backlog for one queue.
type load struct {
	name            string
	total, bodySize int
	mode            uint8
	clients         int  // so many publish, and then so many consume
	native          bool // the publishers speak the native protocol
	hoarded         bool // a consumer with no prefetch first takes all of it, and acks none
}

// publish sends every step-th message, and waits for no confirm but the last.
func (l load) publish(c *amqptest.Client, first, step int) (err error) {
	m := amqp.Publishing{Body: make([]byte, l.bodySize), DeliveryMode: l.mode}
	var last *amqp.DeferredConfirmation
	for n := first; n < l.total/l.bodySize; n += step {
		binary.BigEndian.PutUint32(m.Body, uint32(n))
		if last, err = c.PublishWithDeferredConfirm("", "q", false, false, m); err != nil {
			return err
		}
	}
	if !last.Wait() {
		return fmt.Errorf("publisher %d was not confirmed", first)
	}
	return nil
}

func (l load) publishNatively(ctx context.Context, address string, first, step int) error {
	conn, err := client.Dial(ctx, address, client.Config{NoReconnect: true, Heartbeat: -1})
	if err != nil {
		return err
	}
	ch, err := conn.Channel(ctx, "/")
	m := client.Message{RoutingKey: "q", Body: make([]byte, l.bodySize), Persistent: l.mode == amqp.Persistent}
	for n := first; err == nil && n < l.total/l.bodySize; n += step {
		binary.BigEndian.PutUint32(m.Body, uint32(n))
		for _, err = ch.Publish(ctx, m); errors.Is(err, client.ErrBlocked); _, err = ch.Publish(ctx, m) {
		}
	}
	return errors.Join(err, conn.Close(ctx))
}

// receive requires every message once, and with one client in order.
func (l load) receive(t *testing.T, deliveries <-chan amqp.Delivery, ack bool) {
	t.Helper()
	seen := make([]bool, l.total/l.bodySize)
	for i := range seen {
		d := check.Receive(t, deliveries)
		n := int(binary.BigEndian.Uint32(d.Body))
		if len(d.Body) != l.bodySize || seen[n] || l.clients == 1 && n != i {
			t.Fatalf("delivery %d is message %d, of %d bytes", i, n, len(d.Body))
		}
		if seen[n] = true; ack {
			check.OK(t, d.Ack(false))
		}
	}
}

// consume starts a consumer with no prefetch on a connection for each client.
func (l load) consume(t *testing.T, server *binarytest.Server) <-chan amqp.Delivery {
	t.Helper()
	all := make(chan amqp.Delivery, l.total/l.bodySize)
	for range l.clients {
		deliveries := amqptest.Consume(t, server.Dial().Channel, "q", "", nil)
		go func() {
			for d := range deliveries {
				all <- d
			}
		}()
	}
	return all
}

func TestBacklogStaysUnderTheMemoryLimit(t *testing.T) {
	const limitMiB = 256
	for _, l := range []load{
		{name: "persistent", total: 1 << 30, bodySize: 64 << 10, mode: amqp.Persistent},
		{name: "transient", total: 1 << 30, bodySize: 64 << 10, mode: amqp.Transient},
		{name: "largest transient", total: 512 << 20, bodySize: 16 << 20, mode: amqp.Transient, clients: 16},
		{name: "largest persistent", total: 512 << 20, bodySize: 16 << 20, mode: amqp.Persistent, clients: 16},
		{name: "largest native", total: 512 << 20, bodySize: 16 << 20, mode: amqp.Persistent, clients: 16, native: true},
		{name: "never acked", total: 512 << 20, bodySize: 16 << 10, mode: amqp.Transient, hoarded: true},
	} {
		t.Run(l.name, func(t *testing.T) {
			l.clients = cmp.Or(l.clients, 1)
			server := leveret.Serve(t, t.TempDir(), "--memory-limit", fmt.Sprint(limitMiB, "MiB"))
			c := server.Dial()
			c.Queue("q", nil)
			done := make(chan error, l.clients)
			native := server.AwaitNative()
			for i := range l.clients {
				if l.native {
					go func() { done <- l.publishNatively(t.Context(), native, i, l.clients) }()
					continue
				}
				publisher := server.Dial()
				go func() { done <- l.publish(publisher, i, l.clients) }()
			}
			if l.hoarded {
				hoarder := c.Open()
				l.receive(t, amqptest.Consume(t, hoarder, "q", "", nil), false)
				check.OK(t, hoarder.Close())
			}
			for range l.clients {
				check.OK(t, <-done)
			}
			check.Equal(t, c.Depth("q"), l.total/l.bodySize)
			filled := peakResidentMiB(t, server)
			l.receive(t, l.consume(t, server), true)
			peak := peakResidentMiB(t, server)
			t.Logf("peak resident set: %d MiB once filled, %d MiB once drained", filled, peak)
			if peak >= limitMiB {
				t.Errorf("the limit is %d MiB", limitMiB)
			}
		})
	}
}
