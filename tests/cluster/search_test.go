package cluster_test

import (
	"bytes"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/cli"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

func TestMessageFoundBeforeAFailoverIsDeletedAloneForGood(t *testing.T) {
	t.Parallel()
	cluster := leverettest.StartCluster(t, 3)
	find := func(arguments ...string) []byte {
		var out bytes.Buffer
		url := "http://" + cluster.Followers()[0].HTTPAddr()
		check.Equal(t, cli.Run(append([]string{"queue", "find", "orders", "--url", url}, arguments...), &out, t.Output()), 0)
		return out.Bytes()
	}
	failOver := func() {
		leader := cluster.Leader()
		leader.Crash()
		cluster.Leader()
		leader.Restart()
		for _, n := range cluster.Nodes {
			n.AwaitReady()
		}
	}
	c := amqptest.Dial(t, cluster.Leader().AMQPURL())
	c.Queue("orders", nil)
	for i, body := range []string{"before", "wanted", "after"} {
		m := amqptest.Text(body)
		m.Headers = amqp.Table{"order": 4710 + i}
		c.Send("", "orders", m)
	}
	handle := bytes.Fields(bytes.Split(find("--header", "order=4711"), []byte("\n"))[1])[0]
	failOver()
	find("--handle", string(handle), "--delete")
	failOver()
	amqptest.Dial(t, cluster.Leader().AMQPURL()).Holds("orders", "before* after*")
}
