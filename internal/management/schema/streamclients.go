package schema

import "github.com/leveret-mq/leveret/internal/base/field"

// A StreamClient is what the rows about the stream protocol's publishers and consumers share.
type StreamClient struct {
	Queue      ConsumerQueue    `json:"queue"`
	Connection StreamConnection `json:"connection_details"`
}

// A StreamConnection is their connection in brief.
type StreamConnection struct {
	Peer
	Node string `json:"node"`
	User string `json:"user"`
}

// A StreamPublisher is a row of /api/stream/publishers. A sub-batch counts as one.
type StreamPublisher struct {
	StreamClient
	ID        uint8  `json:"publisher_id"`
	Name      string `json:"reference"`
	Published uint64 `json:"published"`
	Confirmed uint64 `json:"confirmed"`
	Errored   uint64 `json:"errored"`
}

// A StreamConsumer is a row of /api/stream/consumers.
type StreamConsumer struct {
	StreamClient
	ID         int         `json:"subscription_id"`
	Credits    int         `json:"credits"`
	Consumed   uint64      `json:"consumed"`
	Offset     uint64      `json:"offset"` // the one before the next that it gets
	Lag        uint64      `json:"offset_lag"`
	Active     bool        `json:"active"`
	Activity   string      `json:"activity_status"`
	Properties field.Table `json:"properties"`
}
