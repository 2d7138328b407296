package schema

import (
	"encoding/json"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// A Queue is a row of /api/queues.
type Queue struct {
	Name       string      `json:"name"`
	VHost      string      `json:"vhost"`
	Type       string      `json:"type"`
	Node       string      `json:"node"`
	Durable    bool        `json:"durable"`
	AutoDelete bool        `json:"auto_delete"`
	Exclusive  bool        `json:"exclusive"`
	Arguments  field.Table `json:"arguments"`

	// Of a quorum queue or a stream, and in a cluster of any queue that is stored.
	Leader  string   `json:"leader,omitempty"`
	Members []string `json:"members,omitempty"`
	Online  []string `json:"online,omitempty"`

	State          string          `json:"state"`
	Damage         string          `json:"damage,omitempty"`
	AutoDeleteWhen spec.AutoDelete `json:"auto_delete_when,omitempty"`
	OnOwnerExit    spec.OwnerExit  `json:"on_owner_exit,omitempty"`
	Owner          *Peer           `json:"owner_pid_details,omitempty"`
	HeldSince      time.Time       `json:"held_since,omitzero"`
	HasToken       bool            `json:"has_owner_token,omitempty"`
	AutoDeleteState

	Policy         string      `json:"policy,omitempty"`
	OperatorPolicy string      `json:"operator_policy,omitempty"`
	Effective      field.Table `json:"effective_policy_definition"`

	Consumers int `json:"consumers"`
	Depths
	QueueGauges
	ReadyBytes   int64             `json:"message_bytes_ready"`
	PushOnly     int               `json:"messages_ready_push_only"`
	PullOnly     int               `json:"messages_ready_pull_only"`
	DeadLetters  int               `json:"messages_dlx,omitempty"`
	Dropped      map[string]uint64 `json:"messages_dropped,omitempty"`
	Duplicates   uint64            `json:"messages_deduplicated,omitempty"`
	MessageStats *MessageStats     `json:"message_stats,omitempty"`
	StreamFigures
}

// QueueGauges are the figures of a queue that monitors read. Bytes are of bodies, but for Memory.
type QueueGauges struct {
	Bytes           int64 `json:"message_bytes"`
	UnackedBytes    int64 `json:"message_bytes_unacknowledged"`
	PersistentBytes int64 `json:"message_bytes_persistent"`
	RAMBytes        int64 `json:"message_bytes_ram"`
	PagedOutBytes   int64 `json:"message_bytes_paged_out"`
	DeadLetterBytes int64 `json:"message_bytes_dlx,omitempty"`
	Persistent      int   `json:"messages_persistent"`
	RAM             int   `json:"messages_ram"`
	ReadyRAM        int   `json:"messages_ready_ram"`
	UnackedRAM      int   `json:"messages_unacknowledged_ram"`
	PagedOut        int   `json:"messages_paged_out"`
	Memory          int64 `json:"memory"`

	// RabbitMQ has two names for this.
	Capacity    float64 `json:"consumer_capacity"`
	Utilisation float64 `json:"consumer_utilisation"`

	HeadTimestamp *int64    `json:"head_message_timestamp"`
	OldestAge     *int64    `json:"oldest_message_age"` // milliseconds
	IdleSince     time.Time `json:"idle_since,omitzero"`
}

// QueueDetails are the answer about one queue.
type QueueDetails struct {
	Queue
	ConsumerDetails []Consumer `json:"consumer_details"`
	ExclusiveTag    *string    `json:"exclusive_consumer_tag"`
	SingleActiveTag *string    `json:"single_active_consumer_tag"`
}

// AutoDeleteState says what keeps an auto-delete queue or exchange from being deleted.
type AutoDeleteState struct {
	KeptBy   []string  `json:"kept_alive_by,omitempty"`
	Grace    int64     `json:"auto_delete_after,omitempty"` // milliseconds
	DeleteAt time.Time `json:"auto_delete_at,omitzero"`
}

// A QueueBody declares a queue. As in RabbitMQ, "type" and "exclusive" are not read.
type QueueBody struct {
	Node       string      `json:"node,omitempty"`
	Durable    Flag        `json:"durable"`
	AutoDelete Flag        `json:"auto_delete"`
	Arguments  field.Table `json:"arguments"`
}

// An Exchange is a row of /api/exchanges.
type Exchange struct {
	Name  string `json:"name"`
	VHost string `json:"vhost"`
	ExchangeBody
	AutoDeleteState
	Policy       string            `json:"policy,omitempty"`
	Delayed      *int              `json:"messages_delayed,omitempty"`
	Damage       string            `json:"damage,omitempty"`
	Dropped      map[string]uint64 `json:"messages_dropped,omitempty"`
	MessageStats *ExchangeStats    `json:"message_stats,omitempty"`
}

// An ExchangeBody declares an exchange.
type ExchangeBody struct {
	Type       string      `json:"type,omitempty"`
	Durable    Flag        `json:"durable"`
	AutoDelete Flag        `json:"auto_delete"`
	Internal   Flag        `json:"internal"`
	Arguments  field.Table `json:"arguments"`
}

// A Binding is a row of /api/bindings.
type Binding struct {
	Source          string    `json:"source"`
	VHost           string    `json:"vhost"`
	Destination     string    `json:"destination"`
	DestinationType spec.Kind `json:"destination_type"`
	Key             string    `json:"routing_key"`
	// Arguments stay JSON, since not every table that is written can be read back.
	Arguments json.RawMessage `json:"arguments"`
	// PropertiesKey tells it from the other bindings between the same two objects.
	PropertiesKey string `json:"properties_key"`
}

// A BindingBody binds the two objects that the path names.
type BindingBody struct {
	Key       string      `json:"routing_key"`
	Arguments field.Table `json:"arguments"`
}

// A Trace is the way that a message would take.
type Trace struct {
	Routed    bool             `json:"routed"`
	Queues    []TracedQueue    `json:"queues"`
	Exchanges []TracedExchange `json:"exchanges"`
	Refusal   string           `json:"refusal,omitempty"` // why the user could not publish it
	Truncated bool             `json:"truncated,omitempty"`
}

// A TracedQueue is one that the message would reach.
type TracedQueue struct {
	Name  string `json:"name"`
	Delay int64  `json:"delay,omitempty"` // milliseconds
}

// A Miss is a binding of a headers exchange that the message does not match.
type Miss struct {
	Binding Binding `json:"binding"`
	Reason  string  `json:"reason"`
}

// A TracedExchange is one that the message would pass, with the bindings that match.
type TracedExchange struct {
	Name      string    `json:"name"`
	Type      string    `json:"type"`
	Bindings  []Binding `json:"bindings"`
	Misses    []Miss    `json:"misses,omitempty"`
	Parked    []string  `json:"parked,omitempty"`
	Alternate string    `json:"alternate_exchange,omitempty"`
	Note      string    `json:"note,omitempty"`
}
