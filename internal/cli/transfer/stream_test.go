package transfer_test

import (
	"context"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

var aStream = amqp.Table{"x-queue-type": "stream"}

func startStream(t *testing.T, messages int, source, destination amqp.Table) *pair {
	p := startWith(t, messages, source, destination)
	p.Move = false
	return p
}

func TestAStreamIsCopiedAndThenCaughtUpWith(t *testing.T) {
	p := startStream(t, many, aStream, aStream)
	result, err := p.Run(t.Context())
	check.OK(t, err)
	check.Equal(t, []int{result.Ready, result.Confirmed, int(*result.NextOffset)}, []int{many, many, many})

	p.fill([]int{many})
	for _, want := range []int{1, 0} {
		p.Offset = result.NextOffset
		result, err = p.Run(t.Context())
		check.OK(t, err)
		check.Equal(t, result.Confirmed, want)
	}
	check.Equal(t, []int{p.atSource.Depth("q"), p.atArrival.Depth("q")}, []int{many + 1, many + 1})
	ch := p.atArrival.Open()
	check.OK(t, ch.Qos(many+1, 0, false))
	deliveries := amqptest.Consume(t, ch, "q", "", amqp.Table{"x-stream-offset": "first"})
	for n := range many + 1 {
		check.Equal(t, string(check.Receive(t, deliveries).Body), strconv.Itoa(n))
	}
}

func TestAnInterruptedCopyOfAStreamSaysWhereToGoOn(t *testing.T) {
	p := startStream(t, many, aStream, nil)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	p.Progress = func(done, _ int) {
		if done > 0 {
			interrupt()
		}
	}
	result, err := p.Run(ctx)
	check.Equal(t, err.Error(), "interrupted")
	check.Equal(t, []int{int(*result.NextOffset), result.InDoubt}, []int{p.atArrival.Depth("q"), 0})

	p.Offset = result.NextOffset
	check.OK(t, check.Err(p.Run(t.Context())))
	check.Equal(t, p.atArrival.Depth("q"), many)
	check.Equal(t, len(p.atArrival.Hold(p.atArrival.Channel, "q").Headers), 0)
}

func TestACopyOfAStreamStopsAtTheFirstRefusedMessage(t *testing.T) {
	p := startStream(t, 10, aStream, amqp.Table{"x-max-length": 3})
	result, err := p.Run(t.Context())
	check.Equal(t, strings.Contains(err.Error(), "refused a message"), true)
	check.Equal(t, []int{result.Confirmed, int(*result.NextOffset), result.InDoubt}, []int{3, 3, 0})
}

func TestACopyFailsIfRetentionWasFirst(t *testing.T) {
	p := startStream(t, 0, amqp.Table{"x-queue-type": "stream", "x-max-length-bytes": 1, "x-stream-max-segment-size-bytes": 1}, nil)
	const sent = 8
	for range sent {
		p.atSource.Send("", "q", amqp.Publishing{Body: make([]byte, 300<<10)})
	}
	check.Eventually(t, "retention removes some", func() bool { return p.atSource.Depth("q") < sent })
	p.Offset = new(int64(0))
	result, err := p.Run(t.Context())
	check.Equal(t, strings.Contains(err.Error(), "no message for offsets 0 to"), true)
	check.Equal(t, []int{result.Confirmed, int(*result.NextOffset)}, []int{0, 0})

	p.AllowGaps = true
	result, err = p.Run(t.Context())
	check.Equal(t, strings.Contains(err.Error(), "retention may have removed messages"), true)
	check.Equal(t, result.Confirmed+int(result.Skipped), sent)
}
