package bench

import (
	"slices"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

func TestMQTTDeliversEverythingAndLeavesNothing(t *testing.T) {
	t.Parallel()
	b := leverettest.Start(t, leverettest.ServeMQTT(t))
	plan := planOf(t, Workload{Name: "sessions", MQTT: true, run: sessions}, "mqtt://"+b.MQTTAddr())
	plan.Workloads = append(plan.Workloads, Workload{Name: "ping", run: ping},
		Workload{Name: "in", MQTT: true, run: mqttShape(3, 1, false).run}, Workload{Name: "out", MQTT: true, run: mqttShape(1, 3, true).run})
	rows, err := plan.Run(t.Context())
	check.OK(t, err)
	var measured []string
	for _, row := range rows {
		measured = append(measured, row.Workload)
	}
	check.Equal(t, slices.Compact(measured), []string{"sessions", "in", "out"})
	for _, name := range leftovers(t, b) {
		t.Errorf("%s is left", name)
	}
}
