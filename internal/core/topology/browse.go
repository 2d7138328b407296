package topology

import (
	"fmt"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/queue"
)

// MaxPage is the most messages that one peek returns or one step moves.
const MaxPage = 1000

const cursorFormat = "%d-%d-%d"

// parseCursor reads what formatCursor wrote. The empty cursor is the start.
func parseCursor(text string, count int) (c queue.Cursor, err error) {
	if count < 1 || count > MaxPage {
		return c, fault.New(fault.PreconditionFailed, "the count must be from 1 to %d, not %d", MaxPage, count)
	}
	if text == "" {
		return c, nil
	}
	if _, err := fmt.Sscanf(text, cursorFormat, &c.Rank, &c.Seq, &c.End); err != nil || formatCursor(c) != text {
		return c, fault.New(fault.PreconditionFailed, "%s is not a cursor that the broker gave", fault.Quote(text))
	}
	return c, nil
}

func formatCursor(c queue.Cursor) string {
	if c == (queue.Cursor{}) {
		return ""
	}
	return fmt.Sprintf(cursorFormat, c.Rank, c.Seq, c.End)
}

// A Peeked message is as its next consumer would get it.
type Peeked struct {
	Message     message.Message
	Redelivered bool
	Offset      *uint64 // nil unless it is in a stream
}

// A Page is some of a queue's ready messages, in the order of their delivery.
type Page struct {
	Messages []Peeked
	Next     string // the cursor of the next page, or "" after the last
}

// Peek returns up to count ready messages, fewer if they are large, and changes
// nothing. It may look into an exclusive queue (X3).
func (q *Queue) Peek(by *Actor, cursor string, count int) (page Page, err error) {
	from, err := parseCursor(cursor, count)
	if err != nil {
		return page, err
	}
	err = q.whenInService(func() error {
		found, next, err := q.messages.Browse(from, count, &by.Effects)
		page.Next = formatCursor(next)
		for _, d := range found {
			page.Messages = append(page.Messages, Peeked{q.Present(d), d.Redelivered, q.OffsetOf(d)})
		}
		return err
	})
	return page, err
}
