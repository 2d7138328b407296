package schema

// An MQTTSession is a row of /api/mqtt/sessions. Times are in Unix milliseconds.
type MQTTSession struct {
	VHost      string   `json:"vhost"`
	ClientID   string   `json:"client_id"`
	User       string   `json:"user"`
	Connected  bool     `json:"connected"`
	Connection string   `json:"connection,omitempty"`
	Expiry     *uint32  `json:"expiry_interval"` // in seconds; null for never
	LeftAt     int64    `json:"disconnected_at,omitempty"`
	EndsAt     int64    `json:"expires_at,omitempty"`
	WillTopic  string   `json:"will_topic,omitempty"`
	Queues     []string `json:"queues"`
	Messages   int      `json:"messages"`
	// The subscriptions themselves are only in the answer about one session.
	SubscriptionCount int                `json:"subscription_count"`
	Subscriptions     []MQTTSubscription `json:"subscriptions,omitzero"`
}

// An MQTTSubscription is one of a session's.
type MQTTSubscription struct {
	Filter            string `json:"filter"`
	QoS               uint8  `json:"qos"`
	NoLocal           bool   `json:"no_local"`
	RetainAsPublished bool   `json:"retain_as_published"`
	ID                uint32 `json:"subscription_id,omitempty"`
	Queue             string `json:"queue"`
}

// A Retained is a row of /api/mqtt/retained. Times are in Unix milliseconds.
type Retained struct {
	VHost        string `json:"vhost"`
	Topic        string `json:"topic"`
	QoS          uint8  `json:"qos"`
	Since        int64  `json:"retained_at"`
	Until        int64  `json:"expires_at,omitempty"`
	PayloadBytes int    `json:"payload_bytes"`
	// These are only in the answer about one topic.
	Properties *Properties `json:"properties,omitempty"`
	Payload    string      `json:"payload,omitempty"`
	Encoding   string      `json:"payload_encoding,omitempty"`
}
