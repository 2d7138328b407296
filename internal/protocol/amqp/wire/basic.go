package wire

import "github.com/leveret-mq/leveret/internal/base/field"

// BasicQos limits unacknowledged deliveries.
type BasicQos struct {
	PrefetchSize  uint32
	PrefetchCount uint16
	Global        bool
}

// ID implements Method.
func (*BasicQos) ID() MethodID { return BasicQosID }

func (m *BasicQos) fields(c *codec) {
	c.long(&m.PrefetchSize)
	c.short(&m.PrefetchCount)
	c.bits(&m.Global)
}

// BasicQosOk answers BasicQos.
type BasicQosOk struct{}

// ID implements Method.
func (*BasicQosOk) ID() MethodID { return BasicQosOkID }

func (*BasicQosOk) fields(*codec) {}

// BasicConsume starts a consumer.
type BasicConsume struct {
	Queue       string
	ConsumerTag string
	NoLocal     bool
	NoAck       bool
	Exclusive   bool
	NoWait      bool
	Arguments   field.Table
}

// ID implements Method.
func (*BasicConsume) ID() MethodID { return BasicConsumeID }

func (m *BasicConsume) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Queue)
	c.shortString(&m.ConsumerTag)
	c.bits(&m.NoLocal, &m.NoAck, &m.Exclusive, &m.NoWait)
	c.table(&m.Arguments)
}

// BasicConsumeOk answers BasicConsume.
type BasicConsumeOk struct{ ConsumerTag string }

// ID implements Method.
func (*BasicConsumeOk) ID() MethodID { return BasicConsumeOkID }

func (m *BasicConsumeOk) fields(c *codec) { c.shortString(&m.ConsumerTag) }

// BasicCancel ends a consumer, from either side.
type BasicCancel struct {
	ConsumerTag string
	NoWait      bool
}

// ID implements Method.
func (*BasicCancel) ID() MethodID { return BasicCancelID }

func (m *BasicCancel) fields(c *codec) {
	c.shortString(&m.ConsumerTag)
	c.bits(&m.NoWait)
}

// BasicCancelOk answers BasicCancel.
type BasicCancelOk struct{ ConsumerTag string }

// ID implements Method.
func (*BasicCancelOk) ID() MethodID { return BasicCancelOkID }

func (m *BasicCancelOk) fields(c *codec) { c.shortString(&m.ConsumerTag) }

// BasicPublish precedes a message from a client. See also ParsePublish.
type BasicPublish struct {
	Exchange   string
	RoutingKey string
	Mandatory  bool
	Immediate  bool
}

// ID implements Method.
func (*BasicPublish) ID() MethodID { return BasicPublishID }

func (m *BasicPublish) fields(c *codec) {
	c.short(new(uint16))
	c.shortBytes(&m.Exchange)
	c.shortBytes(&m.RoutingKey)
	c.bits(&m.Mandatory, &m.Immediate)
}

// BasicReturn precedes a message that could not be routed.
type BasicReturn struct {
	ReplyCode  uint16
	ReplyText  string
	Exchange   string
	RoutingKey string
}

// ID implements Method.
func (*BasicReturn) ID() MethodID { return BasicReturnID }

func (m *BasicReturn) fields(c *codec) {
	c.short(&m.ReplyCode)
	c.shortBytes(&m.ReplyText)
	c.shortBytes(&m.Exchange)
	c.shortBytes(&m.RoutingKey)
}

// BasicDeliver precedes a message for a consumer. See also AppendDeliver.
type BasicDeliver struct {
	ConsumerTag string
	DeliveryTag uint64
	Redelivered bool
	Exchange    string
	RoutingKey  string
}

// ID implements Method.
func (*BasicDeliver) ID() MethodID { return BasicDeliverID }

func (m *BasicDeliver) fields(c *codec) {
	c.shortBytes(&m.ConsumerTag)
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Redelivered)
	c.shortBytes(&m.Exchange)
	c.shortBytes(&m.RoutingKey)
}

// BasicGet pulls one message.
type BasicGet struct {
	Queue string
	NoAck bool
}

// ID implements Method.
func (*BasicGet) ID() MethodID { return BasicGetID }

func (m *BasicGet) fields(c *codec) {
	c.short(new(uint16))
	c.shortString(&m.Queue)
	c.bits(&m.NoAck)
}

// BasicGetOk precedes a pulled message.
type BasicGetOk struct {
	DeliveryTag  uint64
	Redelivered  bool
	Exchange     string
	RoutingKey   string
	MessageCount uint32
}

// ID implements Method.
func (*BasicGetOk) ID() MethodID { return BasicGetOkID }

func (m *BasicGetOk) fields(c *codec) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Redelivered)
	c.shortBytes(&m.Exchange)
	c.shortBytes(&m.RoutingKey)
	c.long(&m.MessageCount)
}

// BasicGetEmpty answers a BasicGet that found nothing.
type BasicGetEmpty struct{}

// ID implements Method.
func (*BasicGetEmpty) ID() MethodID { return BasicGetEmptyID }

func (*BasicGetEmpty) fields(c *codec) { c.shortBytes(new(string)) }

// BasicAck settles deliveries or confirms publishes. See also ParseAck.
type BasicAck struct {
	DeliveryTag uint64
	Multiple    bool
}

// ID implements Method.
func (*BasicAck) ID() MethodID { return BasicAckID }

func (m *BasicAck) fields(c *codec) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Multiple)
}

// BasicReject refuses one delivery.
type BasicReject struct {
	DeliveryTag uint64
	Requeue     bool
}

// ID implements Method.
func (*BasicReject) ID() MethodID { return BasicRejectID }

func (m *BasicReject) fields(c *codec) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Requeue)
}

// BasicRecoverAsync is a BasicRecover that gets no answer.
type BasicRecoverAsync struct{ Requeue bool }

// ID implements Method.
func (*BasicRecoverAsync) ID() MethodID { return BasicRecoverAsyncID }

func (m *BasicRecoverAsync) fields(c *codec) { c.bits(&m.Requeue) }

// BasicRecover asks again for every unacknowledged delivery.
type BasicRecover struct{ Requeue bool }

// ID implements Method.
func (*BasicRecover) ID() MethodID { return BasicRecoverID }

func (m *BasicRecover) fields(c *codec) { c.bits(&m.Requeue) }

// BasicRecoverOk answers BasicRecover.
type BasicRecoverOk struct{}

// ID implements Method.
func (*BasicRecoverOk) ID() MethodID { return BasicRecoverOkID }

func (*BasicRecoverOk) fields(*codec) {}

// BasicNack refuses deliveries or publishes.
type BasicNack struct {
	DeliveryTag uint64
	Multiple    bool
	Requeue     bool
}

// ID implements Method.
func (*BasicNack) ID() MethodID { return BasicNackID }

func (m *BasicNack) fields(c *codec) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Multiple, &m.Requeue)
}
