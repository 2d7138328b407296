package bench

import (
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

func TestAMQP10DeliversEverythingAndLeavesNothing(t *testing.T) {
	t.Parallel()
	b := leverettest.Start(t)
	plan := planOf(t, Custom(Shape{Publishers: 2, Consumers: 3, Queues: 2, Size: 300, Persistent: true, Window: 100, Prefetch: 2}), "amqp10://guest:guest@"+b.AMQPAddr())
	plan.Workloads = append(plan.Workloads,
		Workload{Name: "several frames", run: Shape{Publishers: 1, Consumers: 1, Queues: 1, Size: 200_000, exchange: "topic", keys: 2}.run},
		Workload{Name: "tail", run: streamShape.run})
	check.OK(t, check.Err(plan.Run(t.Context())))
	check.Equal(t, leftovers(t, b), nil)
}
