package client_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

var deduplicating = client.Queue{Name: "q", Durable: true, Args: client.Args{"x-deduplication-window": "600000"}}

func TestResendsArriveOnceAndInOrderAcrossARestart(t *testing.T) {
	f := start(t, client.Config{})
	f.declare(deduplicating)
	f.ch.UseResends(time.Minute)
	ids := map[string]string{}
	p := f.ch.Producer(client.ProducerOptions{OnConfirm: func(_ context.Context, c client.Confirm) { ids[c.Message.ID] = c.Status }})
	body := make([]byte, 1)
	send := func(letter byte) {
		body[0] = letter
		f.ok(p.Publish(f.ctx, client.Message{RoutingKey: "q", Body: body, Persistent: true}))
	}

	// "a" is stored and its confirm lost, and so is "b". "c" is not stored.
	f.proxy.latest().deaf.Store(true)
	other := f.other()
	send('a')
	done := make(chan error, 1)
	f.until(other, func(q client.QueueInfo, _ error) bool { return q.Messages == 1 })
	go func() { done <- failure(f.ch.Publish(f.ctx, to("q", "b"))) }()
	f.until(other, func(q client.QueueInfo, _ error) bool { return q.Messages == 2 })
	f.proxy.latest().mute.Store(true)
	send('c')
	f.proxy.aim("")
	f.proxy.cut()
	f.broker.Restart()
	f.proxy.aim(f.broker.NativeAddr())
	send('d')
	f.ok(p.Flush(f.ctx))
	f.ok(<-done)

	f.waiting("q", 4)
	for _, want := range []string{"a", "b", "c", "d"} {
		d := f.pull("q")
		check.Equal(t, string(d.Body), want)
		check.Equal(t, ids[d.ID] == "confirmed", want != "b")
	}
}

func TestAResendThatFailsLeavesTheFateUnknown(t *testing.T) {
	f := start(t, client.Config{})
	codes := make(chan uint32, 2)
	var always atomic.Bool
	f.through(f.tamper(f.proxy.listener, func(r *pb.Response) {
		switch {
		case r.GetPublish() == nil:
		case always.Load():
			r.Ok, r.Code = false, 541
		case len(codes) > 0:
			r.Ok, r.Code = false, <-codes
		}
	}))
	f.declare(deduplicating)
	f.ch.UseResends(time.Minute)
	codes <- 541
	m := to("q", "m")
	m.ID = "mine"
	id, err := f.ch.Publish(f.ctx, m)
	f.ok(err)
	check.Equal(t, id, "mine")
	f.waiting("q", 1)

	codes <- 541
	codes <- 403
	f.is(failure(f.ch.Publish(f.ctx, m)), client.ErrUnknownFate, client.ErrAccessRefused)
	check.Equal(t, failure(f.ch.Publish(f.ctx, to("nowhere", "m"))).(*client.Error).Code, 312) //nolint:errorlint // no doubt wraps it

	always.Store(true)
	f.ch.UseResends(time.Millisecond)
	f.is(failure(f.ch.Publish(f.ctx, m)), client.ErrUnknownFate, context.DeadlineExceeded)

	f.ch.UseResends(time.Minute)
	p := f.ch.Producer(client.ProducerOptions{})
	f.ok(p.Publish(f.ctx, m))
	f.ok(f.conn.Close(f.ctx))
	f.is(p.Flush(f.ctx), client.ErrUnknownFate, client.ErrClosed)
}
