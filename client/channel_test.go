package client_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/client"
)

func TestDeclareInspectPurgeAndErase(t *testing.T) {
	f := start(t, client.Config{})
	f.is(f.ch.InspectExchange(f.ctx, "x"), client.ErrNotFound)
	f.ok(f.ch.DeclareExchange(f.ctx, client.Exchange{Name: "x"}))
	f.ok(f.ch.InspectExchange(f.ctx, "x"))
	f.is(f.ch.DeclareExchange(f.ctx, client.Exchange{Name: "x", Type: "topic"}), client.ErrPrecondition)
	f.is(f.ch.DeclareExchange(f.ctx, client.Exchange{Name: "amq.mine"}), client.ErrAccessRefused)
	f.declare(client.Queue{Name: "q", Exclusive: true})
	f.is(failure(f.other().InspectQueue(f.ctx, "q")), client.ErrLocked)
	f.ok(f.ch.Bind(f.ctx, client.Binding{Exchange: "x", Queue: "q"}))
	f.is(f.ch.EraseExchange(f.ctx, "x", client.IfUnused), client.ErrPrecondition)
	f.ok(f.ch.EraseExchange(f.ctx, "x"))

	f.publish("q", "a", "b")
	f.is(failure(f.ch.EraseQueue(f.ctx, "q", client.IfEmpty)), client.ErrPrecondition)
	if n, err := f.ch.PurgeQueue(f.ctx, "q"); n != 2 || err != nil {
		t.Errorf("purged %d, %v", n, err)
	}
	c := f.consume("q", client.ConsumeOptions{})
	f.is(failure(f.ch.EraseQueue(f.ctx, "q", client.IfEmpty, client.IfUnused)), client.ErrPrecondition)
	f.ok(failure(f.ch.Publish(f.ctx, client.Message{RoutingKey: "q", Choice: client.Pull})))
	if n, err := f.ch.EraseQueue(f.ctx, "q"); n != 1 || err != nil {
		t.Errorf("erased %d, %v", n, err)
	}
	f.is(c.Handle(f.ctx, client.Delivery.Ack), client.ErrCancelled)

	refusal, _ := errors.AsType[*client.Error](failure(f.ch.InspectQueue(f.ctx, "q")))
	if refusal == nil || refusal.Code != 404 || !strings.HasPrefix(refusal.Reason, "NOT_FOUND - no queue 'q'") {
		t.Errorf("got %v", refusal)
	}
}

func TestBindings(t *testing.T) {
	f := start(t, client.Config{})
	f.declare(client.Queue{Name: "q"})
	routed := func(want error, exchange, key string, headers ...client.Field) {
		t.Helper()
		f.is(failure(f.ch.Publish(f.ctx, client.Message{Exchange: exchange, RoutingKey: key, Headers: headers})), want)
	}
	direct := client.Binding{Exchange: "amq.direct", Queue: "q"}
	onward := client.Binding{Exchange: "amq.topic", ToExchange: "amq.direct"}
	for _, b := range []client.Binding{direct, onward} {
		for _, b.Key = range []string{"", "a", "\xff"} {
			f.ok(f.ch.Bind(f.ctx, b))
			routed(nil, b.Exchange, b.Key)
		}
	}
	for _, b := range []client.Binding{onward, direct} {
		f.ok(f.ch.Unbind(f.ctx, b)) // the empty key is a key
		routed(client.ErrUnroutable, b.Exchange, "")
		routed(nil, b.Exchange, "a")
		f.ok(f.ch.UnbindAll(f.ctx, b))
		routed(client.ErrUnroutable, b.Exchange, "a")
		routed(client.ErrUnroutable, b.Exchange, "\xff")
	}

	f.ok(f.ch.Bind(f.ctx, client.Binding{Exchange: "amq.headers", Queue: "q", Args: client.Table{{Name: "n", Value: client.Int32(1)}}}))
	routed(nil, "amq.headers", "", client.Field{Name: "n", Value: client.Int64(1)})
	routed(client.ErrUnroutable, "amq.headers", "", client.Field{Name: "n", Value: client.String("1")})
	if f.ch.Bind(f.ctx, client.Binding{Exchange: "amq.direct", Queue: "q", ToExchange: "amq.topic"}) == nil {
		t.Error("a binding with two destinations was taken")
	}
}

