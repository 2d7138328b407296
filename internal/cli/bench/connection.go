package bench

import (
	"errors"
	"fmt"
	"time"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	amqp10wire "github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/stompclient"
	streamwire "github.com/leveret-mq/leveret/internal/protocol/stream/wire"
)

// A connection has one channel, in any protocol. One goroutine
// uses it, to declare, or to publish, or to consume. It is dropped when the
// context that it was dialled with ends.
type connection interface {
	declareQueue(name string, kind queueKind) error
	declareExchange(name, kind string) error
	bind(queue, exchange, key string) error
	// eraseQueue and eraseExchange succeed if there is no such thing.
	eraseQueue(name string) error
	eraseExchange(name string) error

	// prepare comes before any publish.
	prepare(publishOptions) error
	// publish sends a message with the key of that index, maybe only to a
	// buffer. It waits for confirms while the window is full.
	publish(key int, s stamp) error
	flush() error
	// awaitAllConfirms flushes, and waits for every confirm.
	awaitAllConfirms() error

	// consume starts a consumer of bodies of that size. Prefetch 0 is auto-ack.
	consume(queue string, size, prefetch int) error
	// read is consume for a stream, from its first message. Its prefetch is above 0.
	read(stream string, size, prefetch int) error
	// receive waits for a delivery, adds those that are already here up to the
	// capacity of batch, and acks them. After the last it returns errCancelled.
	receive(batch []stamp) ([]stamp, error)
	// cancel ends the consumer. It alone may be called by another goroutine.
	cancel() error

	// close returns once the broker has released the connection.
	close() error
}

type queueKind int

const (
	classic queueKind = iota
	quorum
	stream
	exclusive // and transient; the others are durable
)

// typeName is always sent, since a virtual host can have a default type.
func (k queueKind) typeName() string {
	switch k {
	case quorum:
		return "quorum"
	case stream:
		return "stream"
	}
	return "classic"
}

// publishOptions are what all of a connection's messages have in common.
type publishOptions struct {
	exchange   string
	keys       []string
	size       int
	persistent bool
	window     int
	// confirmed, unless nil, is told of each confirm, by any goroutine.
	confirmed func(due time.Duration)
}

var errCancelled = errors.New("the consumer was cancelled")

// isRefusal says that a request certainly had no effect.
func isRefusal(err error) bool {
	return errors.As(err, new(*amqpclient.CloseError)) || errors.As(err, new(*client.Error)) || errors.As(err, new(*streamwire.Error)) ||
		errors.As(err, new(*amqp10wire.Error)) ||
		errors.As(err, new(*stompclient.Error))
}

func errWrongSize(got uint64, want int) error {
	return fmt.Errorf("a message arrived with %d bytes, and was sent with %d", got, want)
}
