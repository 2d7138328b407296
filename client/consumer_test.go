package client_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/leveret-mq/leveret/client"
)

func TestEveryWayToSettle(t *testing.T) {
	f := start(t, client.Config{})
	f.declare(client.Queue{Name: "dead"})
	f.declare(client.Queue{Name: "q", Args: client.Args{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}})
	// Each way is given two deliveries, and names the second.
	for name, c := range map[string]struct {
		settle                  func(client.Delivery) error
		requeued, dead, unacked int
	}{
		"Delivery.Ack":     {client.Delivery.Ack, 0, 0, 1},
		"Delivery.Requeue": {client.Delivery.Requeue, 1, 0, 1},
		"Delivery.Reject":  {client.Delivery.Reject, 0, 1, 1},
		"Ack":              {func(d client.Delivery) error { return f.ch.Ack(f.ctx, d.Tag) }, 0, 0, 1},
		"AckID":            {func(d client.Delivery) error { return f.ch.AckID(f.ctx, "q", d.ID) }, 0, 0, 1},
		"AckThrough":       {func(d client.Delivery) error { return f.ch.AckThrough(f.ctx, d.Tag) }, 0, 0, 0},
		"Reject":           {func(d client.Delivery) error { return f.ch.Reject(f.ctx, d.Tag, false) }, 0, 1, 1},
		"RejectThrough":    {func(d client.Delivery) error { return f.ch.RejectThrough(f.ctx, d.Tag, true) }, 2, 0, 0},
	} {
		t.Log(name)
		f.publish("q", "first", "second")
		f.pull("q")
		d := f.pull("q")
		f.ok(c.settle(d))
		f.is(f.ch.Ack(f.ctx, d.Tag), client.ErrPrecondition)
		f.waiting("q", c.requeued)
		f.waiting("dead", c.dead)
		f.ok(f.ch.Close(f.ctx))
		f.is(d.Ack(), client.ErrClosed)
		f.ch = f.other()
		f.waiting("q", c.requeued+c.unacked)
		f.ok(errors.Join(failure(f.ch.PurgeQueue(f.ctx, "q")), failure(f.ch.PurgeQueue(f.ctx, "dead"))))
	}
}

func TestATagIsOnlyForItsChannel(t *testing.T) {
	f := start(t, client.Config{})
	f.publish(f.declare(client.Queue{Name: "q"}), "a", "b")
	first := f.pull("q")
	f.ch = f.other()
	second := f.pull("q")
	if f.ch.Ack(f.ctx, first.Tag) == nil || (client.Delivery{}).Ack() == nil {
		t.Error("a foreign tag was taken")
	}
	f.ok(f.ch.Ack(f.ctx, second.Tag))
	f.ok(errors.Join(first.Ack(), first.Ack()))
	f.is(f.await(client.Failed), client.ErrPrecondition)
}

func TestPushAndPull(t *testing.T) {
	f := start(t, client.Config{})
	f.declare(client.Queue{Name: "q"})
	send := func(body string, choice client.Choice) {
		f.ok(failure(f.ch.Publish(f.ctx, client.Message{RoutingKey: "q", Body: []byte(body), Choice: choice})))
	}
	send("push", client.Push)
	if _, ok, err := f.ch.Pull(f.ctx, "q", client.PullOptions{}); ok || err != nil {
		t.Fatalf("pulled a push message: %v", err)
	}
	send("pull", client.Pull)
	send("any", client.Any)
	c := f.consume("q", client.ConsumeOptions{Tag: "k"})
	if d := f.next(c, "push"); d.Choice != client.Push || c.Tag() != "k" {
		t.Errorf("got %+v", d)
	}
	f.next(c, "any")
	for _, want := range []bool{true, false} {
		if found, err := c.Pull(f.ctx); found != want || err != nil {
			t.Fatalf("got %v, %v; want %v", found, err, want)
		}
	}
	f.ok(f.next(c, "pull").Requeue())
	d, _, err := f.ch.Pull(f.ctx, "q", client.PullOptions{AutoAck: true})
	if err != nil || d.Choice != client.Pull || !d.Redelivered || d.Ack() != nil {
		t.Errorf("got %+v, %v", d, err)
	}
	f.is(f.ch.Ack(f.ctx, d.Tag), client.ErrPrecondition)
}

