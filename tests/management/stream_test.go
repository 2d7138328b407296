package management_test

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const (
	aStream = `{"durable":true,"arguments":{"x-queue-type":"stream"}}`
	events  = "queues/%2F/events"
)

func (o operator) withStream(bodies string) *amqptest.Client {
	o.t.Helper()
	o.put(events, aStream)
	c := o.dial()
	c.Fill("events", bodies)
	return c
}

// readAsBilling starts a named consumer that holds one message at a time.
func readAsBilling(t *testing.T, c *amqptest.Client) (*amqp.Channel, <-chan amqp.Delivery) {
	ch := c.Open()
	check.OK(t, ch.Qos(1, 0, false))
	return ch, amqptest.Consume(t, ch, "events", "", amqp.Table{"x-stream-offset": "first", "x-stream-consumer-name": "billing"})
}

func TestAStreamsRowAndRefusals(t *testing.T) {
	o := start(t)
	c := o.withStream("")
	node := decode[struct{ Node string }](t, o.answers(200, "GET "+events, "").body).Node
	o.shows(events, fmt.Sprintf(`{"type":"stream","messages":0,"leader":%q,"members":[%[1]q],"online":[%[1]q],"readers":{%[1]q:0},"first_offset":null}`, node))
	c.Fill("events", "a b c")
	_, deliveries := readAsBilling(t, c)
	amqptest.Gets(t, deliveries, "a")
	readAsBilling(t, c)
	o.comesToShow(events, fmt.Sprintf(`{"messages":3,"messages_ready":3,"messages_unacknowledged":0,"first_offset":0,"committed_offset":2,"readers":{%q:2},
		"consumer_details":[{"consumer_name":"billing","next_offset":1,"offset_lag":2},{"consumer_name":"billing","active":false,"offset_lag":null}]}`, node))

	o.answers(400, "POST "+events+"/get", `{"count":1,"ackmode":"ack_requeue_true","encoding":"auto"}`, "basic.get not supported by stream")
	o.answers(400, "DELETE "+events+"/contents", "", "queue.purge not supported by stream")
	o.put("queues/%2F/q", "")
	o.answers(400, "POST "+events+"/move", `{"to":"q"}`, "is a stream")
	o.shows("queues/%2F/q", `{"readers":null,"committed_offset":null}`)
}

func TestPeekAndSearchBeginAtAnOffsetOrATime(t *testing.T) {
	o := start(t)
	c := o.withStream("a b")
	type found struct{ Messages []struct{ Arrived time.Time } }
	between := decode[found](t, o.answers(200, "GET "+events+"/messages?offset=last", "").body).Messages[0].Arrived.Add(time.Millisecond)
	for time.Since(between) < 2*time.Millisecond { // the broker's clock counts whole milliseconds
		o.shows(events, `{}`)
	}
	c.Fill("events", "c d")
	at := url.QueryEscape(between.Format(time.RFC3339Nano))

	const fromC = `[{"offset":2,"payload":"c"},{"offset":3,"payload":"d"}]`
	for offset, want := range map[string]string{
		"first": `[{"offset":0},{},{},{}]`, "1h": `[{},{},{},{}]`, "2": fromC, at: fromC, "last": `[{"payload":"d"}]`, "next": `[]`, "99": `[]`,
	} {
		for _, route := range []string{"/peek", "/messages"} {
			o.shows(events+route+"?offset="+offset, `{"messages":`+want+`,"next_cursor":null}`)
		}
	}
	for _, route := range []string{"/peek", "/messages"} {
		page := events + route + "?offset=1&count=2"
		o.shows(page+"&cursor="+o.cursorOf("GET "+page, ""), `{"messages":[{"payload":"d"}]}`)
		o.answers(400, "GET "+events+route+"?offset=-1", "", "offset '-1' is not first")
		o.put("queues/%2F/q", "")
		o.answers(400, "GET queues/%2F/q"+route+"?offset=0", "", "is not a stream")
	}
	o.shows(events+"/messages?since="+at, `{"examined":2,"messages":`+fromC+`}`)
	o.shows(events+"/messages?until="+at, `{"examined":2,"messages":[{"payload":"a"},{"payload":"b"}]}`)
}

