package client

import (
	"time"

	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// A Choice says how a message may leave its queue.
type Choice uint8

// The choices. Over AMQP, a publisher makes them with the header x-delivery.
const (
	Any  Choice = iota // either way, unless an x-delivery header says otherwise
	Push               // only to a consumer
	Pull               // only by a pull
)

// A Message is what is published and delivered. Its strings may hold any
// bytes, at most 255 each, and a zero field is left out. A delivered message
// that is published again keeps its properties exactly as they came.
type Message struct {
	Exchange   string // empty is the default exchange, which routes by queue name
	RoutingKey string
	Body       []byte

	ID         string // the broker makes one if it is empty
	Persistent bool   // survives a restart in a durable queue
	Choice     Choice
	Priority   uint8
	Headers    Table

	ContentType     string
	ContentEncoding string
	CorrelationID   string
	ReplyTo         string
	Expiration      string // milliseconds to live, in decimal digits
	Timestamp       time.Time
	Type            string
	UserID          string
	AppID           string

	arrived arrived
}

// arrived is what a delivery's properties held that the fields cannot show.
type arrived struct {
	clusterID    []byte
	deliveryMode uint8
	hasMode      bool
	zeroPriority bool
	zeroTime     bool
	emptyTexts   uint8 // a bit for each of Message.texts
}

const persistentMode = 2

const textCount = 8

// texts and wireTexts list the same properties in the same order.
func (m *Message) texts() [textCount]*string {
	return [...]*string{&m.ContentType, &m.ContentEncoding, &m.CorrelationID, &m.ReplyTo, &m.Expiration, &m.Type, &m.UserID, &m.AppID}
}

func wireTexts(p *pb.Properties) [textCount]*[]byte {
	return [...]*[]byte{&p.ContentType, &p.ContentEncoding, &p.CorrelationId, &p.ReplyTo, &p.Expiration, &p.Type, &p.UserId, &p.AppId}
}

// These four set a property that a delivery has.

func (m *Message) setText(index int, value string) {
	*m.texts()[index] = value
	if value == "" {
		m.arrived.emptyTexts |= 1 << index
	}
}

func (m *Message) setDeliveryMode(mode uint32) {
	m.Persistent = mode == persistentMode
	if !m.Persistent {
		m.arrived.hasMode, m.arrived.deliveryMode = true, uint8(mode)
	}
}

func (m *Message) setPriority(priority uint32) {
	m.Priority, m.arrived.zeroPriority = uint8(priority), priority == 0
}

func (m *Message) setTimestamp(seconds uint64) {
	m.Timestamp = time.Unix(int64(seconds), 0)
	m.arrived.zeroTime = m.Timestamp.IsZero()
}

// decodeProperties is for those that generated code has read.
func (m *Message) decodeProperties(p *pb.Properties) {
	m.ID, m.Headers, m.arrived.clusterID = string(p.MessageId), decodeTable(p.Headers), p.ClusterId
	for i, wire := range wireTexts(p) {
		if *wire != nil {
			m.setText(i, string(*wire))
		}
	}
	if p.DeliveryMode != nil {
		m.setDeliveryMode(*p.DeliveryMode)
	}
	if p.Priority != nil {
		m.setPriority(*p.Priority)
	}
	if p.Timestamp != nil {
		m.setTimestamp(*p.Timestamp)
	}
}
