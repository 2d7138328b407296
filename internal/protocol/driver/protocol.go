package driver

import (
	"errors"
	"time"

	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/socket"
)

// A Protocol is one way for clients to talk to the broker. doc.go lists all that it must provide.
type Protocol struct {
	// Noun is what the log calls one of its connections: "an AMQP connection".
	Noun string
	Via  spec.Via // names it in events
	// Headers are the first bytes that identify its clients on a shared port. A client
	// that matches no protocol's goes to the port's first.
	Headers []string
	// Subprotocols are its names in a WebSocket handshake, the most preferred first.
	// Its entry in server's ports repeats them, for a member that has no broker.
	Subprotocols []string
	// NewCodec is called for each client.
	NewCodec func(*Conn) Codec
}

// A Codec is one client's protocol state. The input that it is given is valid
// only during the call. An error from it closes the connection.
type Codec interface {
	// Handshake serves at most one frame. It is not called again after [Conn.Open].
	Handshake(input []byte) (Progress, error)
	// Serve serves frames until it has to wait. It runs inside [session.Connection.Do].
	Serve(input []byte) (Progress, error)
	// Goodbye writes the protocol's last output, if it has any for this ending.
	Goodbye(Ending) Farewell

	// Blocked and Unblocked write a notice about publishing.
	Blocked(reason string)
	Unblocked()
}

// Progress is how far a codec got with its input. Used counts even with an error.
type Progress struct {
	// Used is how many bytes it has served.
	Used int
	// Need is how many bytes, after those, it needs at once to go on. The codec has
	// checked that against a limit. With 0, it is called again without a read.
	// It is called again after each read, even a short one, so for a frame with no
	// length it gives a guess that doubles, and remembers how far it has looked.
	Need int
	// Began is the size of the largest message that began to arrive in this call, and
	// Unfinished says that part of some message is still to come. With these, all but
	// small messages take turns for memory. A message with no length begins
	// again, as the largest allowed, once it has outgrown [SmallMessage].
	Began      int
	Unfinished bool
	// Continues says that the first frame of the message that began has had the last turn.
	Continues bool
	// Pause is how long to wait before the next call. Nothing is locked meanwhile.
	Pause time.Duration
}

// SmallMessage is the size up to which a message takes no turn for memory.
const SmallMessage = socket.SmallMessage

// ErrClientClosed is a codec's error for a client that has asked to close.
var ErrClientClosed = errors.New("the client closed the connection")

// An Ending says why a connection is over.
type Ending struct {
	Kind  EndingKind
	Cause error
}

// An EndingKind says who ended a connection.
type EndingKind uint8

// The kinds of ending.
const (
	ClientClosed EndingKind = iota // the codec returned ErrClientClosed
	Refused                        // it returned another error, or the broker closes the connection
	HungUp                         // the client's stream ended
	Silent                         // the client missed its heartbeats
	Lost                           // the socket failed
)

// A Farewell says how a connection closes after the codec's last output. With the
// zero value it closes at once. No wait takes more than a few seconds.
type Farewell struct {
	// Told is the error that the client was sent, if any, for the log.
	Told error
	Then Parting
	// Answer, for AwaitAnswer, is given the input until it returns ErrClientClosed.
	Answer func(input []byte) (Progress, error)
}

// A Parting is what the driver waits for before it closes a socket.
type Parting uint8

// The ways to part.
const (
	CloseNow    Parting = iota
	HalfClose           // end the output, and discard input until the client hangs up
	AwaitHangUp         // the same, but let the client be the first to hang up
	AwaitAnswer         // let the codec read the client's answer
)
