package schema

import (
	"encoding/json"
	"time"
)

// A BridgeBody sets a shovel, a federation upstream or a set of those.
type BridgeBody struct {
	Value json.RawMessage `json:"value"`
	Owner string          `json:"leveret_owner,omitempty"`
}

// LinkFigures are what shovels and federation links both report.
type LinkFigures struct {
	Node      string `json:"node"`
	VHost     string `json:"vhost"`
	Timestamp string `json:"timestamp"` // of the last change of state, in RabbitMQ's form
	Owner     string `json:"owner,omitempty"`

	Forwarded uint64   `json:"forwarded"`
	Rate      LinkRate `json:"forwarded_details"`
	Pending   int      `json:"pending"`
	Blocked   string   `json:"blocked_status,omitempty"` // of one that is connected: running, flow while it holds what was not taken, or blocked

	LastError   string    `json:"last_error,omitempty"`
	LastErrorAt time.Time `json:"last_error_at,omitzero"`
}

// A LinkRate is in messages a second.
type LinkRate struct {
	Rate float64 `json:"rate"`
}

// A Shovel is a row of /api/shovels.
type Shovel struct {
	Name   string `json:"name"`
	Type   string `json:"type"`
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"` // why it is terminated or stopped
	LinkFigures
	Remaining json.RawMessage `json:"remaining"` // a number, or "unlimited"

	SourceProtocol string  `json:"src_protocol"`
	SourceURI      string  `json:"src_uri"`
	SourceQueue    string  `json:"src_queue,omitempty"`
	SourceExchange *string `json:"src_exchange,omitempty"`
	SourceKey      *string `json:"src_exchange_key,omitempty"`
	TargetProtocol string  `json:"dest_protocol"`
	TargetURI      string  `json:"dest_uri"`
	TargetQueue    string  `json:"dest_queue,omitempty"`
	TargetExchange *string `json:"dest_exchange,omitempty"`
	TargetKey      *string `json:"dest_exchange_key,omitempty"`
}

// A FederationLink is a row of /api/federation-links.
type FederationLink struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Upstream string `json:"upstream"`
	URI      string `json:"uri"`
	Status   string `json:"status"`
	Error    string `json:"error,omitempty"` // why its status is error or stopped
	LinkFigures

	Exchange         *string `json:"exchange,omitempty"`
	UpstreamExchange *string `json:"upstream_exchange,omitempty"`
	Queue            string  `json:"queue,omitempty"`
	UpstreamQueue    string  `json:"upstream_queue,omitempty"`
	ConsumerTag      string  `json:"consumer_tag,omitempty"`
}
