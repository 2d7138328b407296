package schema

// A Rate is per second, over the last few.
type Rate struct {
	Rate     float64 `json:"rate"`
	*History         // nil unless a range was asked for
}

// A History is a figure's samples over a range, newest first.
type History struct {
	Samples     []Sample `json:"samples"`
	Average     float64  `json:"avg"`
	AverageRate float64  `json:"avg_rate"` // the change per second from the oldest to the newest
}

// A Sample is a depth or a count at a time, in Unix milliseconds.
type Sample struct {
	Value int64 `json:"sample"`
	Time  int64 `json:"timestamp"`
}

// MessageStats are the counts that queues, channels and virtual hosts share.
type MessageStats struct {
	Publish             uint64 `json:"publish"`
	PublishDetails      Rate   `json:"publish_details"`
	Deliver             uint64 `json:"deliver"`
	DeliverDetails      Rate   `json:"deliver_details"`
	DeliverNoAck        uint64 `json:"deliver_no_ack"`
	DeliverNoAckDetails Rate   `json:"deliver_no_ack_details"`
	Get                 uint64 `json:"get"`
	GetDetails          Rate   `json:"get_details"`
	GetNoAck            uint64 `json:"get_no_ack"`
	GetNoAckDetails     Rate   `json:"get_no_ack_details"`
	GetEmpty            uint64 `json:"get_empty"`
	GetEmptyDetails     Rate   `json:"get_empty_details"`
	DeliverGet          uint64 `json:"deliver_get"`
	DeliverGetDetails   Rate   `json:"deliver_get_details"`
	Redeliver           uint64 `json:"redeliver"`
	RedeliverDetails    Rate   `json:"redeliver_details"`
	Ack                 uint64 `json:"ack"`
	AckDetails          Rate   `json:"ack_details"`
	*UnroutableStats
	*ConfirmStats
}

// UnroutableStats count the messages that reached no queue.
type UnroutableStats struct {
	Return        uint64 `json:"return_unroutable"`
	ReturnDetails Rate   `json:"return_unroutable_details"`
	Drop          uint64 `json:"drop_unroutable"`
	DropDetails   Rate   `json:"drop_unroutable_details"`
}

// ConfirmStats count publisher confirms.
type ConfirmStats struct {
	Confirm        uint64 `json:"confirm"`
	ConfirmDetails Rate   `json:"confirm_details"`
}

// ExchangeStats count the messages into an exchange, and the copies out of it.
type ExchangeStats struct {
	In         uint64 `json:"publish_in"`
	InDetails  Rate   `json:"publish_in_details"`
	Out        uint64 `json:"publish_out"`
	OutDetails Rate   `json:"publish_out_details"`
}

// Depths count the messages in one queue or many. The first is the sum of the others.
type Depths struct {
	Messages int `json:"messages"`
	Ready    int `json:"messages_ready"`
	Delayed  int `json:"messages_delayed"`
	Unacked  int `json:"messages_unacknowledged"`

	MessagesDetails Rate `json:"messages_details"`
	ReadyDetails    Rate `json:"messages_ready_details"`
	DelayedDetails  Rate `json:"messages_delayed_details"`
	UnackedDetails  Rate `json:"messages_unacknowledged_details"`
}

// Totals are the depths of many queues, and the messages that are in none yet.
type Totals struct {
	Depths
	DelayedAtExchanges int `json:"messages_delayed_at_exchanges"`
}

// Churn counts the objects that came and went.
type Churn struct {
	ConnectionCreated        uint64 `json:"connection_created"`
	ConnectionCreatedDetails Rate   `json:"connection_created_details"`
	ConnectionClosed         uint64 `json:"connection_closed"`
	ConnectionClosedDetails  Rate   `json:"connection_closed_details"`
	ChannelCreated           uint64 `json:"channel_created"`
	ChannelCreatedDetails    Rate   `json:"channel_created_details"`
	ChannelClosed            uint64 `json:"channel_closed"`
	ChannelClosedDetails     Rate   `json:"channel_closed_details"`
	QueueDeclared            uint64 `json:"queue_declared"`
	QueueDeclaredDetails     Rate   `json:"queue_declared_details"`
	QueueCreated             uint64 `json:"queue_created"`
	QueueCreatedDetails      Rate   `json:"queue_created_details"`
	QueueDeleted             uint64 `json:"queue_deleted"`
	QueueDeletedDetails      Rate   `json:"queue_deleted_details"`
}
