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

// texts and wireTexts list the same properties in the same order.
func (m *Message) texts() [8]*string {
	return [...]*string{&m.ContentType, &m.ContentEncoding, &m.CorrelationID, &m.ReplyTo, &m.Expiration, &m.Type, &m.UserID, &m.AppID}
}

func wireTexts(p *pb.Properties) [8]*[]byte {
	return [...]*[]byte{&p.ContentType, &p.ContentEncoding, &p.CorrelationId, &p.ReplyTo, &p.Expiration, &p.Type, &p.UserId, &p.AppId}
}

func (m *Message) encodeProperties(p *pb.Properties) {
	p.Headers, p.ClusterId = encodeTable(m.Headers), m.arrived.clusterID
	if m.ID != "" {
		p.MessageId = []byte(m.ID)
	}
	wire := wireTexts(p)
	for i, text := range m.texts() {
		if *text != "" || m.arrived.emptyTexts&(1<<i) != 0 {
			*wire[i] = append([]byte{}, *text...)
		}
	}
	if m.Persistent {
		p.DeliveryMode = new(uint32(persistentMode))
	} else if m.arrived.hasMode {
		p.DeliveryMode = new(uint32(m.arrived.deliveryMode))
	}
	if m.Priority != 0 || m.arrived.zeroPriority {
		p.Priority = new(uint32(m.Priority))
	}
	if !m.Timestamp.IsZero() || m.arrived.zeroTime {
		p.Timestamp = new(uint64(m.Timestamp.Unix()))
	}
}

func (m *Message) decode(d *pb.Delivery) {
	m.Exchange, m.RoutingKey, m.Body = string(d.ExchangeName), string(d.RoutingKey), d.Body
	m.Choice = Choice(d.Choice)
	p := d.Properties
	if p == nil {
		return
	}
	m.ID, m.Headers, m.arrived.clusterID = string(p.MessageId), decodeTable(p.Headers), p.ClusterId
	texts := m.texts()
	for i, wire := range wireTexts(p) {
		*texts[i] = string(*wire)
		if *wire != nil && len(*wire) == 0 {
			m.arrived.emptyTexts |= 1 << i
		}
	}
	m.Persistent = p.GetDeliveryMode() == persistentMode
	if p.DeliveryMode != nil && !m.Persistent {
		m.arrived.hasMode, m.arrived.deliveryMode = true, uint8(*p.DeliveryMode)
	}
	if p.Priority != nil {
		m.Priority, m.arrived.zeroPriority = uint8(*p.Priority), *p.Priority == 0
	}
	if p.Timestamp != nil {
		m.Timestamp = time.Unix(int64(*p.Timestamp), 0)
		m.arrived.zeroTime = m.Timestamp.IsZero()
	}
}
