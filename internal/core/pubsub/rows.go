package pubsub

import (
	"encoding/binary"
	"encoding/json"
	"errors"

	"github.com/leveret-mq/leveret/internal/core/durable"
)

// The tables. Their numbers are stored. A row is replaced by adding the new one and then
// removing the old, so if a crash leaves both, the later one counts.
const (
	sessionsTable      durable.Table = 1 // a record, as JSON
	subscriptionsTable durable.Table = 2 // a subscriptionRow, as JSON
	retainedTable      durable.Table = 3 // a message
	receivedTable      durable.Table = 4 // a packetRow: a client's QoS 2 message is in its queues, and the client has not released it
	releasedTable      durable.Table = 5 // a packetRow: a client has, or may have, a QoS 2 message, and has not completed it
)

// A record is what is stored of a session itself.
type record struct {
	ClientID string `json:"client"`
	User     string `json:"user"`              // who connected last
	Expiry   uint32 `json:"expiry"`            // in seconds, or Never
	LeftAt   int64  `json:"left_at,omitempty"` // in the broker's time; 0 while its client is connected
	// Durable is false if the session is stored only for the sake of its will.
	Durable   bool   `json:"durable,omitempty"`
	Will      []byte `json:"will,omitempty"`       // a message
	WillDelay uint32 `json:"will_delay,omitempty"` // in seconds
}

type subscriptionRow struct {
	ClientID string `json:"client"`
	Filter   string `json:"filter"`
	Options
}

func encode[Row record | subscriptionRow](row Row) []byte {
	data, _ := json.Marshal(row) // which cannot fail for these types
	return data
}

// A packetRow is a packet id that is in use: id(2) number(8) client.
type packetRow struct {
	id       uint16
	number   uint64 // see [release]
	clientID string
}

const packetRowHead = 10

func (r packetRow) encode() []byte {
	le := binary.LittleEndian
	return append(le.AppendUint64(le.AppendUint16(make([]byte, 0, packetRowHead+len(r.clientID)), r.id), r.number), r.clientID...)
}

func parsePacketRow(data []byte) (packetRow, error) {
	if len(data) < packetRowHead {
		return packetRow{}, errors.New("the row of a packet id is cut short")
	}
	le := binary.LittleEndian
	return packetRow{le.Uint16(data), le.Uint64(data[2:]), string(data[packetRowHead:])}, nil
}

func (h *host) addRow(table durable.Table, data []byte) (durable.Row, error) {
	tables, err := h.vhost.EnsureTables()
	if err != nil {
		return 0, err
	}
	row, _, err := tables.Add(table, data)
	return row, err
}

func (h *host) removeRow(table durable.Table, row durable.Row) error {
	return h.vhost.Tables().Remove(table, row)
}
