package stream_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	amqp10 "github.com/rabbitmq/rabbitmq-stream-go-client/pkg/amqp"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/message"
	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"

	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestASuperStreamRoutesByKey(t *testing.T) {
	w := start(t)
	check.OK(t, w.env.DeclareSuperStream("orders", stream.NewBindingsOptions([]string{"us", "eu"})))
	partitions, err := w.env.QueryPartitions("orders")
	check.OK(t, err)
	check.Equal(t, partitions, []string{"orders-us", "orders-eu"})

	byBody := stream.NewKeyRoutingStrategy(func(m message.StreamMessage) string { return string(m.GetData()[0]) })
	p, err := w.env.NewSuperStreamProducer("orders", stream.NewSuperStreamProducerOptions(byBody))
	check.OK(t, err)
	confirms := p.NotifyPublishConfirmation(1)
	check.OK(t, p.Send(amqp10.NewMessage([]byte("eu"))))
	check.Equal(t, check.Receive(t, confirms).Partition, "orders-eu")
	check.Equal(t, p.Send(amqp10.NewMessage([]byte("mars"))), stream.ErrMessageRouteNotFound)
	w.overAMQP().Send("orders", "us", amqptest.Text("over AMQP"))

	in := newInbox(t)
	check.OK(t, check.Err(w.env.NewSuperStreamConsumer("orders", in.handle, stream.NewSuperStreamConsumerOptions().SetOffset(offset.First()))))
	got := map[string]string{}
	for range 2 {
		a := check.Receive(t, in.arrivals)
		got[a.stream] = string(a.GetData())
	}
	check.Equal(t, got, map[string]string{"orders-eu": "eu", "orders-us": "over AMQP"})
}

func TestDeletingASuperStreamDeletesItsPartitions(t *testing.T) {
	w := start(t)
	check.OK(t, w.env.DeclareSuperStream("orders", stream.NewPartitionsOptions(2)))
	check.OK(t, w.env.DeleteSuperStream("orders"))
	c := w.overAMQP()
	check.Equal(t, []bool{c.HasExchange("orders"), c.HasQueue("orders-0"), c.HasQueue("orders-1"), c.HasQueue("s")}, []bool{false, false, false, true})
}

func TestConsumersOfOneNameShareThePartitions(t *testing.T) {
	w := start(t)
	check.OK(t, w.env.DeclareSuperStream("orders", stream.NewPartitionsOptions(2)))
	updates := make(chan string, 10)
	expect := func(want ...string) {
		t.Helper()
		var got []string
		for range want {
			got = append(got, check.Receive(t, updates))
		}
		slices.Sort(got)
		check.Equal(t, strings.Join(got, ", "), strings.Join(want, ", "))
	}
	join := func(label string) {
		single := stream.NewSingleActiveConsumer(func(partition string, active bool) stream.OffsetSpecification {
			updates <- fmt.Sprint(label, " ", partition, " ", active)
			return offset.First()
		})
		options := stream.NewSuperStreamConsumerOptions().SetConsumerName("c").SetSingleActiveConsumer(single)
		check.OK(t, check.Err(w.env.NewSuperStreamConsumer("orders", newInbox(t).handle, options)))
	}
	join("a")
	expect("a orders-0 true", "a orders-1 true")
	join("b")
	expect("a orders-1 false")
	expect("b orders-1 true")
}

func TestARefusedSuperStreamLeavesNothing(t *testing.T) {
	w := start(t)
	c, keys := w.signIn("guest"), []string{"0", "1"}
	c.answers(wire.PreconditionFailed, &wire.CreateSuperStream{Name: "x", Partitions: []string{"a"}, BindingKeys: keys})
	c.answers(wire.PreconditionFailed, &wire.CreateSuperStream{Name: "x", Partitions: []string{"a", "a"}, BindingKeys: keys})
	c.answers(wire.PreconditionFailed, &wire.CreateSuperStream{Name: "x", Partitions: []string{"a", "amq.b"}, BindingKeys: keys})
	c.answers(wire.StreamExists, &wire.CreateSuperStream{Name: "x", Partitions: []string{"a", "s"}, BindingKeys: keys})
	w.API("PUT vhost-limits/V/max-queues", `{"value":2}`)
	c.answers(wire.PreconditionFailed, &wire.CreateSuperStream{Name: "x", Partitions: []string{"a", "b"}, BindingKeys: keys})
	a := w.overAMQP()
	check.Equal(t, []bool{a.HasExchange("x"), a.HasQueue("a"), a.HasQueue("s")}, []bool{false, false, true})
}
