package mqtt_test

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/eclipse/paho.golang/paho"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/mqtttest"
	"github.com/leveret-mq/leveret/leverettest"
)

var failovers = flag.Int("failovers", 1, "how often the leader is killed under load")

func will(topic string) *paho.WillMessage {
	return &paho.WillMessage{Topic: topic, Payload: []byte("gone"), QoS: 1}
}

func TestABackupHasSessionsAndRetainedMessages(t *testing.T) {
	b := start(t)
	dial(t, b, "away").Subscribes("t/#", 2).Subscribes("$share/g/jobs", 1).Leaves()
	request := mqtttest.Lasting("present")
	request.WillMessage = will("t/will")
	present := mqtttest.Dial(t, b.MQTTAddr(), request)
	present.Sends(mqtttest.Retained("t/kept", "m", 2))
	present.Sends(mqtttest.Message("jobs", "m", 1))
	var backup bytes.Buffer
	check.OK(t, b.Backup(t.Context(), &backup))
	present.Sends(mqtttest.Retained("t/kept", "later", 1))

	dir := filepath.Join(t.TempDir(), "restored")
	check.OK(t, leveret.Restore(dir, &backup))
	restored := leverettest.Start(t, leverettest.ServeMQTT(t), func(c *leveret.Config) { c.DataDir = dir })
	away := dial(t, restored, "away")
	away.Gets("t/kept=m t/will=gone jobs=m")
	present = dial(t, restored, "present").Subscribes("+/kept", 1)
	present.Gets("t/kept=m")
	present.Sends(mqtttest.Message("t/new", "m", 1))
	away.Gets("t/new=m")
	check.Equal(t, []bool{away.Resumed, present.Resumed}, []bool{true, true})
}

func TestFailoversNeitherLoseNorRepeat(t *testing.T) {
	t.Parallel()
	cluster := leverettest.StartCluster(t, 3, leverettest.ServeMQTT(t))
	follower := func() *leverettest.Broker { return &cluster.Followers()[0].Broker }
	dial(t, follower(), "watcher").Subscribes("status/+", 1).Leaves()
	request := mqtttest.Lasting("device")
	request.WillMessage = will("status/device")
	mqtttest.Dial(t, follower().MQTTAddr(), request)

	load := mqtttest.StartLoad(t, follower().MQTTAddr())
	for range *failovers {
		load.Flows(1 + rand.N(1000))
		leader := cluster.Leader()
		load.MoveTo("")
		leader.Crash()
		load.MoveTo(follower().MQTTAddr())
		leader.Restart()
		leader.AwaitReady()
	}
	load.Flows(500)
	load.Finish()

	watcher := dial(t, follower(), "watcher")
	watcher.Sends(mqtttest.Message("status/watcher", "back", 1))
	watcher.Gets("status/device=gone status/watcher=back")
}
