package message

import "github.com/leveret-mq/leveret/internal/base/field"

// The headers that streams read and write.
const (
	HeaderFilterValue = "x-stream-filter-value"
	HeaderOffset      = "x-stream-offset"
)

// NoProperties are those of a message that has none.
var NoProperties = []byte{0, 0}

// Encoded reports whether the body is a whole AMQP 1.0 message, as its publisher sent it.
// Only a stream has such a message. Package amqp10 converts it for other protocols.
func (m Message) Encoded() bool { return m[0]&flagEncoded != 0 }

// FilterValue returns what a stream's consumers can choose m by, if it has that.
func (m Message) FilterValue() ([]byte, bool) {
	var value field.Value
	if m.Encoded() {
		value, _ = m.note(noteFilter)
	} else if m.HasHeaders() {
		value, _ = m.Properties().Headers.Get(HeaderFilterValue)
	}
	return value.Data, value.Type == 'S' || value.Type == 'x'
}

// NewGap returns what stands at the end of a stream whose last messages were lost
// to damage, so that their offsets are not used again. No consumer sees it.
func NewGap(arrival int64) Message {
	m := New(&Envelope{Properties: NoProperties, Persistent: true}, 0)
	m[0] |= flagGap
	m.Stamp(arrival)
	return m
}

// Gap reports whether m is from NewGap.
func (m Message) Gap() bool { return m[0]&flagGap != 0 }
