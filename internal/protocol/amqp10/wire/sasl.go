package wire

import "github.com/leveret-mq/leveret/internal/base/amqp10"

// Mechanisms are those that a broker offers.
type Mechanisms struct{ Names amqp10.Value }

// An Init is a client's choice of a mechanism.
type Init struct {
	Mechanism string
	Response  []byte
}

// A Challenge asks a client for the response that its Init lacked.
type Challenge struct{ Data []byte }

// A Response answers a Challenge.
type Response struct{ Data []byte }

// An Outcome ends a sign-in.
type Outcome struct{ Code uint8 }

// The codes of an Outcome.
const (
	SignedIn         = 0
	WrongCredentials = 1
	TryAgain         = 4
)

// Key implements [Performative].
func (*Mechanisms) Key() Key { return KeyMechanisms }

// Key implements [Performative].
func (*Init) Key() Key { return KeyInit }

// Key implements [Performative].
func (*Challenge) Key() Key { return KeyChallenge }

// Key implements [Performative].
func (*Response) Key() Key { return KeyResponse }

// Key implements [Performative].
func (*Outcome) Key() Key { return KeyOutcome }

func (m *Mechanisms) fields(c *coder) { c.value("sasl-server-mechanisms", &m.Names) }
func (m *Challenge) fields(c *coder)  { c.binary("challenge", &m.Data) }
func (m *Response) fields(c *coder)   { c.binary("response", &m.Data) }
func (m *Outcome) fields(c *coder)    { c.ubyteOr("code", &m.Code, WrongCredentials) }

func (m *Init) fields(c *coder) {
	c.text("mechanism", amqp10.CodeSymbol8, &m.Mechanism)
	c.binary("initial-response", &m.Response)
}