func TestPrefetchAndExclusiveConsumers(t *testing.T) {
	f := start(t, client.Config{})
	f.publish(f.declare(client.Queue{Name: "q"}), "1", "2", "3", "4", "5")
	f.ok(f.ch.SetPrefetch(f.ctx, 3))
	c := f.consume("q", client.ConsumeOptions{Prefetch: 2})
	f.waiting("q", 3)
	f.consume("q", client.ConsumeOptions{Prefetch: 2})
	f.waiting("q", 2)
	f.ok(f.next(c, "1").Ack())
	f.waiting("q", 1)
	f.is(failure(f.ch.Consume(f.ctx, "q", client.ConsumeOptions{Exclusive: true})), client.ErrAccessRefused)
}

func TestASlowConsumerHoldsOnlyItsBuffer(t *testing.T) {
	f := start(t, client.Config{})
	f.declare(client.Queue{Name: "q"})
	c := f.consume("q", client.ConsumeOptions{AutoAck: true, Buffer: 4})
	for i := range 20 {
		f.publish("q", fmt.Sprint(i))
	}
	for i := range 20 {
		info, err := f.ch.InspectQueue(f.ctx, "q")
		if held := 20 - i - info.Messages; err != nil || held > 4 {
			t.Fatalf("the client holds %d messages, %v", held, err)
		}
		f.next(c, fmt.Sprint(i))
	}
}

