package amqp10

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
)

// A pair is two links of one name, for requests in the style of HTTP and for their replies. Either may be missing.
// Only Serve uses it.
type pair struct {
	requests, replies *link
	waiting           [][]byte // replies, which are counted in connection.unfinished
	count, credit     uint32   // of the link for replies; shared
	listed            bool     // in channel.replying
}

var paired = symbolMap(field.Table(nil).Append("paired", field.Bool(true)))

func (ch *channel) pair(l *link, m, answer *wire.Attach) error {
	if v := m.Properties.Get("paired"); v.Kind() != amqp10.KindBool || v.Unsigned() == 0 {
		return wire.Errorf(wire.InvalidField, "Link property 'paired' is not set to boolean value 'true'")
	}
	p := cmp.Or(ch.pairs[l.name], new(pair))
	half := &p.requests
	if m.Receiver {
		half = &p.replies
	}
	if *half != nil {
		return wire.Errorf(wire.PreconditionFailed, "the management link %s is attached already", fault.Quote(l.name))
	}
	if ch.pairs == nil {
		ch.pairs = map[string]*pair{}
	}
	*half, l.pair, ch.pairs[l.name], answer.Properties = l, p, p, paired
	return nil
}

func (ch *channel) unpair(l *link) {
	p := l.pair
	if p.requests == l {
		p.requests = nil
	} else {
		ch.conn.locked(func() {
			for _, reply := range p.waiting {
				ch.conn.unfinished.Remove(len(reply))
			}
			p.replies, p.waiting, p.count, p.credit = nil, nil, 0, 0
		})
	}
	switch {
	case p.requests != nil:
		ch.touch(p.requests) // its credit may have waited for those replies
	case p.replies == nil:
		delete(ch.pairs, l.name)
	}
}

// request serves one, and sends its reply as soon as the client has credit for that.
func (ch *channel) request(p *pair, d delivery, payload []byte) error {
	c := ch.conn
	var m amqp10.View
	if err := cmp.Or(m.Read(payload), m.Body.Validate()); err != nil {
		return fault.New(fault.Malformed, "%v", err)
	}
	if p.replies == nil {
		return fault.New(fault.PreconditionFailed, "received transfer on half open management link pair")
	}
	method, _ := m.Properties[amqp10.PropertySubject].Text()
	target, _ := m.Properties[amqp10.PropertyTo].Text()
	reply := appendReply(nil, m.Properties[amqp10.PropertyMessageID], c.serveRequest(string(method), string(target), m.Body))
	if !d.settled {
		ch.settle(d, wire.State{Key: wire.Accepted})
	}

	var err error
	if limit := p.replies.maxMessageSize; limit > 0 && uint64(len(reply)) > limit {
		err = errTooLarge(len(reply), p.replies)
	} else {
		ch.regulate(func(b []byte) []byte {
			if err = c.unfinished.AddWaiting(len(reply)); err == nil {
				p.waiting = append(p.waiting, reply)
				ch.listReplying(p)
			}
			return b
		})
	}
	if err != nil {
		ch.fail(p.replies, err)
	}
	c.replied = true
	return nil
}

func appendReply(b []byte, requestID amqp10.Value, r response) []byte {
	b, properties := amqp10.Begin(amqp10.Describe(b, amqp10.SectionProperties), amqp10.CodeList8)
	for ; properties.Count <= amqp10.PropertyCorrelationID; properties.Count++ {
		switch properties.Count {
		case amqp10.PropertySubject:
			b = amqp10.AppendSized(b, amqp10.CodeString8, strconv.Itoa(r.status))
		case amqp10.PropertyCorrelationID:
			b = amqp10.AppendValue(b, requestID)
		default:
			b = append(b, amqp10.CodeNull)
		}
	}
	b = amqp10.Describe(properties.End(b), amqp10.SectionApplicationProperties)
	b = amqp10.AppendTable(b, amqp10.CodeString8, field.Table(nil).Append("http:response", field.String("1.1")))
	return amqp10.AppendValue(amqp10.Describe(b, amqp10.SectionValue), amqp10.Of(r.body))
}

func (p *pair) canReply() bool { return len(p.waiting) > 0 && p.credit > 0 }

func (ch *channel) listReplying(p *pair) {
	if !p.listed && p.canReply() {
		p.listed, ch.replying = true, append(ch.replying, p)
	}
}

// appendReplies sends those that may go. It is a part of regulate.
func (ch *channel) appendReplies(b []byte) []byte {
	for len(ch.replying) > 0 && ch.open() {
		p := ch.replying[0]
		if !p.canReply() {
			p.listed, ch.replying = false, ch.replying[1:]
			continue
		}
		reply := p.waiting[0]
		p.waiting, p.count, p.credit = slices.Delete(p.waiting, 0, 1), p.count+1, p.credit-1
		ch.rest = &remainder{link: p.replies, id: uint32(ch.core.SkipTag() - 1), parts: [3][]byte{reply}, held: len(reply)}
		b = ch.appendRest(b)
		if p.requests != nil {
			ch.touch(p.requests)
		}
	}
	return b
}

func (ch *channel) creditReplies(l *link, m *wire.Flow) {
	p := l.pair
	ch.regulate(func(b []byte) []byte {
		if m.HasCredit {
			p.credit = m.Credit - min(m.Credit, p.count-m.Count)
			ch.listReplying(p)
		}
		return b
	})
	if !m.Drain && !m.Echo {
		return
	}
	ch.conn.reply(func(b []byte) []byte {
		if m.Drain {
			p.count, p.credit = p.count+p.credit, 0
		}
		return ch.appendLinkCredit(b, l, session.Credit{Count: p.count, Left: p.credit, Available: uint32(len(p.waiting)), Drained: m.Drain})
	})
}
