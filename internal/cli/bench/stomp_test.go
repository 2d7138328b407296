package bench

import (
	"slices"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

func TestSTOMPDeliversEverythingAndLeavesNothing(t *testing.T) {
	t.Parallel()
	b := leverettest.Start(t, leverettest.ServeSTOMP(t))
	plan := planOf(t, Custom(Shape{Publishers: 2, Consumers: 3, Queues: 2, Size: 300, Persistent: true, Window: 100, Prefetch: 2}), "stomp://guest:guest@"+b.STOMPAddr())
	plan.Workloads = append(plan.Workloads, Workload{Name: "ping", run: ping}, Workload{Name: "churn", Exchanges: true, run: churn})
	rows, err := plan.Run(t.Context())
	check.OK(t, err)
	var measured []string
	for _, row := range rows {
		measured = append(measured, row.Workload)
	}
	check.Equal(t, slices.Compact(measured), []string{"custom", "ping"})
	check.Equal(t, leftovers(t, b), nil)
}
