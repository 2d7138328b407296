package schema

import (
	"bytes"
	"encoding/json"

	"github.com/leveret-mq/leveret/internal/base/field"
)

// StreamFigures are what only a stream's row has.
type StreamFigures struct {
	// An empty stream has neither of these.
	FirstOffset     *uint64 `json:"first_offset,omitempty"`
	CommittedOffset *uint64 `json:"committed_offset,omitempty"`

	Readers map[string]int `json:"readers,omitempty"` // by node
}

// A StoredOffset is where the consumers of one name go on.
type StoredOffset struct {
	Name      string `json:"name"`
	Next      uint64 `json:"next_offset"`
	Lag       uint64 `json:"offset_lag"`
	Consumers int    `json:"consumers"` // that run under the name
}

// An OffsetBody sets a stored offset.
type OffsetBody struct {
	Offset Start `json:"offset"`
}

// A Start is where in a stream to begin. In JSON it is a number or a string.
type Start string

// UnmarshalJSON leaves it to the broker to say what is wrong with a value of another type.
func (s *Start) UnmarshalJSON(text []byte) error {
	if bytes.HasPrefix(text, []byte(`"`)) {
		return json.Unmarshal(text, (*string)(s))
	}
	*s = Start(text)
	return nil
}

// Tracking is RabbitMQ's form of a stream's stored offsets. Each is that of the last message that its consumers are done with.
type Tracking struct {
	Offsets map[string]uint64 `json:"offsets"`
}

// A SuperStreamBody makes a super stream. It has either Partitions or Keys.
type SuperStreamBody struct {
	Partitions *Integer    `json:"partitions,omitempty"`
	Keys       JoinedTags  `json:"binding-keys,omitempty"`
	Arguments  field.Table `json:"arguments"`
}
