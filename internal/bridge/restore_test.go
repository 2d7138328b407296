package bridge_test

import (
	"bytes"
	"net/url"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestARestoredBrokerLeavesOtherBrokersAloneUntilItsLinksAreStarted(t *testing.T) {
	t.Parallel()
	original, there := start(t), start(t)
	original.exchange("#")
	original.federate("exchanges", there.uri(), "")
	original.shovel(there.uri(), "amqp://", `"src-queue":"remote","dest-queue":"moved"`)
	original.put("parameters/shovel/$/out", "%s", shovelBody("amqp://", there.uri(), `"src-queue":"out","dest-queue":"out"`))
	original.put("parameters/shovel/$/within", "%s", shovelBody("amqp://", "amqp://", `"src-queue":"a","dest-queue":"b"`))
	original.awaits("shovels/vhost/$/s", `"state":"running"`)
	there.awaitsBindings(`"routing_key":"#"`, 1)
	var file bytes.Buffer
	check.OK(t, original.broker.Backup(t.Context(), &file))
	original.broker.Stop()
	source := there.dial()
	source.Fill("remote", "a")
	source.Send("fed", "k", amqptest.Text("b"))

	restored := start(t, func(c *leveret.Config) { check.OK(t, leveret.Restore(c.DataDir, &file)) })
	restored.awaits("shovels/vhost/$/within", `"state":"running"`)

	// Nothing but a start undoes it, and a link that is removed leaves its queue upstream.
	restored.answers(204, "POST definitions", restored.answers(200, "GET definitions", ""))
	restored.shovel(there.uri(), "amqp://", `"src-queue":"remote","dest-queue":"moved","reconnect-delay":1`)
	restored.answers(400, "DELETE shovels/vhost/$/s/restart", "", "restored from a backup")
	restored.asAnn("policymaker", ".*").answers(401, "POST parameters/shovel/$/s/start", "")
	restored.answers(404, "POST parameters/shovel/$/missing/start", "")
	policy := restored.answers(200, "GET policies/$/f", "")
	restored.answers(204, "DELETE policies/$/f", "")
	check.Equal(t, strings.TrimSpace(restored.answers(200, "GET federation-links", "")), "[]")
	restored.put("policies/$/f", "%s", policy)
	restored.broker.Restart()
	for _, path := range []string{"shovels/vhost/$/s", "shovels/vhost/$/out", "federation-links/state/down"} {
		restored.answers(200, "GET "+path, "", `"stopped"`, "restored from a backup")
	}
	check.Equal(t, source.Depth("remote"), 1)

	visit := restored.browse()
	visit("/metrics", nil, `rabbitmq_shovel_dynamic{status="stopped"} 2`)
	visit("/console/shovels", nil, "restored from a backup", "shovel/start?name=s")
	visit("/console/federation", nil, "restored from a backup", "upstream/start?name=u")
	visit("/console/upstream/start?vhost=%2F&name=u", nil, "If the original broker still runs")
	visit("/console/upstream/start?vhost=%2F&name=u", url.Values{}, "Started upstream")
	restored.answers(204, "POST parameters/shovel/$/s/start", "")
	c := restored.dial()
	check.Equal(t, string(c.Await("moved").Body)+string(c.Await("q").Body), "ab")
	restored.answers(200, "GET events?kind=parameter", "", `"started"`)

	restored.broker.Restart()
	restored.awaits("shovels/vhost/$/s", `"state":"running"`)
	restored.answers(200, "GET shovels/vhost/$/out", "", `"state":"stopped"`)
}
