package bridge

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// traits are what a shovel must know of its source so as to lose nothing. The zero value is also for a queue that it cannot ask about.
type traits struct {
	stream    bool
	temporary bool // it is deleted, with its messages, when its last consumer goes
}

func (s *shovel) traitsOf(ctx context.Context, source *connection) (traits, error) {
	if !source.local {
		if s.Source.Predeclared {
			return traits{}, nil
		}
		return source.askTraits(ctx, wire.QueueDeclare{Queue: s.Source.Queue, Durable: true, Arguments: s.Source.QueueArguments})
	}
	if v := s.bridge.supervisor.broker.Hosts.Find(source.site.VHost); v != nil {
		if q := v.FindQueue(s.Source.Queue); q != nil {
			return traits{stream: q.IsStream(), temporary: q.Details().Lifecycle.AutoDelete == spec.Unused}, nil
		}
	}
	return traits{}, nil
}

// difference has the name and, unless a long text was cut short, the queue's own value.
var difference = regexp.MustCompile(`inequivalent arg '([^']+)'(?:(?s:.*)current is (?:the value )?'([^']*)')?`)

// askTraits declares a queue that exists. AMQP does not describe a queue, but the refusal names the first thing that differs,
// and the flags come before the arguments. So it corrects what hides the answer, and asks again.
func (c *connection) askTraits(ctx context.Context, declare wire.QueueDeclare) (traits, error) {
	const mostQuestions, argType, argWhen = 5, "x-queue-type", "x-auto-delete-when"
	for range mostQuestions {
		_, refusal, err := amqpclient.Try[*wire.QueueDeclareOk](ctx, c.Conn, &declare)
		if err != nil || refusal == nil {
			kind, _ := declare.Arguments.Text(argType)
			return traits{stream: kind == "stream"}, err
		}
		found := difference.FindStringSubmatch(refusal.ReplyText)
		if found == nil { // its user may not declare it
			return traits{}, nil
		}
		switch name, current := found[1], found[2]; {
		case name == "durable":
			declare.Durable = !declare.Durable
		case name == "auto_delete" && c.isLeveret():
			declare.AutoDelete, declare.Arguments = true, declare.Arguments.With(argWhen, field.String(string(spec.Drained)))
		case name == "auto_delete", name == argWhen:
			return traits{temporary: true}, nil
		case name == "x-max-length-bytes", name == "x-initial-cluster-size": // a stream may have these, and the next
			number, _ := strconv.ParseInt(current, 10, 64)
			declare.Arguments = declare.Arguments.With(name, field.Int(number))
		case name == "x-queue-leader-locator":
			declare.Arguments = declare.Arguments.With(name, field.String(current))
		default:
			return traits{stream: name == "x-max-age" || strings.HasPrefix(name, "x-stream-") || name == argType && current == "stream"}, nil
		}
		// No queue can be made with this, should that one be deleted meanwhile.
		declare.Arguments = declare.Arguments.With("x-expires", field.Int(0))
	}
	return traits{}, nil
}
