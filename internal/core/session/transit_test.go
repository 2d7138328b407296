package session

import (
	"testing"

	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func twoConnections() (a, b *Connection) {
	env := &topology.Env{Limits: spec.Limits{Memory: 16 << 20, MessageSize: 1 << 20}.WithDefaults()}
	r := &Registry{transit: newTransit(&env.Limits)}
	return &Connection{registry: r, env: env}, &Connection{registry: r, env: env}
}

func TestConnectionsShareTheRoomForUnfinishedMessages(t *testing.T) {
	a, b := twoConnections()
	greedy, other := a.Unfinished(), b.Unfinished()
	check.Mentions(t, greedy.Add(6<<20), "this connection's")
	check.OK(t, greedy.Add(4<<20))
	check.Mentions(t, other.Add(1<<20), "all connections")
	check.OK(t, other.Add(ownUnfinished))
	greedy.Clear()
	check.OK(t, other.Add(1<<20))
}

func TestStalledConsumersLeaveRoomForAPublish(t *testing.T) {
	a, b := twoConnections()
	stalled, other := a.Unfinished(), b.Unfinished()
	var err error
	for err == nil {
		err = stalled.AddWaiting(64 << 10)
	}
	check.Mentions(t, err, "session windows")
	check.OK(t, other.AddWaiting(ownUnfinished))
	check.OK(t, other.Add(1<<20))
}

func TestConnectionsShareWhatAnAlarmAdmits(t *testing.T) {
	a, b := twoConnections()
	first, second := make(chan struct{}), make(chan struct{})
	check.Equal(t, a.AdmitLate(first, 400<<10), true)
	check.Equal(t, b.AdmitLate(first, 400<<10), false)
	check.Equal(t, b.AdmitLate(second, 400<<10), true)
}
