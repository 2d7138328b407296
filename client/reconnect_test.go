package client_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/client"
)

func TestARestartBringsBackTopologyAndConsumers(t *testing.T) {
	f := start(t, client.Config{})
	f.ok(f.ch.DeclareExchange(f.ctx, client.Exchange{Name: "front", Type: "fanout"}))
	f.ok(f.ch.DeclareExchange(f.ctx, client.Exchange{Name: "back", Type: "topic"}))
	queue := f.declare(client.Queue{Exclusive: true})
	f.ok(f.ch.Bind(f.ctx, client.Binding{Exchange: "front", ToExchange: "back"}))
	f.ok(f.ch.Bind(f.ctx, client.Binding{Exchange: "back", Queue: queue, Key: "a.*"}))
	f.ok(f.ch.SetPrefetch(f.ctx, 1))
	c := f.consume(queue, client.ConsumeOptions{})
	f.restart()
	f.ok(f.conn.Err())
	for range 2 {
		f.ok(failure(f.ch.Publish(f.ctx, client.Message{Exchange: "front", RoutingKey: "a.b", Body: []byte("m")})))
	}
	f.next(c, "m")
	f.waiting(queue, 1)
}

func TestWhatWasRemovedDoesNotComeBack(t *testing.T) {
	f := start(t, client.Config{})
	bind := func(b client.Binding) client.Binding { f.ok(f.ch.Bind(f.ctx, b)); return b }
	exchange := func(e client.Exchange) string { f.ok(f.ch.DeclareExchange(f.ctx, e)); return e.Name }

	f.ok(failure(f.ch.EraseQueue(f.ctx, bind(client.Binding{
		Exchange: exchange(client.Exchange{Name: "auto", AutoDelete: true}), Queue: f.declare(client.Queue{Name: "erased"}),
	}).Queue)))
	f.ok(f.ch.EraseExchange(f.ctx, bind(client.Binding{
		Exchange: exchange(client.Exchange{Name: "erased"}), Queue: f.declare(client.Queue{Name: "orphan", AutoDelete: true}),
	}).Exchange))
	f.ok(f.consume(f.declare(client.Queue{Name: "drained", AutoDelete: true, Durable: true, Exclusive: true}), client.ConsumeOptions{}).Cancel(f.ctx))
	f.declare(client.Queue{Name: "unused", AutoDelete: true, Args: client.Args{"x-auto-delete-when": "unused"}})
	f.ok(f.consume(bind(client.Binding{Exchange: "amq.fanout", Queue: "unused"}).Queue, client.ConsumeOptions{}).Cancel(f.ctx))
	c := f.consume(f.declare(client.Queue{Name: "theirs"}), client.ConsumeOptions{})
	f.ok(failure(f.other().EraseQueue(f.ctx, "theirs")))
	f.is(failure(c.Next(f.ctx)), client.ErrCancelled)
	f.declare(client.Queue{Name: "kept"})
	a, b := client.Field{Name: "a"}, client.Field{Name: "b"}
	bind(client.Binding{Exchange: "amq.direct", Queue: "kept", Args: client.Table{a, b}})
	f.ok(f.ch.Unbind(f.ctx, client.Binding{Exchange: "amq.direct", Queue: "kept", Args: client.Table{b, a}}))
	f.ok(f.ch.UnbindAll(f.ctx, bind(client.Binding{Exchange: "amq.topic", Queue: "kept", Key: "#"})))

	f.restart()
	for _, queue := range []string{"erased", "orphan", "drained", "unused", "theirs"} {
		f.is(failure(f.ch.InspectQueue(f.ctx, queue)), client.ErrNotFound)
	}
	for exchange, want := range map[string]error{"auto": client.ErrNotFound, "erased": client.ErrNotFound, "amq.direct": client.ErrUnroutable, "amq.topic": client.ErrUnroutable} {
		f.is(failure(f.ch.Publish(f.ctx, client.Message{Exchange: exchange})), want)
	}
	f.waiting("kept", 0)
}

func TestX8AParkedQueueIsReclaimedAndOldTagsAreStale(t *testing.T) {
	f := start(t, client.Config{})
	f.publish(f.declare(client.Queue{Name: "q", Durable: true, Exclusive: true}), "a", "b")
	// This one is kept alive only by its message.
	f.declare(client.Queue{Name: "spent", Durable: true, Exclusive: true, AutoDelete: true})
	f.publish("spent", "m")
	f.ok(f.consume("spent", client.ConsumeOptions{}).Cancel(f.ctx))
	c := f.consume("q", client.ConsumeOptions{})
	old := f.next(c, "a")
	for _, interrupt := range []func(){f.reconnect, f.restart} {
		interrupt()
		d := f.next(c, "a") // and not the "b" that waited in the buffer
		f.is(old.Ack(), client.ErrStale)
		f.is(f.ch.AckThrough(f.ctx, old.Tag), client.ErrStale)
		old = d
	}
	f.ok(f.ch.Ack(f.ctx, old.Tag))
	f.next(c, "b")
	f.waiting("spent", 1)
}

