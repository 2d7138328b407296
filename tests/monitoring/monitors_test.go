package monitoring_test

import (
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

// An object is one of the API's, as a monitor meets it.
type object map[string]any

func ask[T any](t *testing.T, b *leverettest.Broker, path string) (answer T) {
	t.Helper()
	status, text := get(t, apiURL(b)+path)
	if status != http.StatusOK {
		t.Fatalf("%s: %d %s", path, status, text)
	}
	check.OK(t, json.Unmarshal([]byte(text), &answer))
	return answer
}

// fits checks members such as "total.rss:u64". A decoder in Rust refuses one that is missing, null, or out of its type's range.
func (o object) fits(t *testing.T, what, shape string) {
	t.Helper()
	for member := range strings.FieldsSeq(shape) {
		path, kind, _ := strings.Cut(member, ":")
		var value any = map[string]any(o)
		for name := range strings.SplitSeq(path, ".") {
			parent, _ := value.(map[string]any)
			value = parent[name]
		}
		var fits bool
		switch v := value.(type) {
		case string:
			fits = kind == "text"
		case bool:
			fits = kind == "bool"
		case []any:
			fits = kind == "list"
		case map[string]any:
			fits = kind == "object"
		case float64:
			most, whole := map[string]float64{"u16": math.MaxUint16, "u32": math.MaxUint32, "u64": math.MaxUint64}[kind]
			fits = whole && v >= 0 && v <= most && v == math.Trunc(v)
		}
		if !fits {
			t.Errorf("%s: %s is %v, and must be %s", what, path, value, kind)
		}
	}
}

// What rabbitmqadmin v2 cannot do without. Telegraf and Datadog read some of the same.
const (
	nodeShape = `name:text uptime:u32 run_queue:u32 processors:u32 os_pid:text fd_total:u32 proc_total:u32 mem_limit:u64 mem_alarm:bool
		disk_free_limit:u64 disk_free_alarm:bool rates_mode:text enabled_plugins:list being_drained:bool rabbitmq_version:text`
	memoryShape = `connection_readers:u64 connection_writers:u64 connection_channels:u64 connection_other:u64 queue_procs:u64 quorum_queue_procs:u64
		stream_queue_procs:u64 stream_queue_replica_reader_procs:u64 stream_queue_coordinator_procs:u64 plugins:u64 metadata_store:u64 other_proc:u64
		metrics:u64 mgmt_db:u64 mnesia:u64 quorum_ets:u64 metadata_store_ets:u64 other_ets:u64 binary:u64 msg_index:u64 code:u64 atom:u64
		other_system:u64 allocated_unused:u64 reserved_unallocated:u64 strategy:text total.rss:u64 total.allocated:u64 total.erlang:u64`
	overviewShape = `cluster_name:text node:text erlang_version:text erlang_full_version:text rabbitmq_version:text product_name:text product_version:text
		statistics_db_event_queue:u64 churn_rates.queue_declared:u32 queue_totals.messages:u64 object_totals.queues:u64 message_stats:object listeners:list`
)

var listShapes = map[string]string{
	"deprecated-features": "name:text desc:text deprecation_phase:text doc_url:text provided_by:text",
	"connections":         "name:text node:text protocol:text user:text vhost:text connected_at:u64 channel_max:u16 channels:u16 client_properties:object",
	"channels": `number:u32 name:text vhost:text state:text consumer_count:u32 confirm:bool prefetch_count:u32 messages_unacknowledged:u32
		messages_unconfirmed:u32 connection_details.name:text connection_details.peer_host:text connection_details.peer_port:u32`,
	"consumers": `consumer_tag:text active:bool ack_required:bool prefetch_count:u32 exclusive:bool arguments:object consumer_timeout:u64 queue.name:text
		queue.vhost:text channel_details.number:u32 channel_details.connection_name:text channel_details.node:text channel_details.user:text`,
	"queues":    "name:text vhost:text type:text durable:bool auto_delete:bool exclusive:bool arguments:object",
	"exchanges": "name:text vhost:text type:text durable:bool auto_delete:bool arguments:object",
	"users":     "name:text tags:list password_hash:text",
}

// checkNode asks what Telegraf and rabbitmqadmin do of a node that is running.
func checkNode(t *testing.T, b *leverettest.Broker, node object) {
	t.Helper()
	name := node["name"].(string)
	node.fits(t, name, nodeShape+" fd_used:u32 proc_used:u32 mem_used:u64 disk_free:u64 running:bool partitions:list")
	check.Equal(t, node["mem_limit"], any(float64(watermark)))
	memory := ask[map[string]object](t, b, "nodes/"+name+"/memory")["memory"]
	memory.fits(t, name, memoryShape)
	if node["mem_used"] == 0.0 || node["proc_used"] == 0.0 || memory["other_system"] == 0.0 {
		t.Errorf("%s has no figures: %v, %v", name, node, memory)
	}
}

func TestTelegrafDatadogAndRabbitmqadminFindWhatTheyRead(t *testing.T) {
	t.Parallel()
	b := leverettest.Start(t, limitMemory)
	c := amqptest.Dial(t, b.AMQPURL())
	c.Queue("q", nil)
	amqptest.Consume(t, c.Channel, "q", "tag", nil)
	native, err := client.Dial(t.Context(), b.NativeURL(), client.Config{}) // which is in no one virtual host
	check.OK(t, err)
	defer native.Close(t.Context())
	ch, err := native.Channel(t.Context(), "/")
	check.OK(t, err)
	check.OK(t, check.Err(ch.Consume(t.Context(), "q", client.ConsumeOptions{})))

	checkNode(t, b, ask[[]object](t, b, "nodes")[0])
	ask[object](t, b, "overview").fits(t, "overview", overviewShape)
	for path, shape := range listShapes {
		rows := ask[[]object](t, b, path)
		check.Equal(t, len(rows) > 0, true)
		for _, row := range rows {
			row.fits(t, path, shape)
		}
	}
	for _, path := range []string{"federation-links", "federation-links/%2F"} {
		check.Equal(t, ask[[]object](t, b, path), []object{})
	}
	check.Equal(t, len(ask[[]object](t, b, "queues/%2F/q/bindings")), 1)
	check.Equal(t, ask[object](t, b, "aliveness-test/%2F"), object{"status": "ok"})
	status, _ := get(t, apiURL(b)+"nodes/nonesuch/memory")
	check.Equal(t, status, http.StatusNotFound)
}

func TestEveryMemberDescribesItselfAndTheSumsAreTheBrokers(t *testing.T) {
	t.Parallel()
	cluster := leverettest.StartCluster(t, 3, limitMemory, perQueue)
	first, follower := cluster.Leader(), cluster.Followers()[0]
	put(t, &follower.Broker, "cluster-name", `{"name":"shop"}`)
	c := amqptest.Dial(t, follower.AMQPURL())
	c.Queue("q", nil)
	for range 3 {
		c.Send("", "q", amqp.Publishing{DeliveryMode: amqp.Persistent})
	}
	id := ask[object](t, &follower.Broker, "cluster")["id"].(string)
	namesItself := func(n *leverettest.Node) (all scraped) {
		identity := `rabbitmq_identity_info{rabbitmq_cluster="shop",rabbitmq_cluster_permanent_id="` + id + `",rabbitmq_endpoint="per-object",rabbitmq_node="` + n.Name() + `"}`
		check.Eventually(t, identity, func() bool {
			all = scrape(t, &n.Broker, "/metrics")
			return all[identity] == 1
		})
		return all
	}
	sum := func(nodes ...*leverettest.Node) scraped {
		sums := scraped{}
		for _, n := range nodes {
			for series, value := range namesItself(n) {
				sums[series] += value
			}
		}
		return sums
	}
	const ready = `rabbitmq_queue_messages_ready{queue="q",vhost="/"}`
	sum(cluster.Nodes...).has(t, scraped{
		ready: 3, "rabbitmq_queues": 1, "rabbitmq_connections": 1, "rabbitmq_global_messages_received_total": 3, "rabbitmq_resident_memory_limit_bytes": 3 * watermark,
	})
	check.Equal(t, len(scrape(t, &follower.Broker, "/metrics/detailed?family=queue_metrics")), 2)
	for _, node := range ask[[]object](t, &follower.Broker, "nodes") {
		checkNode(t, &follower.Broker, node)
	}

	first.Stop()
	second, third := cluster.Leader(), cluster.Followers()[0]
	third.AwaitReady()
	check.Eventually(t, "the old leader is down", func() bool { return ask[object](t, &third.Broker, "nodes/"+first.Name())["running"] == false })
	check.Equal(t, ask[object](t, &third.Broker, "nodes/"+first.Name()+"/memory"), object{"memory": nil})
	sum(second, third).has(t, scraped{ready: 3, "rabbitmq_queues": 1})
	scrape(t, &second.Broker, "/metrics").has(t, scraped{"rabbitmq_unreachable_cluster_peers_count": 1})

	// With no leader to ask, it has the name from its own disk.
	second.Crash()
	third.Crash()
	first.Restart()
	namesItself(first).has(t, scraped{"leveret_cluster_has_leader": 0})
	_, text := get(t, "http://"+first.HTTPAddr()+"/metrics/nonesuch")
	check.Mentions(t, errors.New(text), "/metrics/detailed")
}
