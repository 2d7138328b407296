package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// A streamCopy reads a stream up to an offset. The tag of each delivery that it gives to the outlet is the message's offset.
type streamCopy struct {
	*run
	next, last int64 // the offset that should come next, and the one that ends the copy
	afterGap   int64 // the first offset that came after some were skipped, or 0
	err        error
}

// copyStream copies the messages that the stream has when it starts. counted is about how many that is.
func (r *run) copyStream(ctx context.Context, counted int) error {
	if r.Move {
		return errors.New("source: only its retention removes a stream's messages, so leave out --move")
	}
	s := streamCopy{run: r}
	if err := s.findRange(ctx, counted); err != nil {
		return atSource(err)
	}
	r.NextOffset = new(s.next)
	if s.next > s.last {
		return nil
	}
	r.Ready = int(s.last - s.next + 1)
	r.Progress(0, r.Ready)
	readFrom(r.from, r.FromQueue, "", field.Int(s.next), window)
	s.relay(ctx)

	out := r.destination
	r.Confirmed, r.NextOffset = out.confirmed, new(s.next)
	if left := out.unconfirmed(); len(left) > 0 {
		first := int64(left[0].tag)
		r.NextOffset, r.InDoubt = &first, int(s.next-first)-len(out.refused)
	}
	if out.err == nil && s.err == nil && *r.NextOffset <= s.last {
		return errors.New("interrupted")
	}
	return cmp.Or(atDestination(out.err), atSource(s.err), atSource(s.checkRetention(ctx)))
}

// findRange asks for the first offset, the count and the last offset in that order. Retention
// and publishers can then only make the count lower than the offsets between the two.
func (s *streamCopy) findRange(ctx context.Context, counted int) (err error) {
	if counted > 0 {
		if s.next, err = s.firstOffset(ctx); err != nil {
			return err
		}
		now, err := inspect(ctx, s.from, s.FromQueue)
		if err != nil {
			return err
		}
		counted = now.ready
	}
	if s.last, err = s.lastOffset(ctx, counted); err != nil {
		return err
	}
	if outside := int64(counted) - (s.last - s.next + 1); outside > 0 {
		if !s.AllowGaps {
			return errGap(fmt.Sprintf("%d of its offsets, outside those from %d to %d", outside, s.next, s.last))
		}
		s.Skipped = outside
	}
	if s.Mark != nil && s.Mark.Offset >= s.next { // or else retention has removed what would tell
		if s.DeclaredAnew, err = s.lacksMark(ctx); err != nil {
			return err
		}
	}
	if s.Offset != nil && !s.DeclaredAnew {
		s.next = *s.Offset
	}
	if s.next > s.last+1 {
		return fmt.Errorf("offset %d is past the end of the stream; the most that a copy can begin at is %d", s.next, s.last+1)
	}
	return nil
}

func (s *streamCopy) lacksMark(ctx context.Context) (bool, error) {
	if s.Mark.Offset > s.last {
		return true, nil
	}
	found, err := s.markAt(ctx, field.Int(s.Mark.Offset))
	return found != *s.Mark, err
}

// errGap leaves the choice to the user, since AMQP does not tell a harmless gap from a loss.
func errGap(offsets string) error {
	return fmt.Errorf("the stream sends no message for %s. RabbitMQ spends offsets on its consumers' stored offsets, which does no harm; "+
		"but retention leaves such a gap too, and so does a compressed sub-batch, which RabbitMQ withholds over AMQP 0-9-1. To pass over gaps, add --allow-gaps", offsets)
}

// relay passes messages on until the last, a failure or an interruption, and then waits for the answers that are due.
func (s *streamCopy) relay(ctx context.Context) {
	out, interrupted := s.destination, ctx.Done()
	stall := time.NewTimer(stallTimeout)
	defer stall.Stop()
	var checkpoints <-chan time.Time
	if s.Checkpoint != nil {
		checkpoints = time.Tick(time.Second)
	}
	for {
		wantsMore := s.next <= s.last && s.err == nil && out.err == nil && ctx.Err() == nil
		if !wantsMore && !out.awaitsAnswers() {
			return
		}
		source, silence := s.from.Events, stall.C
		if !wantsMore || !out.hasRoom() {
			source, silence = nil, nil
		}
		if len(source)+len(out.conn.Events) == 0 {
			s.from.Flush()
			out.conn.Flush()
		}
		select {
		case e, open := <-source:
			stall.Reset(stallTimeout)
			s.err = s.receive(e, open)
		case e, open := <-out.conn.Events:
			stall.Reset(stallTimeout)
			out.receive(e, open, func(uint64) {})
			s.Progress(out.confirmed, s.Ready)
		case <-silence:
			s.err = errStalled
		case <-checkpoints:
			s.checkpoint()
		case <-interrupted:
			interrupted = nil
		}
	}
}

func (s *streamCopy) checkpoint() {
	next := s.next
	if left := s.destination.unconfirmed(); len(left) > 0 {
		next = int64(left[0].tag)
	}
	s.Checkpoint(next, s.NextMark)
}

func (s *streamCopy) receive(e amqpclient.Event, open bool) error {
	if !open {
		return s.from.Err()
	}
	switch m := e.Method.(type) {
	case *wire.BasicCancel:
		return errors.New("the stream was deleted")
	case *wire.BasicDeliver:
		if m.DeliveryTag%ackBatch == 0 { // which only makes room for more
			s.from.Send(&wire.BasicAck{DeliveryTag: m.DeliveryTag, Multiple: true})
		}
		return s.take(m, e)
	}
	return nil
}

func (s *streamCopy) take(m *wire.BasicDeliver, e amqpclient.Event) error {
	offset, p, err := splitOffset(e.Properties)
	if err != nil || offset < s.next { // RabbitMQ reads again from its own place when a stream's leader changes
		return err
	}
	properties, err := message.WrapProperties(p.Append(nil), m.Exchange, m.RoutingKey)
	if err != nil {
		return err
	}
	if offset > s.next {
		if !s.AllowGaps {
			return errGap(fmt.Sprintf("offsets %d to %d", s.next, offset-1))
		}
		s.Skipped += offset - s.next
		s.Ready -= int(min(offset, s.last) - s.next)
		s.afterGap = cmp.Or(s.afterGap, offset)
	}
	s.destination.publish(delivery{uint64(offset), e.Origin, properties, e.Body})
	s.next, s.NextMark = offset+1, new(bridges.MarkOf(offset, m.RoutingKey, &p, e.Body))
	return nil
}

// checkRetention fails a copy that the stream's retention has overtaken, even if gaps
// are allowed. If the stream still has a message from before the first gap, retention has made none.
func (s *streamCopy) checkRetention(ctx context.Context) error {
	if s.afterGap == 0 || s.err != nil {
		return nil
	}
	first, err := s.firstOffset(ctx)
	if err == nil && first >= s.afterGap {
		return fmt.Errorf("the stream now begins at offset %d, so its retention may have removed messages before they were copied", first)
	}
	return err
}
