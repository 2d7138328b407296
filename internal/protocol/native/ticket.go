package native

import (
	"strings"

	"github.com/leveret-mq/leveret/internal/core/session"
)

// A ticket is what the response to a publish repeats.
type ticket struct {
	memo               string // the req_id, the producer_tag and the message's id
	reqIDSize, tagSize int
	noResponse         bool
}

func (t ticket) reqID() string       { return t.memo[:t.reqIDSize] }
func (t ticket) producerTag() string { return t.memo[t.reqIDSize:][:t.tagSize] }
func (t ticket) msgID() string       { return t.memo[t.reqIDSize+t.tagSize:] }

// options packs a ticket for the broker, which gives it back in the receipt. Its sizes have been checked.
func (t ticket) options() session.PublishOptions {
	id := uint64(t.reqIDSize)<<16 | uint64(t.tagSize)<<8
	if t.noResponse {
		id |= 1
	}
	return session.PublishOptions{MustRoute: true, Confirm: true, ID: id, Memo: t.memo}
}

func ticketOf(r *session.Receipt) ticket {
	return ticket{r.Memo, int(uint8(r.ID >> 16)), int(uint8(r.ID >> 8)), r.ID&1 != 0}
}

// tickets cuts the memos of one read from a few allocations. Their receipts come at about the same time.
type tickets struct{ memos strings.Builder }

const maxMemos = 4 << 10

func (ts *tickets) issue(p *publication) ticket {
	m := &ts.memos
	if size := len(p.reqID) + len(p.producerTag) + len(p.properties.MessageID); size > m.Cap()-m.Len() {
		room := max(size, min(4*m.Cap(), maxMemos))
		m.Reset()
		m.Grow(room)
	}
	start := m.Len()
	m.Write(p.reqID)
	m.Write(p.producerTag)
	m.Write(p.properties.MessageID)
	return ticket{m.String()[start:], len(p.reqID), len(p.producerTag), p.noResponse}
}
