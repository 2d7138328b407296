package stomp_test

import (
	"net/http"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

func TestThroughAFollower(t *testing.T) {
	t.Parallel()
	var log check.Log
	cluster := leverettest.StartCluster(t, 3, leverettest.ServeSTOMP(t), withUsers, allOrigins, logTo(&log))
	leader, followers := cluster.Leader(), cluster.Followers()
	w := world{Broker: &followers[0].Broker, t: t}
	checkMessages(w)
	checkGuest(w, &log)

	// A follower that stops has its clients told.
	stopping := world{Broker: &followers[1].Broker, t: t}.dialBoth()
	for protocol, c := range stopping {
		c.as("ann").does("SEND|destination:/queue/q|persistent:true||kept")
		w.api().Reads(http.StatusOK, "/api/connections", `"protocol":"`+protocol+`"`)
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		followers[1].Restart()
	}()
	for _, c := range stopping {
		c.isRefused("connection_forced")
	}
	<-stopped
	followers[1].AwaitReady()

	leader.Stop()
	cluster.Leader()
	c := w.dialWeb().as("ann")
	c.does("SUBSCRIBE|id:s|destination:/queue/q")
	c.gets("kept")
	c.gets("kept")
	c.leaves()
}