func TestAnOperatorMovesAStoredOffset(t *testing.T) {
	o := start(t)
	c := o.withStream("a b c")
	const billing = events + "/offsets/billing"
	ch, deliveries := readAsBilling(t, c)
	check.OK(t, amqptest.Gets(t, deliveries, "a")[0].Ack(false))
	o.comesToShow(events+"/offsets", `[{"name":"billing","next_offset":1,"offset_lag":2,"consumers":1}]`)
	o.shows("stream/%2F/events/tracking", `{"offsets":{"billing":0}}`)
	o.answers(400, "PUT "+billing, `{"offset":"first"}`, "stop it first")
	check.OK(t, ch.Close())

	o.answers(400, "PUT "+billing, `{"offset":4}`, "past the end")
	o.answers(400, "PUT "+billing, `{"offset":true}`, "offset 'true' is not")
	o.answers(400, "PUT "+billing, `{}`, "offset")
	o.answers(204, "PUT "+billing, `{"offset":2}`)
	ch, deliveries = readAsBilling(t, c)
	amqptest.Gets(t, deliveries, "c")
	check.OK(t, ch.Close())

	o.delete(billing)
	o.answers(404, "DELETE "+billing, "", "no stored offset for 'billing'")
	o.shows(events+"/offsets", `[]`)
	o.answers(200, "GET events?audit=true&name=events", "", "'billing' goes on at offset 2", "deleted the stored offset of 'billing'")
	o.answers(404, "GET stream/%2F/other/tracking", "")
}

func TestAStreamsRoutesNeedTheRightsOfAClient(t *testing.T) {
	o := start(t)
	o.withStream("a")
	ann := o.addUser("ann", "management")
	requests := map[string]string{
		"GET " + events + "/offsets": "", "GET stream/%2F/events/tracking": "", "GET " + events + "/peek?offset=0": "", "GET " + events + "/messages?offset=0": "",
		"PUT " + events + "/offsets/n": `{"offset":0}`, "DELETE " + events + "/offsets/n": "", "PUT stream/super-streams/%2F/s": `{"partitions":1}`,
	}
	o.put("permissions/%2F/ann", `{"configure":".*","write":".*","read":""}`)
	for request, body := range requests {
		ann.answers(401, request, body)
	}
	o.put("permissions/%2F/ann", `{"configure":"^s$","write":".*","read":".*"}`)
	ann.answers(401, "PUT stream/super-streams/%2F/s", `{"partitions":1}`, "s-0")
	ann.answers(204, "PUT "+events+"/offsets/n", `{"offset":0}`)
}

func TestASuperStreamIsMadeWholeOrNotAtAll(t *testing.T) {
	o := start(t)
	const put = "PUT stream/super-streams/%2F/"
	o.answers(204, put+"a", `{"partitions":2}`)
	o.answers(204, put+"b", `{"binding-keys":"us, eu","arguments":{"max-length-bytes":"1000000","max-age":"1D"}}`)
	o.shows("queues/%2F/b-eu", `{"type":"stream","arguments":{"x-max-length-bytes":1000000,"x-max-age":"1D","x-queue-leader-locator":"balanced"}}`)
	o.shows("exchanges/%2F/b", `{"type":"direct","arguments":{"x-super-stream":true}}`)
	o.shows("bindings/%2F/e/b/q/b-eu", `[{"routing_key":"eu","arguments":{"x-stream-partition-order":1}}]`)

	o.answers(400, put+"a", `{"partitions":3}`, "already exists")
	o.put("vhost-limits/%2F/max-queues", `{"value":5}`)
	for body, want := range map[string]string{
		`{}`: "Must specify", `{"partitions":1,"binding-keys":"x"}`: "not both", `{"partitions":0}`: "greater than 0", `{"partitions":1001}`: "at most 1000",
		`{"binding-keys":["x","x"]}`: "two partitions", `{"partitions":1,"arguments":{"max-age":"soon"}}`: "x-max-age", `{"partitions":2}`: "limit",
	} {
		o.answers(400, put+"c", body, want)
	}
	check.Equal(t, o.names("queues"), "a-0 a-1 b-eu b-us")
	o.answers(404, "GET exchanges/%2F/c", "")
}

