package schema

import "strconv"

// A Session is a row of /api/connections/{name}/sessions, for a connection of AMQP 1.0.
type Session struct {
	Channel              uint32         `json:"channel_number"`
	HandleMax            uint32         `json:"handle_max"`
	NextIncomingID       uint32         `json:"next_incoming_id"`
	IncomingWindow       uint32         `json:"incoming_window"`
	NextOutgoingID       uint32         `json:"next_outgoing_id"`
	RemoteIncomingWindow uint32         `json:"remote_incoming_window"`
	RemoteOutgoingWindow uint32         `json:"remote_outgoing_window"`
	Unsettled            int            `json:"outgoing_unsettled_deliveries"`
	IncomingLinks        []IncomingLink `json:"incoming_links"`
	OutgoingLinks        []OutgoingLink `json:"outgoing_links"`
}

// A SessionLink is what the links of both directions have.
type SessionLink struct {
	Handle uint32 `json:"handle"`
	Name   string `json:"link_name"`
	Count  uint32 `json:"delivery_count"`
	Credit uint32 `json:"credit"`
}

// An IncomingLink is one on which the client sends.
type IncomingLink struct {
	SessionLink
	SettleMode     string  `json:"snd_settle_mode"`
	Address        *string `json:"target_address"` // nil for the anonymous sender
	MaxMessageSize uint64  `json:"max_message_size"`
	Unconfirmed    int     `json:"unconfirmed_messages"`
}

// An OutgoingLink is one on which the client receives.
type OutgoingLink struct {
	SessionLink
	Address        string       `json:"source_address"`
	Queue          string       `json:"queue_name"`
	Settled        bool         `json:"send_settled"`
	MaxMessageSize SizeLimit    `json:"max_message_size"`
	Filters        []LinkFilter `json:"filter"`
}

// A LinkFilter is one of a source's filters, with its value as text.
type LinkFilter struct {
	Name       string `json:"name"`
	Descriptor string `json:"descriptor"`
	Value      string `json:"value"`
}

// A SizeLimit is bytes, or 0 for "unlimited".
type SizeLimit uint64

// MarshalJSON implements [encoding/json.Marshaler].
func (n SizeLimit) MarshalJSON() ([]byte, error) {
	if n == 0 {
		return []byte(`"unlimited"`), nil
	}
	return strconv.AppendUint(nil, uint64(n), 10), nil
}