func TestHandlersMayCallTheChannel(t *testing.T) {
	f := start(t, client.Config{})
	f.declare(client.Queue{Name: "in"})
	c := f.consume("in", client.ConsumeOptions{Buffer: 3})
	const total = 100
	var handled atomic.Int64
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			err := c.Handle(f.ctx, func(d client.Delivery) error {
				err := errors.Join(
					failure(f.ch.DeclareQueue(f.ctx, client.Queue{Name: "out"})),
					failure(f.ch.Publish(f.ctx, client.Message{RoutingKey: "out", Body: d.Body})),
					f.ch.Ack(f.ctx, d.Tag),
				)
				if handled.Add(1) == total {
					return c.Cancel(f.ctx)
				}
				return err
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	for range total {
		f.ok(f.ch.PublishUnconfirmed(f.ctx, client.Message{RoutingKey: "in", Body: make([]byte, 20<<10)}))
	}
	workers.Wait()
	f.waiting("out", total)
}

func TestCancelLosesNothing(t *testing.T) {
	f := start(t, client.Config{})
	f.publish(f.declare(client.Queue{Name: "q"}), "1", "2", "3")
	c := f.consume("q", client.ConsumeOptions{})
	taken := f.next(c, "1")
	f.ok(c.Cancel(f.ctx))
	f.is(failure(c.Next(f.ctx)), client.ErrCancelled)
	f.is(failure(c.Pull(f.ctx)), client.ErrCancelled)
	f.waiting("q", 2)
	f.ok(f.ch.Ack(f.ctx, taken.Tag))

	c = f.consume("q", client.ConsumeOptions{AutoAck: true})
	f.ok(c.Cancel(f.ctx))
	rest := ""
	for d, err := range c.All(f.ctx) {
		f.ok(err)
		rest += string(d.Body)
	}
	if rest != "23" {
		t.Errorf("after the cancel: %q", rest)
	}
}

func TestAnAbandonedConsumeOrPullIsUndone(t *testing.T) {
	f := start(t, client.Config{})
	f.publish(f.declare(client.Queue{Name: "q"}), "m")
	watcher := f.other()
	for _, take := range []func(context.Context) error{
		func(ctx context.Context) error { return failure(f.ch.Consume(ctx, "q", client.ConsumeOptions{})) },
		func(ctx context.Context) error { _, _, err := f.ch.Pull(ctx, "q", client.PullOptions{}); return err },
	} {
		f.proxy.latest().held.Lock()
		ctx, cancel := context.WithCancel(f.ctx)
		result := make(chan error)
		go func() { result <- take(ctx) }()
		f.until(watcher, func(q client.QueueInfo, _ error) bool { return q.Messages == 0 })
		cancel()
		f.is(<-result, context.Canceled)
		f.proxy.latest().held.Unlock()
		f.until(watcher, func(q client.QueueInfo, _ error) bool { return q.Messages == 1 && q.Consumers == 0 })
	}
}

func TestDirectReplyTo(t *testing.T) {
	f := start(t, client.Config{})
	const replyTo = "amq.rabbitmq.reply-to"
	f.declare(client.Queue{Name: "requests"})
	replies := f.consume(replyTo, client.ConsumeOptions{AutoAck: true})
	f.ok(failure(f.ch.Publish(f.ctx, client.Message{RoutingKey: "requests", ReplyTo: replyTo})))
	f.ok(failure(f.other().Publish(f.ctx, to(f.pull("requests").ReplyTo, "reply"))))
	f.next(replies, "reply")
	f.ok(replies.Cancel(f.ctx))
	f.consume(replyTo, client.ConsumeOptions{AutoAck: true})
}

func TestBufferedDeliveriesGoBackUncharged(t *testing.T) {
	f := start(t, client.Config{})
	f.declare(client.Queue{Name: "dead"})
	f.declare(client.Queue{Name: "q", Durable: true, Args: client.Args{
		"x-queue-type": "quorum", "x-delivery-limit": "0", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead",
	}})
	left := 100
	for i := range left {
		f.ok(f.ch.PublishUnconfirmed(f.ctx, to("q", fmt.Sprint(i))))
	}
	f.waiting("q", left)
	for name, end := range map[string]func(*client.Conn, *client.Channel, *client.Consumer) error{
		"Cancel":        func(_ *client.Conn, _ *client.Channel, c *client.Consumer) error { return c.Cancel(f.ctx) },
		"Channel.Close": func(_ *client.Conn, ch *client.Channel, _ *client.Consumer) error { return ch.Close(f.ctx) },
		"Conn.Close":    func(conn *client.Conn, _ *client.Channel, _ *client.Consumer) error { return conn.Close(f.ctx) },
	} {
		for taken := range 3 {
			t.Log(name, taken)
			conn, ch := f.dial(f.broker.NativeURL(), client.Config{})
			c, err := ch.Consume(f.ctx, "q", client.ConsumeOptions{})
			f.ok(err)
			for range taken {
				f.ok(f.next(c, fmt.Sprint(100-left)).Ack())
				left--
			}
			f.ok(end(conn, ch, c))
			f.waiting("q", left)
		}
	}
	f.waiting("dead", 0)

	// What the application took and did not ack has failed.
	ch := f.other()
	c, err := ch.Consume(f.ctx, "q", client.ConsumeOptions{})
	f.ok(err)
	f.next(c, fmt.Sprint(100-left))
	f.ok(ch.Close(f.ctx))
	f.waiting("dead", 1)
	f.waiting("q", left-1)
}

func TestNextBatchTakesWhatHasArrived(t *testing.T) {
	f := start(t, client.Config{})
	f.publish(f.declare(client.Queue{Name: "q"}), "1", "2", "3", "4", "5")
	c := f.consume("q", client.ConsumeOptions{})
	f.waiting("q", 0) // and so they are here
	if _, err := c.NextBatch(f.ctx, nil); err == nil {
		t.Error("an empty batch was taken")
	}
	batch := make([]client.Delivery, 3)
	take := func(want string) {
		t.Helper()
		n, err := c.NextBatch(f.ctx, batch)
		f.ok(err)
		got := ""
		for _, d := range batch[:n] {
			got += string(d.Body)
			f.ok(f.ch.Ack(f.ctx, d.Tag))
		}
		if got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	take("123")
	f.ok(c.Cancel(f.ctx))
	f.is(failure(c.NextBatch(f.ctx, batch)), client.ErrCancelled)
	f.waiting("q", 2)
	c = f.consume("q", client.ConsumeOptions{})
	f.waiting("q", 0)
	take("45")
	f.is(failure(c.NextBatch(briefly(t), batch)), context.DeadlineExceeded)
}
