package message

import (
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
)

// CopyExchange is the pseudo-exchange for a message from another broker's queue.
// The routing key names its queue here. A header, which the broker takes out,
// holds the exchange and the key that consumers are to see.
const CopyExchange = "amq.leveret.copy"

// HeaderCopy is that header.
const HeaderCopy = "x-leveret-copy"

const (
	copyExchange  = "exchange"
	copyKey       = "routing-key"
	copyNoHeaders = "no-headers" // the original has no headers property, not even an empty one

	maxNameSize = 255
)

// WrapProperties returns the properties to publish to CopyExchange with.
func WrapProperties(raw []byte, exchange, key string) ([]byte, error) {
	var p Properties
	wellFormed := p.decode(raw)
	if !wellFormed {
		return nil, errMalformedProperties
	}
	origin := field.Table(nil).
		Append(copyExchange, field.String(exchange)).
		Append(copyKey, field.String(key)).
		Append(copyNoHeaders, field.Bool(p.Flags&HasHeaders == 0))
	p.SetHeaders(p.Headers.With(HeaderCopy, field.Nested(origin)))
	return p.Append(nil), nil
}

// Unwrap returns the original of a message that was published to CopyExchange.
func (m Message) Unwrap() (Message, error) {
	p, e := m.Properties(), m.Envelope()
	value, _ := p.Headers.Get(HeaderCopy)
	origin, _ := value.AsTable()
	exchange, _ := origin.Get(copyExchange)
	key, _ := origin.Get(copyKey)
	if exchange.Type != 'S' || key.Type != 'S' || max(len(exchange.Data), len(key.Data)) > maxNameSize {
		return nil, fault.New(fault.PreconditionFailed, "a message for %s needs the header %s: a table of the strings %s and %s, each of at most %d bytes",
			CopyExchange, HeaderCopy, copyExchange, copyKey, maxNameSize)
	}
	p.Headers = p.Headers.Without(HeaderCopy)
	value, _ = origin.Get(copyNoHeaders)
	if none, _ := value.AsBool(); none && len(p.Headers) == 0 {
		p.Flags &^= HasHeaders
	}
	e.Exchange, e.RoutingKey, e.Properties = exchange.Data, key.Data, p.Append(nil)
	return m.Copy(&e, m.Arrival()), nil
}
