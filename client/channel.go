package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// A Channel is an ordered stream of requests in one virtual host. A refused
// request leaves it open.
type Channel struct {
	conn      *Conn
	id, vhost string
	life      context.Context // its cause is why the channel ended
	end       context.CancelCauseFunc

	transactional atomic.Bool
	txLink        atomic.Pointer[link] // where the open transaction began
	resender      resender

	// Guarded by conn.mu.
	consumers map[string]*Consumer
	prefetch  uint32
}

// Channel opens a channel in a virtual host. An empty name is the one in the
// URL that was dialled, or "/".
func (c *Conn) Channel(ctx context.Context, vhost string) (*Channel, error) {
	ch := &Channel{conn: c, id: c.nextID(), vhost: cmp.Or(vhost, c.vhost), consumers: map[string]*Consumer{}}
	ch.resender.channel, ch.resender.answered.L = ch, &ch.resender.mu
	k := ch.openCall()
	k.accepted = func(*link, *pb.Response) {
		ch.life, ch.end = context.WithCancelCause(c.life)
		c.channels[ch.id] = ch
	}
	k.abandoned = func() { _ = ch.Close(c.life) }
	if err := c.call(ctx, k); err != nil {
		return nil, err
	}
	return ch, nil
}

func (ch *Channel) openCall() call {
	r := &pb.OpenChannelRequest{ReqId: ch.conn.nextID(), ChannelId: ch.id, VhostName: ch.vhost}
	return call{id: r.ReqId, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_OpenChannel{OpenChannel: r}}}
}

func (ch *Channel) closeCall() call {
	r := &pb.CloseChannelRequest{ReqId: ch.conn.nextID(), ChannelId: ch.id, VhostName: ch.vhost}
	return call{id: r.ReqId, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_CloseChannel{CloseChannel: r}}}
}

// Close ends the channel and its consumers. Its unacked deliveries go back to
// their queues. Closing it again does nothing.
func (ch *Channel) Close(ctx context.Context) error {
	ch.conn.mu.Lock()
	if ch.life.Err() != nil {
		ch.conn.mu.Unlock()
		return nil
	}
	ch.release()
	ch.finish(ErrClosed)
	wait := ch.conn.farewell(ch.closeCall())
	ch.conn.mu.Unlock()
	return wait(ctx)
}

// release comes before an orderly close. conn.mu is held.
func (ch *Channel) release() {
	for _, consumer := range ch.consumers {
		consumer.release()
	}
}

// finish ends the channel on this side. conn.mu is held.
func (ch *Channel) finish(cause error) {
	ch.end(cause)
	delete(ch.conn.channels, ch.id)
	for _, consumer := range ch.consumers {
		consumer.finish(cause)
	}
}

// lose is finish for a channel that the broker closed or would not reopen.
func (ch *Channel) lose(refusal error) {
	if ch.life.Err() == nil {
		err := fmt.Errorf("%w: %w", ErrClosed, refusal)
		ch.finish(err)
		ch.conn.emit(Failed, err)
	}
}

// SetPrefetch limits the unacked deliveries of the channel's consumers
// together; 0 is no limit. [ConsumeOptions] has a limit for each.
func (ch *Channel) SetPrefetch(ctx context.Context, count int) error {
	k := ch.prefetchCall(clamp(count))
	k.accepted = func(*link, *pb.Response) { ch.prefetch = clamp(count) }
	return ch.do(ctx, k)
}

func (ch *Channel) prefetchCall(count uint32) call {
	r := &pb.SetPrefetchRequest{ReqId: ch.conn.nextID(), ChannelId: ch.id, VhostName: ch.vhost, Count: count, ChannelWide: true}
	return call{id: r.ReqId, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_SetPrefetch{SetPrefetch: r}}}
}

func clamp(count int) uint32 { return uint32(min(max(count, 0), math.MaxInt32)) }

// UseTransactions makes every later publish, ack and reject on the channel
// wait for a Commit. A confirm then means only that the broker holds the
// message for that commit.
func (ch *Channel) UseTransactions(ctx context.Context) error {
	k := ch.selectCall()
	k.accepted = func(*link, *pb.Response) { ch.transactional.Store(true) }
	return ch.do(ctx, k)
}

func (ch *Channel) selectCall() call {
	r := &pb.TxSelectRequest{ReqId: ch.conn.nextID(), ChannelId: ch.id, VhostName: ch.vhost}
	return call{id: r.ReqId, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_TxSelect{TxSelect: r}}}
}

// stage notes that the open transaction has a part on l, unless the attempt
// to send that part moves on to another link.
func (ch *Channel) stage(l *link, sendErr error) {
	if ch.transactional.Load() && !errors.Is(sendErr, errLinkDown) {
		ch.txLink.CompareAndSwap(nil, l)
	}
}

// spoil makes the open transaction fail, as a part of it needs a lost link.
func (ch *Channel) spoil(lost *link) {
	if ch.transactional.Load() {
		ch.txLink.Store(lost)
	}
}

// Commit applies the open transaction and starts the next. If part of it was
// lost with a connection, Commit rolls the rest back and returns
// [ErrDisconnected]. With no answer, the error matches [ErrUnknownFate].
func (ch *Channel) Commit(ctx context.Context) error {
	r := &pb.TxCommitRequest{ReqId: ch.conn.nextID(), ChannelId: ch.id, VhostName: ch.vhost}
	k := call{id: r.ReqId, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_TxCommit{TxCommit: r}}}
	return ch.conn.withLink(ctx, ch.life, func(l *link) error {
		began := ch.txLink.Swap(nil)
		if began != nil && began != l {
			ch.spoil(began) // until the rollback is known to have happened
			if err := ch.Rollback(ctx); err != nil {
				return err
			}
			return fmt.Errorf("%w during the transaction, which was rolled back", ErrDisconnected)
		}
		request, outcome := ch.conn.prepare(l, k)
		if err := l.send(ctx, request); err != nil {
			if began != nil {
				ch.stage(began, nil)
			}
			return err
		}
		_, err := outcome.wait(ctx, nil)
		return fate(err)
	})
}

// Rollback drops the open transaction. Deliveries that it would have settled
// stay unacked.
func (ch *Channel) Rollback(ctx context.Context) error {
	r := &pb.TxRollbackRequest{ReqId: ch.conn.nextID(), ChannelId: ch.id, VhostName: ch.vhost}
	return ch.do(ctx, call{
		id: r.ReqId, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_TxRollback{TxRollback: r}},
		accepted: func(*link, *pb.Response) { ch.txLink.Store(nil) },
	})
}
