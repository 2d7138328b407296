package cluster_test

import (
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestAHandoverThatOutlastsItsTermLeavesTheNextLeaderAlone(t *testing.T) {
	for _, to := range []string{"b", "c"} { // one of which loses the election
		simulate(t, func(t *testing.T, r *rig) {
			r.found()
			operator, first := r.operator(), r.node("a").Status().Term
			r.network.Cut("a", "b")
			r.network.Cut("a", "c")
			check.OK(t, check.Err(operator.Transfer(to)))
			r.await("a has heard of the next leader", func() bool { return r.node("a").Status().Term > first })
			time.Sleep(200 * time.Millisecond)
			next := r.node("b").Status().Term
			r.network.Heal("a", "b")
			r.network.Heal("a", "c")
			time.Sleep(5 * time.Second)
			check.Equal(t, r.node("b").Status().Term, next)
		})
	}
}