func TestWhatTheBrokerWouldHangUpOnIsRefusedHere(t *testing.T) {
	f := start(t, client.Config{NoReconnect: true}, func(c *leveret.Config) { c.MaxMessageSize = 1 << 20 })
	f.declare(client.Queue{Name: "q"})
	f.is(f.ch.PublishUnconfirmed(f.ctx, client.Message{RoutingKey: "q", Body: make([]byte, 2<<20)}), client.ErrTooLarge)
	f.is(f.ch.PublishUnconfirmed(f.ctx, client.Message{RoutingKey: "q", Headers: client.Table{{Value: make(client.Bytes, 1<<20)}}}), client.ErrTooLarge)
	loop := client.Table{{}}
	loop[0].Value = client.Array{loop}
	f.is(f.ch.PublishUnconfirmed(f.ctx, client.Message{RoutingKey: "q", Headers: loop}), client.ErrPrecondition)
	f.is(f.ch.Bind(f.ctx, client.Binding{Exchange: "amq.headers", Queue: "q", Args: loop}), client.ErrPrecondition)
	if err := failure(f.ch.InspectQueue(f.ctx, "\xff")); err == nil || !strings.Contains(err.Error(), "UTF-8") {
		t.Errorf("got %v", err)
	}
	badTag := f.ch.Producer(client.ProducerOptions{Tag: "\xff"})
	for _, err := range []error{f.ch.PublishUnconfirmed(f.ctx, client.Message{Exchange: "\xff"}), badTag.Publish(f.ctx, to("q", "m"))} {
		if err == nil || !strings.Contains(err.Error(), "UTF-8") {
			t.Errorf("got %v", err)
		}
	}
	largest := strings.Repeat("0123456789abcdef", 1<<16)
	f.publish("q", largest, largest)
	if string(f.pull("q").Body) != largest {
		t.Error("the pulled body differs")
	}
	f.next(f.consume("q", client.ConsumeOptions{}), largest)
}

func TestProducerConfirmsEachMessage(t *testing.T) {
	f := start(t, client.Config{})
	f.declare(client.Queue{Name: "q", Durable: true})
	confirms := map[string]client.Confirm{}
	p := f.ch.Producer(client.ProducerOptions{Tag: "p", OnConfirm: func(_ context.Context, c client.Confirm) { confirms[string(c.Message.Body)] = c }})
	f.ok(p.Publish(f.ctx, to("q", "kept")))
	f.ok(p.Publish(f.ctx, to("nowhere", "lost")))
	f.is(p.Flush(f.ctx), client.ErrUnroutable)
	f.ok(p.Flush(f.ctx))
	if c := confirms["kept"]; !c.OK || c.Err != nil || c.Status != "confirmed" || c.ProducerTag != "p" || c.Message.ID != f.pull("q").ID {
		t.Errorf("got %+v", c)
	}
	if c := confirms["lost"]; c.OK || !errors.Is(c.Err, client.ErrUnroutable) || !strings.Contains(c.Status, "'nowhere'") {
		t.Errorf("got %+v", c)
	}

	f.ok(f.ch.PublishUnconfirmed(f.ctx, to("nowhere", "m")))
	f.is(f.await(client.Failed), client.ErrUnroutable)
}

func TestProducerBoundsWhatIsInFlight(t *testing.T) {
	f := start(t, client.Config{})
	f.declare(client.Queue{Name: "q"})
	p := f.ch.Producer(client.ProducerOptions{MaxInFlight: 2})
	f.proxy.latest().held.Lock()
	f.ok(errors.Join(p.Publish(f.ctx, to("q", "1")), p.Publish(f.ctx, to("q", "2"))))
	f.is(p.Publish(briefly(t), to("q", "3")), context.DeadlineExceeded)
	f.is(p.Flush(briefly(t)), context.DeadlineExceeded)
	f.proxy.latest().held.Unlock()
	f.ok(p.Flush(f.ctx))
	f.waiting("q", 2)
}

func TestAConfirmCallbackMayPublishAgain(t *testing.T) {
	f := start(t, client.Config{})
	f.declare(client.Queue{Name: "q"})
	var p *client.Producer
	p = f.ch.Producer(client.ProducerOptions{MaxInFlight: 1, OnConfirm: func(ctx context.Context, c client.Confirm) {
		if c.OK {
			return
		}
		if err := errors.Join(failure(f.ch.InspectQueue(ctx, "q")), p.Publish(ctx, to("q", "again"))); err != nil || p.Flush(ctx) == nil {
			t.Errorf("in the callback: %v", err)
		}
	}})
	for i := range 20 {
		f.ok(p.Publish(f.ctx, to("nowhere", fmt.Sprint(i))))
	}
	f.is(p.Flush(f.ctx), client.ErrUnroutable)
	f.waiting("q", 20)
}

func TestTransactions(t *testing.T) {
	f := start(t, client.Config{})
	f.publish(f.declare(client.Queue{Name: "in", Durable: true}), "job")
	f.declare(client.Queue{Name: "out", Durable: true})
	f.is(f.ch.Commit(f.ctx), client.ErrPrecondition)
	f.ok(f.ch.UseTransactions(f.ctx))
	f.is(failure(f.ch.Publish(f.ctx, to("nowhere", "m"))), client.ErrUnroutable)
	job := f.pull("in")
	for _, end := range []func(context.Context) error{f.ch.Rollback, f.ch.Commit} {
		f.publish("out", "result")
		f.ok(f.ch.Ack(f.ctx, job.Tag))
		f.waiting("out", 0)
		f.ok(end(f.ctx))
	}
	f.waiting("out", 1)

	f.publish(f.declare(client.Queue{Name: "brief"}), "m")
	f.ok(failure(f.ch.EraseQueue(f.ctx, "brief")))
	f.is(f.ch.Commit(f.ctx), client.ErrUnroutable)

	f.ok(f.ch.Close(f.ctx))
	f.ch = f.other()
	f.waiting("in", 0)
}
