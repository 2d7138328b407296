package bridge

import (
	"fmt"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// saveEvery is how often the place in a stream is saved, and so about how much is read again after a crash.
const saveEvery = time.Second

// A ledger is the deliveries that have not been acked at the source yet.
type ledger struct {
	open []*parcel // in the order of their tags
}

// takeDone removes those that are done, and returns their acks. Unless all are asked for it stops
// at the first that is not, which saves acks when confirms merely come out of order.
func (l *ledger) takeDone(all bool) (acks []*wire.BasicAck, count int, lastInRow *parcel) {
	for count < len(l.open) && l.open[count].done {
		count++
	}
	if count > 0 {
		lastInRow = l.open[count-1]
		acks = append(acks, &wire.BasicAck{DeliveryTag: lastInRow.tag, Multiple: true})
		clear(l.open[:count])
		l.open = l.open[count:]
	}
	if all {
		l.open = slices.DeleteFunc(l.open, func(p *parcel) bool {
			if p.done {
				acks = append(acks, &wire.BasicAck{DeliveryTag: p.tag})
				count++
			}
			return p.done
		})
	}
	return acks, count, lastInRow
}

// A tally is the progress of a shovel that must remember it.
type tally struct {
	bridges.Progress
	followsStream bool
	unsaved       bool
	save          func(bridges.Progress) error
}

// advance comes before the acks are sent. A count is saved at once, so that a crash
// cannot make the shovel take more than it was asked to.
func (t *tally) advance(count int, lastInRow *parcel) error {
	if t.followsStream && lastInRow != nil {
		t.goOnAfter(lastInRow.mark)
	}
	if t.Remaining == nil {
		return nil
	}
	t.Remaining, t.unsaved = new(*t.Remaining-int64(count)), true
	return t.flush()
}

// These three set the place in a stream.

func (t *tally) goOnAt(m bridges.Mark)    { t.Offset, t.Mark, t.unsaved = new(m.Offset), &m, true }
func (t *tally) goOnAfter(m bridges.Mark) { t.Offset, t.Mark, t.unsaved = new(m.Offset+1), &m, true }

func (t *tally) startOver() {
	if t.Offset == nil || t.Mark != nil {
		t.Offset, t.Mark, t.unsaved = new(int64(0)), nil, true
	}
}

func (t *tally) flush() error {
	if !t.unsaved {
		return nil
	}
	if err := t.save(t.Progress); err != nil {
		return fmt.Errorf("cannot save how far the shovel has come: %w", err)
	}
	t.unsaved = false
	return nil
}

func (t *tally) finished() bool { return t.Remaining != nil && *t.Remaining <= 0 }
