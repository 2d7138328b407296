package cluster_test

import (
	"net/http"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

func TestTheAuditTrailAndTheEventExchangeOutliveTheLeader(t *testing.T) {
	t.Parallel()
	c := leverettest.StartCluster(t, 3)
	follower := c.Followers()[0]
	o := operatorAt(t, follower)
	o.comesToRead("cluster status", "Spare voters 1")
	o.exits(0, "exchange declare amq.rabbitmq.event --type topic --internal")
	o.exits(0, "queue declare events")
	o.exits(0, "queue bind events amq.rabbitmq.event --key user.deleted")
	o.exits(0, "user declare ann --no-password --tag administrator")
	o.exits(1, "cluster remove nobody")
	client := amqptest.Dial(t, follower.AMQPURL())
	client.Queue("orders", nil)
	client.Fill("orders", "a b")
	o.exits(0, "queue purge orders")
	c.Leader().Crash()

	o.comesToRead("events --audit --by guest", "purged queue 'orders' in vhost '/', with 2 messages (user 'guest', 127.0.0.1:")
	o.exits(0, "events --audit", "created user 'ann': no password, tags 'administrator' (user 'guest', 127.0.0.1:", "via api)",
		"requested member 'nobody': to remove it", "failed member 'nobody': to remove it: the cluster has no member")
	visit(t, follower).gets(http.StatusNoContent, "DELETE /api/users/ann", "")
	headers := amqptest.Dial(t, follower.AMQPURL()).Await("events").Headers
	check.Equal(t, []any{headers["name"], headers["node"]}, []any{"ann", c.Leader().Name()})
}
