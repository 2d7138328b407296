package client

import (
	"cmp"
	"context"
	"sync"
)

// A confirmer is told the outcome of a publish: exactly once, if it was sent.
// That runs on the reader, in the broker's order, and must not wait.
type confirmer interface{ confirm(receipt, error) }

// A receipt is what the broker has said of a publish. It is zero if there was no answer.
type receipt struct {
	msgID  []byte // valid only during the call
	status string
}

// sendPublish sends a prepared publication once. With a nil confirmer, it asks for no response.
func (ch *Channel) sendPublish(ctx context.Context, p *publication, to confirmer) error {
	if to != nil {
		p.id = ch.conn.lastID.Add(1)
	}
	return ch.conn.withLink(ctx, ch.life, func(l *link) error {
		err := l.publish(ctx, ch, p, to)
		ch.stage(l, err)
		return err
	})
}

// A waiter is the confirmer of a [Channel.Publish].
type waiter struct {
	done  chan struct{} // gets a token once the rest is set
	msgID []byte
	err   error
}

var waiters = sync.Pool{New: func() any { return &waiter{done: make(chan struct{}, 1)} }}

func (w *waiter) confirm(r receipt, err error) {
	w.msgID, w.err = append(w.msgID[:0], r.msgID...), err
	w.done <- struct{}{}
}

// Publish sends a message, waits until the broker has made it safe, and returns
// its id. A message that reaches no queue is [ErrUnroutable]. If the error
// matches [ErrUnknownFate], the message may have arrived; after any other
// error, it is not confirmed.
func (ch *Channel) Publish(ctx context.Context, m Message) (id string, err error) {
	p := publication{message: m}
	if err := p.prepare(); err != nil {
		return "", err
	}
	w := waiters.Get().(*waiter)
	if ch.resends() {
		m.ID = idOf(&m)
		p.message.ID = m.ID
		err = ch.resender.send(ctx, &p, w)
	} else {
		err = ch.sendPublish(ctx, &p, w)
	}
	if err != nil {
		return m.ID, err
	}
	select {
	case <-w.done:
		defer waiters.Put(w) // and not otherwise, since its answer is still to come
		return cmp.Or(m.ID, string(w.msgID)), fate(w.err)
	case <-ctx.Done():
		return m.ID, fate(unanswered{ctx.Err()})
	}
}

// PublishUnconfirmed buffers a message for sending and asks for no confirm. It
// is the fastest way to publish, and loses messages silently when the
// connection breaks. The broker's refusal is a [Failed] event.
func (ch *Channel) PublishUnconfirmed(ctx context.Context, m Message) error {
	p := publication{message: m}
	if err := p.prepare(); err != nil {
		return err
	}
	return ch.sendPublish(ctx, &p, nil)
}
