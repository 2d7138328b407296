package spec

import (
	"cmp"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
)

// Limits bound what clients can make the broker hold. A zero field takes its
// default. docs/reference/limits.md has the table.
type Limits struct {
	MessageSize      int // of a body
	FrameSize        int // of an AMQP frame, and so of a message's properties
	TableDepth       int
	Channels         int // on a connection
	Consumers        int // on a connection
	Connections      int
	Handshakes       int // sockets that have not signed in yet
	Unacked          int // deliveries on a connection
	TransactionSize  int // bytes in a connection's open transactions
	HandshakeSize    int // of a frame before sign-in
	HandshakeTimeout time.Duration
	AckTimeout       time.Duration
	Memory           int64 // 0 for none
	DiskFree         int64
	MQTTMemory       int64 // bytes of all sessions without their messages, and again of all retained messages
}

// WithDefaults fills in the fields that are zero.
func (l Limits) WithDefaults() Limits {
	l.MessageSize = cmp.Or(l.MessageSize, 16<<20)
	l.FrameSize = cmp.Or(l.FrameSize, 128<<10)
	l.TableDepth = cmp.Or(l.TableDepth, field.MaxDepth)
	l.Channels = cmp.Or(l.Channels, 2047)
	l.Consumers = cmp.Or(l.Consumers, 200_000)
	l.Connections = cmp.Or(l.Connections, 100_000)
	l.Handshakes = cmp.Or(l.Handshakes, max(64, int(l.Share(256<<10, 10_000))))
	l.Unacked = cmp.Or(l.Unacked, int(l.Share(1024, 1_000_000)))
	l.TransactionSize = cmp.Or(l.TransactionSize, max(int(l.Share(8, 256<<20)), 2*l.MessageSize))
	l.HandshakeSize = cmp.Or(l.HandshakeSize, 16<<10)
	l.HandshakeTimeout = cmp.Or(l.HandshakeTimeout, 10*time.Second)
	l.AckTimeout = cmp.Or(l.AckTimeout, 30*time.Minute)
	l.DiskFree = cmp.Or(l.DiskFree, 64<<20)
	l.MQTTMemory = cmp.Or(l.MQTTMemory, l.Share(8, 1<<30))
	return l
}

// Share returns the memory limit divided by n, but no more than most.
func (l Limits) Share(n, most int64) int64 {
	if l.Memory == 0 {
		return most
	}
	return max(1, min(l.Memory/n, most))
}

// CheckArguments holds a client's arguments to the depth limit.
func (l *Limits) CheckArguments(arguments field.Table) error {
	if err := arguments.Validate(l.TableDepth); err != nil {
		return fault.New(fault.PreconditionFailed, "invalid arguments: %v", err)
	}
	return nil
}

// PropertiesSize is what fits in a content header's frame.
func (l *Limits) PropertiesSize() int { return l.FrameSize - 20 }

// CheckOrigin refuses a message whose properties, in its publisher's protocol, take more than PropertiesSize.
func (l *Limits) CheckOrigin(size int) error {
	if size <= l.PropertiesSize() {
		return nil
	}
	return fault.New(fault.PreconditionFailed, "the message's properties take %d bytes as they were sent, and the limit is %d", size, l.PropertiesSize())
}

// AllUnacked bounds the unacked deliveries of all connections together.
func (l *Limits) AllUnacked() int64 { return max(int64(l.Unacked), l.Share(1024, 4_000_000)) }

// AllTransactions bounds the bytes in the open transactions of all connections together.
func (l *Limits) AllTransactions() int64 { return max(int64(l.TransactionSize), l.Share(8, 1<<30)) }

// Remembered bounds the bytes of all stored offsets, publishing ids, and message ids that are kept to know duplicates by.
func (l *Limits) Remembered() int64 { return l.Share(8, 1<<30) }