func TestItWaitsForTheBrokerToLetGoOfTheOldConnection(t *testing.T) {
	for name, queue := range map[string]client.Queue{"queue": {Name: "q", Durable: true, Exclusive: true}, "consumer": {Name: "q"}} {
		t.Run(name, func(t *testing.T) {
			f := start(t, client.Config{Heartbeat: 500 * time.Millisecond})
			f.publish(f.declare(queue), "m")
			c := f.consume("q", client.ConsumeOptions{Exclusive: true})
			f.next(c, "m")
			pipe := f.proxy.latest()
			pipe.severed.Store(true)
			pipe.client.Close()
			f.next(c, "m")
		})
	}
}

func TestATokenTakesQueuesOverFromAConnectionThatTheBrokerStillHas(t *testing.T) {
	f := start(t, client.Config{Heartbeat: 10 * time.Minute}) // so that only the token can free them
	token := client.Args{"x-owner-token": "hunter2"}
	f.publish(f.declare(client.Queue{Name: "q", Exclusive: true, Args: token}), "m")
	// This one is kept alive only by its message.
	f.publish(f.declare(client.Queue{Name: "spent", Exclusive: true, AutoDelete: true, Args: token}), "m")
	f.ok(f.consume("spent", client.ConsumeOptions{}).Cancel(f.ctx))
	c := f.consume("q", client.ConsumeOptions{})
	f.next(c, "m")
	pipe := f.proxy.latest()
	pipe.severed.Store(true)
	pipe.client.Close()
	f.ok(f.await(client.Reconnected))
	f.ok(f.next(c, "m").Ack())
	f.waiting("spent", 1)
}

func TestAQueueThatWasUsedAgainWithinItsGraceIsDeclaredAgain(t *testing.T) {
	f := start(t, client.Config{})
	f.declare(client.Queue{Name: "q", AutoDelete: true, Args: client.Args{"x-auto-delete-after": "3600000"}})
	f.ok(f.consume("q", client.ConsumeOptions{}).Cancel(f.ctx))
	c := f.consume("q", client.ConsumeOptions{})
	f.restart()
	f.publish("q", "m")
	f.next(c, "m")
}

func TestAQueueThatCannotBeDeclaredAgainStopsNothingElse(t *testing.T) {
	f := start(t, client.Config{})
	lost := f.consume(f.declare(client.Queue{Name: "q"}), client.ConsumeOptions{})
	fine := f.consume(f.declare(client.Queue{Name: "fine"}), client.ConsumeOptions{})
	f.proxy.aim("")
	f.broker.Restart()
	f.ok(failure(f.other().DeclareQueue(f.ctx, client.Queue{Name: "q", Durable: true})))
	f.proxy.aim(f.broker.NativeAddr())
	f.is(f.await(client.Failed), client.ErrPrecondition)
	f.publish("fine", "m")
	f.next(fine, "m")
	f.ok(lost.Cancel(f.ctx))

	theirs := f.other()
	f.ok(failure(theirs.DeclareQueue(f.ctx, client.Queue{Name: "theirs"})))
	lost = f.consume("theirs", client.ConsumeOptions{})
	f.proxy.aim("")
	f.broker.Restart()
	f.proxy.aim(f.broker.NativeAddr())
	f.is(failure(lost.Next(f.ctx)), client.ErrCancelled, client.ErrNotFound)
}

func TestAnUnansweredPublishHasAnUnknownFate(t *testing.T) {
	f := start(t, client.Config{})
	f.declare(client.Queue{Name: "q", Durable: true})
	f.proxy.latest().deaf.Store(true)
	var confirm client.Confirm
	p := f.ch.Producer(client.ProducerOptions{OnConfirm: func(_ context.Context, c client.Confirm) { confirm = c }})
	f.ok(p.Publish(f.ctx, to("q", "m")))
	impatient, cancel := context.WithCancel(f.ctx)
	results := make(chan error)
	for _, ctx := range []context.Context{f.ctx, impatient} {
		go func() { results <- failure(f.ch.Publish(ctx, to("q", "m"))) }()
	}
	f.until(f.other(), func(q client.QueueInfo, _ error) bool { return q.Messages == 3 })
	cancel()
	f.is(<-results, client.ErrUnknownFate, context.Canceled)
	f.reconnect()
	f.is(<-results, client.ErrUnknownFate, client.ErrDisconnected)
	f.is(p.Flush(f.ctx), client.ErrUnknownFate)
	if confirm.OK || !strings.Contains(confirm.Status, "unknown") {
		t.Errorf("got %+v", confirm)
	}
	f.waiting("q", 3) // none was sent twice
}

