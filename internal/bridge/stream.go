package bridge

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// This file keeps a shovel's place in a stream such that it passes over no message.

// The places to begin at that move as the stream grows.
const fromNext, fromLast = "next", "last"

// answerTimeout is how long a stream gets to send a message that it is known to have.
const answerTimeout = 30 * time.Second

// startsAt returns x-stream-offset, if that is text.
func (s *shovel) startsAt() string {
	if _, given := s.ConsumerArguments.Get(message.HeaderOffset); !given {
		return fromNext
	}
	start, _ := s.ConsumerArguments.Text(message.HeaderOffset)
	return start
}

func (s *shovel) startsAtEnd() bool { return s.startsAt() == fromNext || s.startsAt() == fromLast }

// prepareStream waits for a missing stream. With no arguments it would declare a classic queue, which keeps the stream from being declared.
func (s *shovel) prepareStream(ctx context.Context, source *connection, t *tally) (*wire.QueueDeclareOk, error) {
	found, err := prepareQueue(ctx, source, &s.Source, !s.Source.Predeclared && len(s.Source.QueueArguments) > 0)
	// RabbitMQ has the same code, with another text, for a queue whose node is down.
	missing := refusedWith(err, wire.NotFound) && (source.isLeveret() || strings.Contains(err.Error(), "no queue '"))
	if missing && (t.Offset != nil || s.startsAtEnd()) { // all that it will have is new
		t.startOver()
		return nil, cmp.Or(t.flush(), err)
	}
	return found, err
}

// findPlace checks the place that the shovel has. If it has none and is to begin at the end, it fixes that
// as an offset, or it would miss what comes while it is away. counted is what the source says that the stream holds.
func (s *shovel) findPlace(source *connection, counted uint32, t *tally) error {
	switch {
	case t.Mark == nil && (t.Offset != nil || !s.startsAtEnd()):
		return nil
	case counted == 0 && source.isLeveret(): // RabbitMQ's count lags
		t.startOver()
		return nil
	}
	ctx := s.bridge.ctx // with no timeout, since an empty stream may stay so
	l, err := s.bridge.openLookout(ctx, s.Source.Queue)
	if err != nil {
		return err
	}
	defer l.Close() //nolint:errcheck // it has changed nothing
	if t.Mark == nil {
		return s.findEnd(ctx, l, counted, t)
	}
	same, err := s.hasMark(ctx, l, *t.Mark)
	if err == nil && !same {
		s.bridge.report.logger.Info("a shovel reads its stream from the start, since that no longer has the last message that it moved", "offset", t.Mark.Offset)
		t.startOver()
	}
	return err
}

// findEnd also watches for a new message, so that none is missed while it waits to see that RabbitMQ's last batch has ended.
func (s *shovel) findEnd(ctx context.Context, l *lookout, counted uint32, t *tally) error {
	first := s.startsAt()
	l.watch(first, field.String(first))
	if first == fromNext {
		l.watch(fromLast, field.String(fromLast))
	}
	var last *bridges.Mark
	for began := time.Now(); ; {
		tag, seen, err := l.next(ctx)
		switch {
		case err != nil:
			return err
		case seen != nil && tag == first:
			t.goOnAt(*seen)
			return nil
		case seen != nil && l.isLeveret(): // whose "last" is one message
			t.goOnAfter(*seen)
			return nil
		case seen != nil:
			last = seen
		case last != nil:
			t.goOnAfter(*last)
			return nil
		case counted == 0:
			t.startOver()
			return nil
		case time.Since(began) > answerTimeout: // as for a compressed batch. Its first message will give it a place.
			return nil
		}
	}
}

// hasMark reports whether the stream has that message. If not, it is another stream, or retention has
// removed all up to there, and in both cases all that it has is new. An empty stream is waited for: silence
// proves nothing, and to take a slow broker's for proof would move its whole stream again.
func (s *shovel) hasMark(ctx context.Context, l *lookout, mark bridges.Mark) (bool, error) {
	const atMark = "mark"
	l.watch(atMark, field.Int(mark.Offset))
	l.watch(fromLast, field.String(fromLast))
	var firstSeen time.Time
	reachesMark := false
	for {
		tag, seen, err := l.next(ctx)
		if seen != nil && firstSeen.IsZero() {
			firstSeen = time.Now()
		}
		reachesMark = reachesMark || seen != nil && seen.Offset > mark.Offset
		overdue := time.Since(firstSeen) > answerTimeout
		switch {
		case err != nil:
			return false, err
		case firstSeen.IsZero():
			s.bridge.report.enter(bridges.Running)
		case seen != nil && seen.Offset == mark.Offset:
			return *seen == mark, nil
		case seen != nil && seen.Offset > mark.Offset && tag == atMark:
			return false, nil
		case reachesMark && overdue:
			return false, fmt.Errorf("the stream has sent nothing from offset %d for %s, though it goes further", mark.Offset, answerTimeout)
		case !reachesMark && (seen == nil || overdue || l.isLeveret()): // RabbitMQ's "last" is a batch, and a replica may be catching up
			return false, nil
		}
	}
}
