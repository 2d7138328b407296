package monitoring_test

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

// A scraped has the value of each series, by its name and labels as they are written.
type scraped map[string]float64

func scrape(t *testing.T, b *leverettest.Broker, path string) scraped {
	t.Helper()
	status, text := get(t, "http://"+b.HTTPAddr()+path)
	check.Equal(t, status, http.StatusOK)
	check.OK(t, check.Err(promlint.New(strings.NewReader(text)).Lint())) // it parses, with no family twice
	all := scraped{}
	for line := range strings.Lines(text) {
		if line[0] == '#' {
			continue
		}
		at := strings.LastIndexByte(line, ' ')
		value, err := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
		check.OK(t, err)
		all[line[:at]] = value
	}
	return all
}

func (s scraped) has(t *testing.T, want scraped) {
	t.Helper()
	for series, value := range want {
		if got, found := s[series]; !found || got != value {
			t.Errorf("%s: got %v (found: %v), want %v", series, got, found, value)
		}
	}
}

// with returns the series whose name and labels contain a text.
func (s scraped) with(text string) (series []string) {
	for name := range s {
		if strings.Contains(name, text) {
			series = append(series, name)
		}
	}
	slices.Sort(series)
	return series
}

func put(t *testing.T, b *leverettest.Broker, path, body string) {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), http.MethodPut, apiURL(b)+path, strings.NewReader(body))
	check.OK(t, err)
	response, err := http.DefaultClient.Do(r)
	check.OK(t, err)
	check.OK(t, response.Body.Close())
	check.Equal(t, response.StatusCode/100, 2)
}

func apiURL(b *leverettest.Broker) string { return "http://guest:guest@" + b.HTTPAddr() + "/api/" }

const memoryLimit, watermark = 1000 << 20, 600 << 20

func limitMemory(c *leveret.Config) { c.MemoryLimit = memoryLimit }

// These are the series in the queries of RabbitMQ-Overview, from its revision for 3.8 to that for 4.2, and of the cluster operator's rules.
const readByRabbitMQsDashboards = `identity_info build_info erlang_uptime_seconds
	resident_memory_limit_bytes process_resident_memory_bytes disk_space_available_bytes disk_space_available_limit_bytes
	process_open_fds process_max_fds alarms_memory_used_watermark alarms_free_disk_space_watermark
	queues queue_messages_ready queue_messages_unacked queue_messages_published_total queues_declared_total queues_created_total queues_deleted_total
	connections connections_opened_total connections_closed_total channels channels_opened_total channels_closed_total consumers
	global_publishers global_consumers global_messages_received_total global_messages_received_confirm_total global_messages_routed_total
	global_messages_confirmed_total global_messages_unroutable_dropped_total global_messages_unroutable_returned_total
	global_messages_delivered_total global_messages_delivered_consume_auto_ack_total global_messages_delivered_consume_manual_ack_total
	global_messages_delivered_get_auto_ack_total global_messages_delivered_get_manual_ack_total global_messages_get_empty_total
	global_messages_redelivered_total global_messages_acknowledged_total message_size_bytes_bucket message_size_bytes_sum message_size_bytes_count
	channel_consumers channel_messages_published_total channel_messages_confirmed_total channel_messages_unconfirmed
	channel_messages_unroutable_dropped_total channel_messages_unroutable_returned_total channel_messages_delivered_total
	channel_messages_delivered_ack_total channel_messages_redelivered_total channel_messages_acked_total
	channel_get_total channel_get_ack_total channel_get_empty_total`

func TestRabbitMQsDashboardAndRulesFindTheirSeries(t *testing.T) {
	t.Parallel()
	b := leverettest.Start(t, limitMemory)
	put(t, b, "cluster-name", `{"name":"the \"shop\""}`)
	c := amqptest.Dial(t, b.AMQPURL())
	c.Queue("q", nil)
	for _, size := range []int{100, 101, 20_000} {
		c.Send("", "q", amqp.Publishing{Body: make([]byte, size), DeliveryMode: amqp.Persistent})
	}
	c.Hold(c.Channel, "q")
	c.Open()
	unconfirmed := c.Open()
	check.OK(t, unconfirmed.Publish("", "nowhere", false, false, amqp.Publishing{}))
	check.OK(t, amqptest.RoundTrip(unconfirmed))

	all := scrape(t, b, "/metrics")
	for name := range strings.FieldsSeq(readByRabbitMQsDashboards) {
		if _, plain := all["rabbitmq_"+name]; !plain && all.with("rabbitmq_"+name+"{") == nil {
			t.Errorf("no rabbitmq_%s", name)
		}
	}
	all.has(t, scraped{
		"rabbitmq_resident_memory_limit_bytes": watermark, "rabbitmq_process_resident_memory_bytes": all["leveret_memory_live_bytes"],
		"rabbitmq_channels": 3, "rabbitmq_global_publishers": 2, "rabbitmq_channel_messages_unacked": 1, "rabbitmq_channel_get_ack_total": 1,
		"rabbitmq_global_messages_received_total": 4, "rabbitmq_global_messages_received_confirm_total": 3, "rabbitmq_channel_messages_unroutable_dropped_total": 1,
		`rabbitmq_message_size_bytes_bucket{le="100"}`: 2, `rabbitmq_message_size_bytes_bucket{le="10000"}`: 3, `rabbitmq_message_size_bytes_bucket{le="100000000"}`: 4,
		`rabbitmq_message_size_bytes_bucket{le="+Inf"}`: 4, "rabbitmq_message_size_bytes_count": 4, "rabbitmq_message_size_bytes_sum": 20_201,
		"rabbitmq_queue_messages_bytes": 20_201, "rabbitmq_queue_messages_unacked_bytes": 100, "rabbitmq_queue_messages_persistent": 3,
	})
	check.Mentions(t, errors.New(all.with("rabbitmq_identity_info")[0]), `rabbitmq_cluster="the \"shop\""`, `rabbitmq_endpoint="aggregated"`, `rabbitmq_node="leveret@`)
	check.Equal(t, all.with(`permanent_id=""`), nil)
	check.Eventually(t, "the oldest message has an age", func() bool { return scrape(t, b, "/metrics")["leveret_queue_oldest_message_age_seconds"] > 0 })
}

