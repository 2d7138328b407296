package wire

import "github.com/leveret-mq/leveret/internal/base/amqp10"

// The ways in which a sender settles its transfers.
const (
	Unsettled = 0
	Settled   = 1
	Mixed     = 2
)

// An Attach begins a link. In an answer, a nil terminus at the broker's end says that a Detach follows.
type Attach struct {
	Name                string
	Handle              uint32
	Receiver            bool // the role of its sender
	SettleMode          uint8
	ReceiverSettleMode  uint8 // 0 if the receiver settles first, and 1 if second
	Source, Target      *Terminus
	Unsettled           amqp10.Value
	IncompleteUnsettled bool
	InitialCount        uint32
	MaxMessageSize      uint64 // 0 for none
	Offered, Properties amqp10.Value
}

// A Terminus is a link's source or its target.
type Terminus struct {
	Address        string
	Durable        uint32
	ExpiryPolicy   string
	Timeout        uint32
	Dynamic        bool
	NodeProperties amqp10.Value
	Capabilities   amqp10.Value

	// Only a source has these.
	DistributionMode                 string
	Filter, DefaultOutcome, Outcomes amqp10.Value

	// Coordinator says that a target is for transactions. It is only read, and has no other field.
	Coordinator bool
}

// A Detach ends a link.
type Detach struct {
	Handle uint32
	Closed bool
	Error  *Error
}

// Key implements [Performative].
func (*Attach) Key() Key { return KeyAttach }

// Key implements [Performative].
func (*Detach) Key() Key { return KeyDetach }

func (m *Attach) fields(c *coder) {
	c.name("name", &m.Name)
	c.uint("handle", &m.Handle)
	c.flag("role", &m.Receiver)
	c.ubyteOr("snd-settle-mode", &m.SettleMode, Mixed)
	c.ubyteOr("rcv-settle-mode", &m.ReceiverSettleMode, 0)
	nested(c, "source", &m.Source, keySource, keySource, (*Terminus).fields)
	nested(c, "target", &m.Target, keyTarget, keyCoordinator, (*Terminus).fields)
	c.value("unsettled", &m.Unsettled)
	c.rareFlag("incomplete-unsettled", &m.IncompleteUnsettled)
	c.maybeUint("initial-delivery-count", &m.InitialCount, new(!m.Receiver))
	c.ulong("max-message-size", &m.MaxMessageSize)
	c.value("offered-capabilities", &m.Offered)
	c.skip("desired-capabilities")
	c.value("properties", &m.Properties)
}

func (t *Terminus) fields(c *coder) {
	if c.key == keyCoordinator {
		t.Coordinator = true
		return
	}
	c.text("address", amqp10.CodeString8, &t.Address)
	c.uintOr("durable", &t.Durable, 0)
	c.text("expiry-policy", amqp10.CodeSymbol8, &t.ExpiryPolicy)
	c.uintOr("timeout", &t.Timeout, 0)
	c.rareFlag("dynamic", &t.Dynamic)
	c.value("dynamic-node-properties", &t.NodeProperties)
	if c.key == keySource {
		c.text("distribution-mode", amqp10.CodeSymbol8, &t.DistributionMode)
		c.value("filter", &t.Filter)
		c.value("default-outcome", &t.DefaultOutcome)
		c.value("outcomes", &t.Outcomes)
	}
	c.value("capabilities", &t.Capabilities)
}

func (m *Detach) fields(c *coder) {
	c.uint("handle", &m.Handle)
	c.rareFlag("closed", &m.Closed)
	c.error(&m.Error)
}

// Symbols returns the value of a field that takes several.
func Symbols(names ...string) amqp10.Value {
	return amqp10.Of(amqp10.AppendTexts(nil, amqp10.CodeSymbol8, names...))
}

// HasSymbol reports whether such a field has one. A single symbol need not be in an array.
func HasSymbol(field amqp10.Value, name string) bool {
	for item := range field.Items() {
		if text, _ := item.Text(); string(text) == name {
			return true
		}
	}
	text, _ := field.Text()
	return string(text) == name
}
