//go:build !race

// Under the race detector, pools drop what they are given at random.

package cost_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const batch, batches = 400, 20

// allocatesOnlyTheMessage runs a round of one batch: a few times to warm up, and then counting.
func allocatesOnlyTheMessage(t *testing.T, round func(n int), consumers ...*client) {
	t.Helper()
	var before, after runtime.MemStats
	for n := range 2 * batches {
		if n == batches {
			runtime.ReadMemStats(&before)
		}
		round(n)
	}
	runtime.ReadMemStats(&after)
	for _, c := range consumers {
		check.Equal(t, c.take().Delivered, 2*batches*batch)
	}
	if each := float64(after.Mallocs-before.Mallocs) / (batches * batch); each > 1.2 {
		t.Errorf("%.2f allocations for each message, want one and a little for each batch", each)
	}
}

func TestAllocationsOfATransientMessage(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		consumer, publisher, input := r.consumer("q", true), r.connect(), publishes(batch, "", "q", transient)
		allocatesOnlyTheMessage(t, func(int) { publisher.send(input) }, consumer)
	})
}

func TestAllocationsOfAPersistentMessageWithItsConfirmAndAck(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		consumer, publisher, input := r.consumer("q", false), r.connect(&wire.ConfirmSelect{}), publishes(batch, "", "q", persistent)
		var answers [][]byte
		for n := range 2 * batches {
			answers = append(answers, acks(n*batch, batch))
		}
		allocatesOnlyTheMessage(t, func(n int) {
			publisher.send(input)
			consumer.send(answers[n])
		}, consumer)
		check.Equal(t, publisher.confirmed, 2*batches*batch)
	})
}

func TestAllocationsOfAMessageForTenQueues(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		var consumers []*client
		for n := range 10 {
			consumers = append(consumers, r.consumer(fmt.Sprint("q", n), true, &wire.QueueBind{Exchange: "amq.fanout"}))
		}
		publisher, input := r.connect(), publishes(batch, "amq.fanout", "", transient)
		allocatesOnlyTheMessage(t, func(int) { publisher.send(input) }, consumers...)
	})
}

func TestAllocationsOfAMessageWithATopicOfItsOwn(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		binds := []wire.Method{&wire.QueueDeclare{Queue: "q"}, &wire.BasicConsume{NoAck: true}}
		var input []byte
		for n := range batch {
			binds = append(binds, &wire.QueueBind{Queue: "q", Exchange: "amq.topic", RoutingKey: fmt.Sprintf("k%d.*.#", n)})
			input = append(input, publishes(1, "amq.topic", fmt.Sprintf("k%d.eu.new", n), transient)...)
		}
		consumer, publisher := r.connect(binds...), r.connect()
		allocatesOnlyTheMessage(t, func(int) { publisher.send(input) }, consumer)
	})
}
