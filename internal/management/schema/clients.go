package schema

import "github.com/leveret-mq/leveret/internal/base/field"

// A Peer is a connection in brief.
type Peer struct {
	Name string `json:"name"`
	Host string `json:"peer_host"`
	Port uint16 `json:"peer_port"`
}

// ConnectionName is the client property in which a client gives itself a name.
const ConnectionName = "connection_name"

// A Connection is a row of /api/connections.
type Connection struct {
	Peer
	LocalHost   string      `json:"host"`
	LocalPort   uint16      `json:"port"`
	Node        string      `json:"node"`
	Type        string      `json:"type"`
	State       string      `json:"state"`
	Protocol    string      `json:"protocol"`
	Mechanism   string      `json:"auth_mechanism"`
	TLS         bool        `json:"ssl"`
	User        string      `json:"user"`
	VHost       string      `json:"vhost"` // empty for a native connection, since monitors fail on one that has none
	GivenName   string      `json:"user_provided_name,omitempty"`
	Container   string      `json:"container_id,omitempty"`
	Properties  field.Table `json:"client_properties"`
	ConnectedAt int64       `json:"connected_at"`
	Heartbeat   int64       `json:"timeout"`
	FrameMax    int         `json:"frame_max"`
	ChannelMax  int         `json:"channel_max"`
	Channels    int         `json:"channels"`
	Received    uint64      `json:"recv_oct"`
	Sent        uint64      `json:"send_oct"`
}

// A Channel is a row of /api/channels.
type Channel struct {
	Name                string        `json:"name"`
	Number              uint32        `json:"number"`
	Node                string        `json:"node"`
	User                string        `json:"user"`
	VHost               string        `json:"vhost"`
	State               string        `json:"state"`
	Connection          Peer          `json:"connection_details"`
	Confirm             bool          `json:"confirm"`
	Transactional       bool          `json:"transactional"`
	Prefetch            int           `json:"prefetch_count"`
	SharedPrefetch      int           `json:"global_prefetch_count"`
	Consumers           int           `json:"consumer_count"`
	Unacked             int           `json:"messages_unacknowledged"`
	Unconfirmed         int           `json:"messages_unconfirmed"`
	UncommittedMessages int           `json:"messages_uncommitted"`
	UncommittedAcks     int           `json:"acks_uncommitted"`
	MessageStats        *MessageStats `json:"message_stats,omitempty"`
}

// ChannelDetails are the answer about one channel.
type ChannelDetails struct {
	Channel
	ConsumerDetails []Consumer `json:"consumer_details"`
}

// A Consumer is a row of /api/consumers.
type Consumer struct {
	Tag        string          `json:"consumer_tag"`
	Queue      ConsumerQueue   `json:"queue"`
	Channel    ConsumerChannel `json:"channel_details"`
	AckNeeded  bool            `json:"ack_required"`
	Exclusive  bool            `json:"exclusive"`
	Active     bool            `json:"active"`
	Activity   string          `json:"activity_status"`
	Prefetch   int             `json:"prefetch_count"`
	AckTimeout int64           `json:"consumer_timeout"` // milliseconds
	Arguments  field.Table     `json:"arguments"`

	// Of a stream's consumer. One that waits for its turn has only the name.
	Name       string  `json:"consumer_name,omitempty"`
	NextOffset *uint64 `json:"next_offset,omitempty"`
	Lag        *uint64 `json:"offset_lag,omitempty"`
}

// A ConsumerQueue names a consumer's queue.
type ConsumerQueue struct {
	Name  string `json:"name"`
	VHost string `json:"vhost"`
}

// A ConsumerChannel is a consumer's channel in brief.
type ConsumerChannel struct {
	Peer                  // with the channel's name
	Number         uint32 `json:"number"`
	ConnectionName string `json:"connection_name"`
	Node           string `json:"node"`
	User           string `json:"user"`
}
