package wire

// This file holds the commands about subscriptions and offsets, but for Deliver.

// Subscribe starts deliveries. Credit counts chunks.
type Subscribe struct {
	ID         uint8
	Stream     string
	Start      Start
	Credit     uint16
	Properties []Property
}

// Key implements [Command].
func (*Subscribe) Key() Key { return KeySubscribe }

func (m *Subscribe) fields(c *coder) {
	c.uint8(&m.ID)
	c.string(&m.Stream)
	c.start(&m.Start)
	c.uint16(&m.Credit)
	if c.more() {
		c.properties(&m.Properties)
	}
}

// Unsubscribe ends them.
type Unsubscribe struct {
	ID uint8
}

// Key implements [Command].
func (*Unsubscribe) Key() Key { return KeyUnsubscribe }

func (m *Unsubscribe) fields(c *coder) { c.uint8(&m.ID) }

// Credit allows more chunks.
type Credit struct {
	ID     uint8
	Credit uint16
}

// Key implements [Command].
func (*Credit) Key() Key { return KeyCredit }

func (m *Credit) fields(c *coder) {
	c.uint8(&m.ID)
	c.uint16(&m.Credit)
}

// CreditResponse is sent only for a Credit that failed.
type CreditResponse struct {
	Code Code
	ID   uint8
}

// Key implements [Command].
func (*CreditResponse) Key() Key { return KeyCredit.Response() }

func (m *CreditResponse) fields(c *coder) {
	c.code(&m.Code)
	c.uint8(&m.ID)
}

// StoreOffset keeps an offset under a name. It has no response.
type StoreOffset struct {
	Name, Stream string
	Offset       uint64
}

// Key implements [Command].
func (*StoreOffset) Key() Key { return KeyStoreOffset }

func (m *StoreOffset) fields(c *coder) {
	c.string(&m.Name)
	c.string(&m.Stream)
	c.uint64(&m.Offset)
}

// QueryOffset asks for that offset.
type QueryOffset struct {
	Name, Stream string
}

// Key implements [Command].
func (*QueryOffset) Key() Key { return KeyQueryOffset }

func (m *QueryOffset) fields(c *coder) {
	c.string(&m.Name)
	c.string(&m.Stream)
}

// ConsumerUpdate is the broker's request that a single active consumer begin or stop.
type ConsumerUpdate struct {
	ID     uint8
	Active bool
}

// Key implements [Command].
func (*ConsumerUpdate) Key() Key { return KeyConsumerUpdate }

func (m *ConsumerUpdate) fields(c *coder) {
	c.uint8(&m.ID)
	c.bool(&m.Active)
}

// ConsumerUpdateResponse says where it begins.
type ConsumerUpdateResponse struct {
	Code  Code
	Start Start
}

// Key implements [Command].
func (*ConsumerUpdateResponse) Key() Key { return KeyConsumerUpdate.Response() }

func (m *ConsumerUpdateResponse) fields(c *coder) {
	c.code(&m.Code)
	if c.more() {
		c.start(&m.Start)
	}
}

// A StartKind is a way to say where a subscription begins.
type StartKind uint16

// The kinds. NoStart is only for a ConsumerUpdateResponse, and keeps that of the Subscribe.
const (
	NoStart StartKind = iota
	First
	Last
	Next
	AtOffset
	AtTime
)

// A Start is where a subscription begins.
type Start struct {
	Kind  StartKind
	Value uint64 // an offset, or signed Unix milliseconds
}

func (c *coder) start(s *Start) {
	number(c, 2, &s.Kind)
	if s.Kind == AtOffset || s.Kind == AtTime {
		c.uint64(&s.Value)
	}
}