func TestWhileDisconnected(t *testing.T) {
	f := start(t, client.Config{})
	f.publish(f.declare(client.Queue{Name: "auto"}), "arrived")
	auto := f.consume("auto", client.ConsumeOptions{AutoAck: true})
	cancelled := f.consume(f.declare(client.Queue{Name: "q"}), client.ConsumeOptions{})
	closed, err := f.conn.Channel(f.ctx, "")
	f.ok(err)
	f.ok(failure(closed.Consume(f.ctx, "q", client.ConsumeOptions{})))
	f.proxy.aim("")
	f.proxy.cut()
	f.is(f.await(client.Disconnected), client.ErrDisconnected)

	if err := failure(f.ch.Publish(briefly(t), to("q", "m"))); !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, client.ErrUnknownFate) {
		t.Errorf("a publish that was never sent: %v", err)
	}
	f.ok(errors.Join(cancelled.Cancel(f.ctx), closed.Close(f.ctx)))
	f.until(f.other(), func(q client.QueueInfo, _ error) bool { return q.Consumers == 0 })
	f.proxy.aim(f.broker.NativeAddr())
	f.publish("q", "m")
	f.waiting("q", 1)
	f.next(auto, "arrived")
}

func TestATransactionDoesNotSpanConnections(t *testing.T) {
	f := start(t, client.Config{})
	f.publish(f.declare(client.Queue{Name: "q"}), "job")
	f.declare(client.Queue{Name: "out"})
	f.ok(f.ch.UseTransactions(f.ctx))
	job := f.pull("q")
	f.publish("out", "first half")
	f.reconnect()
	f.publish("out", "second half")
	f.is(f.ch.Commit(f.ctx), client.ErrDisconnected)

	f.publish("out", "the result of a job that went back")
	f.is(job.Ack(), client.ErrStale)
	f.is(f.ch.Commit(f.ctx), client.ErrDisconnected)

	f.publish("out", "whole")
	f.waiting("out", 0)
	f.ok(f.ch.Commit(f.ctx))
	f.waiting("out", 1)
}

func TestHeartbeats(t *testing.T) {
	f := start(t, client.Config{Heartbeat: 500 * time.Millisecond})
	// Nothing but heartbeats passes until this message expires, three intervals on.
	c := f.consume(f.declare(client.Queue{Name: "late"}), client.ConsumeOptions{})
	f.declare(client.Queue{Name: "timer", Args: client.Args{"x-message-ttl": "1500", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "late"}})
	f.publish("timer", "m")
	f.next(c, "m")
	if len(f.events) > 0 {
		t.Fatalf("an idle connection was lost: %v", <-f.events)
	}
	f.proxy.latest().deaf.Store(true)
	if err := f.await(client.Disconnected); !strings.Contains(err.Error(), "missed heartbeats") {
		t.Error(err)
	}
	f.next(c, "m")
}

func TestNoReconnect(t *testing.T) {
	f := start(t, client.Config{NoReconnect: true})
	c := f.consume(f.declare(client.Queue{}), client.ConsumeOptions{})
	f.broker.Stop()
	f.is(c.Handle(f.ctx, client.Delivery.Ack), client.ErrClosed, client.ErrDisconnected)
	if refusal, _ := errors.AsType[*client.Error](f.conn.Err()); refusal == nil || refusal.Code != 320 {
		t.Errorf("got %v", f.conn.Err())
	}
}

func TestEveryConfirmedMessageArrivesThroughCuts(t *testing.T) {
	f := start(t, client.Config{})
	f.declare(client.Queue{Name: "q", Durable: true})
	c := f.consume("q", client.ConsumeOptions{Prefetch: 20, Buffer: 8})
	var p *client.Producer
	p = f.ch.Producer(client.ProducerOptions{MaxInFlight: 16, OnConfirm: func(ctx context.Context, c client.Confirm) {
		if errors.Is(c.Err, client.ErrUnknownFate) {
			c.Err = p.Publish(ctx, c.Message)
		}
		if c.Err != nil && f.conn.Err() == nil {
			t.Error(c.Err)
		}
	}})
	const publishers, each = 4, 250
	var publishing sync.WaitGroup
	for publisher := range publishers {
		publishing.Go(func() {
			for i := range each {
				if err := p.Publish(f.ctx, to("q", fmt.Sprint(publisher, i))); err != nil {
					t.Error(err)
				}
			}
		})
	}
	seen := map[string]bool{}
	f.ok(c.Handle(f.ctx, func(d client.Delivery) error {
		if body := string(d.Body); !seen[body] {
			if seen[body] = true; len(seen) == publishers*each {
				return c.Cancel(f.ctx)
			} else if len(seen)%300 == 0 {
				f.proxy.cut()
			}
		}
		return d.Ack()
	}))
	publishing.Wait()
	if err := p.Flush(f.ctx); err != nil {
		f.is(err, client.ErrUnknownFate)
	}
}
