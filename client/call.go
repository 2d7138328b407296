package client

import (
	"context"
	"errors"

	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// A call is a request whose caller waits for the response.
type call struct {
	envelope *pb.ClientEnvelope
	id       string
	// staged marks a request that a transaction holds back.
	staged bool
	// accepted runs on the reader, with Conn.mu held, when the response is ok. So
	// its effect is in place before the next frame and before any reconnection.
	accepted func(*link, *pb.Response)
	// abandoned undoes a request that succeeded after its caller stopped waiting.
	abandoned func()
}

// An outcome is where a call's response arrives.
type outcome struct {
	done     chan struct{}
	response *pb.Response
	err      error
}

func (c *Conn) prepare(l *link, k call) (request, *outcome) {
	o := &outcome{done: make(chan struct{})}
	reply := func(r *pb.Response, err error) {
		if err == nil && k.accepted != nil {
			c.mu.Lock()
			k.accepted(l, r)
			c.mu.Unlock()
		}
		o.response, o.err = r, err
		close(o.done)
	}
	return request{k.envelope, k.id, reply}, o
}

func (o *outcome) wait(ctx context.Context, abandoned func()) (*pb.Response, error) {
	select {
	case <-o.done:
		return o.response, o.err
	case <-ctx.Done():
	}
	if abandoned != nil {
		go func() {
			if <-o.done; o.err == nil {
				abandoned()
			}
		}()
	}
	return nil, unanswered{ctx.Err()}
}

// callOn makes a call over one link.
func (c *Conn) callOn(ctx context.Context, l *link, k call) (*pb.Response, error) {
	r, o := c.prepare(l, k)
	if err := l.send(ctx, r); err != nil {
		return nil, err
	}
	return o.wait(ctx, k.abandoned)
}

// withLink runs send on the current link, or on the next if that one is down.
// It gives up when ctx ends, or life: the context of the Conn or of a Channel.
func (c *Conn) withLink(ctx, life context.Context, send func(*link) error) error {
	for {
		if life.Err() != nil {
			return context.Cause(life)
		}
		if ctx.Err() != nil {
			return c.whyEnded(ctx)
		}
		current := c.current.Load()
		if err := send(current.link); !errors.Is(err, errLinkDown) {
			return err
		}
		select {
		case <-current.replaced:
		case <-ctx.Done():
		case <-life.Done():
		}
	}
}

func (c *Conn) call(ctx context.Context, k call) error {
	return c.withLink(ctx, c.life, func(l *link) error {
		_, err := c.callOn(ctx, l, k)
		return err
	})
}

func (ch *Channel) call(ctx context.Context, k call) (response *pb.Response, err error) {
	err = ch.conn.withLink(ctx, ch.life, func(l *link) (err error) {
		response, err = ch.conn.callOn(ctx, l, k)
		if k.staged {
			ch.stage(l, err)
		}
		return err
	})
	return response, err
}

func (ch *Channel) do(ctx context.Context, k call) error {
	_, err := ch.call(ctx, k)
	return err
}

// farewell queues a call that ends something on the current link, and returns
// a function that waits for it. With the link down, the broker ends the thing
// by itself, so that is no error. Conn.mu is held.
func (c *Conn) farewell(k call) (wait func(context.Context) error) {
	l := c.current.Load().link
	r, o := c.prepare(l, k)
	if l.sendNow(r) != nil {
		return func(context.Context) error { return nil }
	}
	return func(ctx context.Context) error {
		if _, err := o.wait(ctx, nil); !errors.Is(err, ErrDisconnected) {
			return err
		}
		return nil
	}
}
