package schema

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"unicode/utf8"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
)

// The encodings of a payload.
const (
	EncodingString = "string"
	EncodingBase64 = "base64"
	EncodingAuto   = "auto" // in a request: a string where the body is UTF-8
)

// EncodePayload returns a message's body in the encoding that is wanted, and names the one used.
func EncodePayload(body []byte, wanted string) (payload, encoding string) {
	if wanted == EncodingAuto && utf8.Valid(body) {
		return string(body), EncodingString
	}
	return base64.StdEncoding.EncodeToString(body), EncodingBase64
}

// A PublishBody is a message to publish. A trace takes it too, and needs only the key and the headers.
type PublishBody struct {
	Key        string     `json:"routing_key"`
	Properties Properties `json:"properties"`
	Payload    string     `json:"payload"`
	Encoding   string     `json:"payload_encoding"`
	// Requests copied from RabbitMQ's console have these beside the properties.
	DeliveryMode *Integer    `json:"delivery_mode,omitempty"`
	Headers      field.Table `json:"headers,omitempty"`
}

// Published is the answer to a publish.
type Published struct {
	Routed bool `json:"routed"`
}

// A GetBody takes messages from a queue.
type GetBody struct {
	Count    Integer `json:"count"`
	AckMode  string  `json:"ackmode"`
	Encoding string  `json:"encoding"`
	Truncate Integer `json:"truncate"`
	// Clients send these too: an older form of ackmode, and where rabbitmqadmin saves the body.
	Requeue     json.RawMessage `json:"requeue,omitempty"`
	PayloadFile json.RawMessage `json:"payload_file,omitempty"`
}

// A Message is one that a get or a peek found.
type Message struct {
	Exchange     string     `json:"exchange"`
	Key          string     `json:"routing_key"`
	Offset       *uint64    `json:"offset,omitempty"` // in a stream
	Redelivered  bool       `json:"redelivered"`
	Remaining    int        `json:"message_count"`
	Properties   Properties `json:"properties"`
	PayloadBytes int        `json:"payload_bytes"` // before it was truncated
	Payload      string     `json:"payload"`
	Encoding     string     `json:"payload_encoding"`
}

// Peeked is one page of a queue's ready messages.
type Peeked struct {
	Messages []Message `json:"messages"`
	Next     string    `json:"next_cursor,omitempty"`
}

// A MoveBody asks for one step of a move.
type MoveBody struct {
	To       string  `json:"to"`
	ToOrigin Flag    `json:"to_origin"`
	Count    Integer `json:"count"`
	Cursor   string  `json:"cursor"`
}

// Moved is what one step of a move did.
type Moved struct {
	Moved int `json:"moved"`
	Stays
	Next string `json:"next_cursor,omitempty"`
}

// Stays are the messages that an action could not deal with.
type Stays struct {
	Stayed  int         `json:"stayed"`
	Reason  string      `json:"reason,omitempty"` // the first of the reasons
	Reasons fault.Tally `json:"reasons,omitempty"`
}

// NewStays returns them as the API shows them.
func NewStays(stayed int, reasons fault.Tally) Stays { return Stays{stayed, reasons.First(), reasons} }

// Add adds those of a later request.
func (s *Stays) Add(later Stays) {
	s.Stayed += later.Stayed
	s.Reason = cmp.Or(s.Reason, later.Reason)
	s.Reasons.Merge(later.Reasons)
}