func TestNoRouteNamesAnObjectUnlessTheOperatorAllowsIt(t *testing.T) {
	t.Parallel()
	b := leverettest.Start(t)
	put(t, b, "vhosts/secret", "")
	amqptest.Dial(t, b.AMQPURL()).Queue("secret", nil)
	refused := []string{"per-object", "detailed?family=node_metrics&family=queue_metrics"}
	for group := range strings.FieldsSeq(`queue_coarse_metrics queue_consumer_count queue_delivery_metrics queue_exchange_metrics
		channel_queue_exchange_metrics exchange_metrics exchange_names exchange_bindings vhost_status`) {
		refused = append(refused, "detailed?family="+group)
	}
	for _, path := range refused {
		status, text := get(t, "http://"+b.HTTPAddr()+"/metrics/"+path)
		check.Equal(t, status, http.StatusForbidden)
		check.Mentions(t, errors.New(text), "--metrics-per-queue")
	}
	for _, path := range []string{"", "/", "/aggregated", "/detailed", "/detailed?family=channel_metrics&family=node_metrics", "?name[]=rabbitmq_cluster_vhost_status"} {
		check.Equal(t, scrape(t, b, "/metrics"+path).with("secret"), nil)
	}
	status, text := get(t, "http://"+b.HTTPAddr()+"/metrics/nonesuch")
	check.Equal(t, status, http.StatusNotFound)
	check.Mentions(t, errors.New(text), "/metrics/detailed")
}

func TestEachRouteHasItsOwnShareOfTheSeries(t *testing.T) {
	t.Parallel()
	b := leverettest.Start(t, perQueue)
	put(t, b, "vhosts/other", "")
	put(t, b, "queues/other/far", `{"durable":true,"arguments":{"x-queue-type":"quorum"}}`)
	c := amqptest.Dial(t, b.AMQPURL())
	c.Bound("q", "amq.direct", "a", "b")
	c.Send("amq.direct", "a", amqp.Publishing{Body: []byte("12345"), Timestamp: time.Unix(1000, 0)})
	c.Send("amq.direct", "b", amqptest.Text("678"))
	c.Hold(c.Channel, "q")
	const q, far, direct = `{queue="q",vhost="/"}`, `{queue="far",vhost="other"}`, `{exchange="amq.direct",type="direct",vhost="/"}`

	sums := scrape(t, b, "/metrics/aggregated")
	sums.has(t, scraped{"rabbitmq_queue_messages": 2, "rabbitmq_exchange_messages_published_total": 2})
	check.Equal(t, sums.with("vhost="), nil)

	plain := scrape(t, b, "/metrics")
	plain.has(t, scraped{"rabbitmq_queue_messages_bytes" + q: 8, "leveret_queue_oldest_message_age_seconds" + far: 0, "rabbitmq_queue_get_ack_total": 1})
	check.Equal(t, len(plain.with(far)), 11)

	each := scrape(t, b, "/metrics/per-object")
	each.has(t, scraped{
		"rabbitmq_queues": 2, "rabbitmq_queue_get_ack_total" + q: 1, "rabbitmq_queue_head_message_timestamp" + q: 1000, "rabbitmq_queue_consumer_utilisation" + q: 0,
		`rabbitmq_exchange_messages_published_total{exchange="amq.direct",vhost="/"}`:                         2,
		`rabbitmq_queue_info{membership="leader",queue="far",queue_type="rabbit_quorum_queue",vhost="other"}`: 1,
	})
	check.Equal(t, each.with("timestamp"+far), nil)
	for _, series := range each.with("_queue_") {
		check.Mentions(t, errors.New(series), `queue="`) // a sum beside its parts would be counted twice
	}

	detailed := scrape(t, b, "/metrics/detailed?family=queue_coarse_metrics&family=queue_consumer_count&family=queue_metrics&family=ra_metrics&vhost=%2F")
	detailed.has(t, scraped{"rabbitmq_detailed_queue_messages" + q: 2, "rabbitmq_detailed_queue_consumers" + q: 0, "leveret_detailed_queue_messages_delayed" + q: 0})
	check.Equal(t, len(detailed.with(`rabbitmq_endpoint="detailed"`)), 1)
	check.Equal(t, len(detailed.with(`queue="q"`)), len(detailed)-2) // but for the identity and the build

	scrape(t, b, "/metrics/detailed?family=exchange_names&family=exchange_bindings&family=vhost_status").has(t, scraped{
		"rabbitmq_cluster_exchange_name" + direct: 1, "rabbitmq_cluster_exchange_bindings" + direct: 2, `rabbitmq_cluster_vhost_status{vhost="other"}`: 1,
	})
	scrape(t, b, "/metrics/detailed?family=channel_exchange_metrics&family=connection_churn_metrics").has(t, scraped{
		"rabbitmq_detailed_channel_messages_published_total": 2, "rabbitmq_detailed_queues_created_total": 2,
	})
	_, text := get(t, "http://"+b.HTTPAddr()+"/metrics/detailed?family=typo%0Aforged+1")
	check.Mentions(t, errors.New(text), `# Leveret has no series in the family "typo\nforged 1".`)
}
