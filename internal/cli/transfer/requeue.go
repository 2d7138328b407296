package transfer

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// A sourceKind is what is known of the queue that messages are taken from.
type sourceKind int

const (
	unknownKind     sourceKind = iota
	uncounted                  // its broker has amqpclient.UncountedRequeue
	rabbitMQClassic            // has no delivery limit
	rabbitMQQuorum
	stream // of either broker
)

// mayCharge reports whether a message that goes back could count towards a delivery limit.
func (k sourceKind) mayCharge() bool { return k == unknownKind || k == rabbitMQQuorum }

// findKind takes no message to find out: the header x-delivery-count shows only after a first charge.
func (j Job) findKind(ctx context.Context, server field.Table) (sourceKind, error) {
	value, _ := server.Get("capabilities")
	capabilities, _ := value.AsTable()
	value, _ = capabilities.Get(amqpclient.UncountedRequeue)
	isLeveret, _ := value.AsBool()
	if !isLeveret && !namesQueueTypes(server) {
		return unknownKind, nil
	}
	// AMQP has no question for a queue's type, but RabbitMQ names it when it refuses a
	// stream's argument. A stream refuses this consumer too, for want of a prefetch.
	// Either closes the channel, so it needs a connection of its own.
	c, err := amqpclient.Dial(ctx, j.From, readAhead)
	if err != nil {
		return unknownKind, err
	}
	defer c.Close() //nolint:errcheck // the broker has closed the channel
	arguments := field.Table(nil).Append(message.HeaderOffset, field.String("next"))
	_, err = amqpclient.Call[*wire.BasicConsumeOk](ctx, c, &wire.BasicConsume{Queue: j.FromQueue, Arguments: arguments})
	refusal, refused := errors.AsType[*amqpclient.CloseError](err)
	switch {
	case !refused, strings.HasPrefix(refusal.ReplyText, "ACCESS_REFUSED"):
		return unknownKind, err
	case strings.HasPrefix(refusal.ReplyText, "PRECONDITION_FAILED - consumer prefetch count is not set"):
		return stream, nil
	case isLeveret:
		return uncounted, nil
	case strings.HasSuffix(refusal.ReplyText, " of queue type rabbit_classic_queue"):
		return rabbitMQClassic, nil
	case strings.HasSuffix(refusal.ReplyText, " of queue type rabbit_quorum_queue"):
		return rabbitMQQuorum, nil
	}
	return unknownKind, nil
}

// namesQueueTypes reports whether a broker is RabbitMQ 3.10 or later. Another
// might ignore the argument, and start a consumer.
func namesQueueTypes(server field.Table) bool {
	product, _ := server.Text("product")
	version, _ := server.Text("version")
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return err == nil && product == "RabbitMQ" && (major > 3 || major == 3 && minor >= 10)
}

// refuseCopy explains why a queue that may charge is not copied.
func (k sourceKind) refuseCopy() error {
	cause := "this broker does not say whether the queue counts that towards a delivery limit"
	if k == rabbitMQQuorum {
		cause = "a quorum queue counts that towards its delivery limit, which is 20 by default in RabbitMQ 4"
	}
	return fmt.Errorf("a copy gives every message back, and %s; use --move, or --allow-requeue if each message can afford one more failed delivery", cause)
}