func TestStreamsTravelInDefinitions(t *testing.T) {
	from := start(t)
	from.put("vhosts/logs", `{"default_queue_type":"stream"}`)
	from.put("queues/logs/app", `{"durable":true}`)
	from.put("policies/logs/week", `{"pattern":"","apply-to":"streams","definition":{"max-age":"7D"}}`)
	from.answers(204, "PUT stream/super-streams/logs/s", `{"partitions":2}`)
	file := from.answers(200, "GET definitions", "").body

	t.Run("import", func(t *testing.T) {
		to := start(t)
		to.answers(200, "POST definitions-dry-run", file)
		check.Equal(t, to.call("POST definitions", file).status/100, 2)
		to.put("queues/logs/later", `{"durable":true}`)
		const stream = `{"type":"stream","policy":"week","effective_policy_definition":{"max-age":"7D"}}`
		to.shows("queues/logs", "["+stream+","+stream+","+stream+","+stream+"]")
		to.shows("exchanges/logs/s", `{"arguments":{"x-super-stream":true}}`)
		to.shows("bindings/logs/e/s/q/s-1", `[{"routing_key":"1","arguments":{"x-stream-partition-order":1}}]`)
	})
}

func TestAQueueCountsItsDuplicates(t *testing.T) {
	o := start(t)
	c := o.dial()
	c.Queue("q", amqp.Table{"x-deduplication-window": 600_000})
	for range 3 {
		c.Send("", "q", amqp.Publishing{MessageId: "1"})
	}
	o.shows("queues/%2F/q", `{"messages":1,"messages_deduplicated":2}`)
}

func TestAFilteredConsumerDoesNotLagByWhatItLeavesOut(t *testing.T) {
	o := start(t)
	c := o.withStream("a b")
	c.Send("", "events", amqp.Publishing{Body: []byte("c"), Headers: amqp.Table{"x-stream-filter-value": "wanted"}})
	c.Fill("events", "d e")
	ch := c.Open()
	check.OK(t, ch.Qos(10, 0, false))
	deliveries := amqptest.Consume(t, ch, "events", "", amqp.Table{"x-stream-offset": "first", "x-stream-consumer-name": "billing", "x-stream-filter": "wanted"})
	held := amqptest.Gets(t, deliveries, "c")
	o.comesToShow(events+"/offsets", `[{"next_offset":2}]`)
	check.OK(t, held[0].Ack(false))
	o.comesToShow(events+"/offsets", `[{"next_offset":5,"offset_lag":0}]`)
	c.Fill("events", "f")
	o.comesToShow(events+"/offsets", `[{"next_offset":6,"offset_lag":0}]`)
}

func TestACancelledConsumerDoesNotUndoAMove(t *testing.T) {
	o := start(t)
	c := o.withStream("a b c")
	ch := c.Open()
	check.OK(t, ch.Qos(10, 0, false))
	deliveries := amqptest.Consume(t, ch, "events", "tag", amqp.Table{"x-stream-offset": "first", "x-stream-consumer-name": "billing"})
	held := amqptest.Gets(t, deliveries, "a b c")
	check.OK(t, held[0].Ack(false))
	check.OK(t, ch.Cancel("tag", false))
	check.OK(t, held[1].Ack(false))
	o.comesToShow(events+"/offsets", `[{"next_offset":2}]`)
	o.answers(204, "PUT "+events+"/offsets/billing", `{"offset":"first"}`)
	check.OK(t, ch.Close())
	o.shows(events+"/offsets", `[{"next_offset":0}]`)
}
