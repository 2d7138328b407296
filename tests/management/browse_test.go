package management_test

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// RabbitMQ has none of what this file tests.

const peek, move = "queues/%2F/q/peek", "POST queues/%2F/q/move"

func (o operator) cursorOf(request, body string) string {
	o.t.Helper()
	return decode[struct {
		Next string `json:"next_cursor"`
	}](o.t, o.answers(200, request, body).body).Next
}

func TestPeekPagesThroughReadyMessagesAndChangesNothing(t *testing.T) {
	o := start(t)
	c := o.dial()
	c.Queue("q", nil)
	o.shows(peek, `{"messages":[],"next_cursor":null}`)
	c.Fill("q", "held a bb c")
	c.Hold(c.Channel, "q")
	check.OK(t, c.Hold(c.Channel, "q").Reject(true))
	check.Equal(t, c.Depth("q"), 3)

	for range 2 {
		o.shows(peek+"?count=2", `{"messages":[{"payload":"a","redelivered":true,"routing_key":"q","message_count":3},{"payload":"bb","redelivered":false}]}`)
		o.shows(peek+"?cursor="+o.cursorOf("GET "+peek+"?count=2", ""), `{"messages":[{"payload":"c"}],"next_cursor":null}`)
	}
	o.shows(peek+"?encoding=base64&truncate=1", `{"messages":[{},{"payload":"Yg==","payload_bytes":2,"payload_encoding":"base64"},{}]}`)
	for query, want := range map[string]string{
		"count=0": "from 1 to 1000", "count=1001": "from 1 to 1000", "count=x": "count must be", "truncate=-1": "truncate must be",
		"encoding=hex": "not auto or base64", "cursor=x": "not a cursor",
	} {
		o.answers(400, "GET "+peek+"?"+query, "", want)
	}
	o.shows("queues/%2F/q", `{"messages_ready":3,"messages_unacknowledged":1,"message_stats":{"deliver_get":2,"redeliver":0}}`)
	c.Holds("q", "a* bb c")
}

func TestMoveGoesStepByStepAndLeavesWhatCannotGo(t *testing.T) {
	o := start(t)
	c := o.dial()
	c.Queue("q", nil)
	c.Queue("small", amqp.Table{"x-max-length": 3, "x-overflow": "reject-publish"})
	c.Fill("q", "a b c d e")
	cursor := o.cursorOf(move, `{"to":"small","count":2}`)
	c.Fill("q", "late")
	o.gives(move, fmt.Sprintf(`{"to":"small","cursor":%q}`, cursor),
		`{"moved":1,"stayed":2,"next_cursor":null,"reason":"queue 'small' in vhost '/' is at its length limit"}`)
	o.answers(400, move, `{}`, "either to a queue")
	o.answers(400, move, `{"to":"small","to_origin":true}`, "either to a queue")
	o.answers(400, move, `{"to":"q"}`, "to itself")
	o.answers(404, move, `{"to":"absent"}`, "no queue 'absent'")
	c.Holds("small", "a b c")
	c.Holds("q", "d e late")
}

func TestDeadLettersMoveBack(t *testing.T) {
	o := start(t)
	c := o.dial()
	c.Queue("q", nil)
	c.Fill("q", "plain")
	c.Queue("work", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "q"})
	check.OK(t, c.QueueBind("work", "k", "amq.direct", false, nil))
	c.Send("amq.direct", "k", amqptest.Text("dead"))
	check.OK(t, c.Hold(c.Channel, "work").Reject(false))
	o.comesToShow("queues/%2F/q", `{"messages":2}`)
	o.answers(200, move, `{"to_origin":true}`, `"moved":1,"stayed":1`, `"reasons":[{"reason":"a message is not a dead letter`)
	o.shows("queues/%2F/work/peek", `{"messages":[{"payload":"dead","exchange":"amq.direct","routing_key":"k"}]}`)
	c.Holds("q", "plain")
}

func TestPeekMoveAndRouteNeedAClientsRights(t *testing.T) {
	o := start(t)
	c := o.dial()
	c.Queue("q", nil)
	c.Queue("to", nil)
	c.Fill("q", "a")
	user := o.addUser("user", "management")
	const route, key = "POST exchanges/%2F/amq.default/route", `{"routing_key":"q"}`
	user.answers(401, route, key)
	o.put("permissions/%2F/user", `{"configure":".*","write":".*","read":"^to$"}`)
	user.answers(401, "GET "+peek, "", "read access to queue 'q'")
	user.answers(401, move, `{"to":"to"}`, "read access to queue 'q'")
	o.put("permissions/%2F/user", `{"configure":"","write":"","read":".*"}`)
	user.shows(peek, `{"messages":[{"payload":"a"}]}`)
	user.answers(401, move, `{"to":"to"}`, "write access")
	user.answers(200, route, key, `"refusal":"write access`)
	c.Holds("q", "a")

	check.OK(t, check.Err(c.QueueDeclare("owned", false, false, true, false, nil)))
	c.Fill("owned", "b")
	o.shows("queues/%2F/owned/peek", `{"messages":[{"payload":"b"}]}`)
	o.answers(400, "POST queues/%2F/owned/move", `{"to":"to"}`, "exclusive access")
	c.Holds("owned", "b")
}

func TestRouteShowsTheWayAndPublishesNothing(t *testing.T) {
	o := start(t)
	c := o.dial()
	c.Exchange("front", "topic", amqp.Table{"alternate-exchange": "amq.fanout"})
	c.Exchange("later", "x-delayed-message", amqp.Table{"x-delayed-type": "fanout"})
	c.Bound("now", "front", "a.*", "b.*")
	c.Bound("then", "later", "")
	check.OK(t, c.ExchangeBind("later", "a.#", "front", false, nil))
	const route = "POST exchanges/%2F/front/route"
	for _, body := range []string{message("a.b", "body", `{"headers":{"x-delay":500}}`), `{"routing_key":"a.b","headers":{"x-delay":500}}`} {
		o.gives(route, body, `{"routed":true,"refusal":null,"queues":[{"name":"now","delay":null},{"name":"then","delay":500}],"exchanges":[
			{"name":"front","type":"topic","bindings":[{"destination":"later","destination_type":"exchange","routing_key":"a.#"},{"destination":"now","routing_key":"a.*"}]},
			{"name":"later","bindings":[{"destination":"then"}]}]}`)
	}
	o.gives(route, `{"routing_key":"c"}`, `{"routed":false,"queues":[],"exchanges":[
		{"bindings":[],"alternate_exchange":"amq.fanout","note":"none of its bindings (3) matches the key 'c'"},{"name":"amq.fanout","note":"it has no bindings"}]}`)
	o.answers(400, route, `{}`, "'routing_key' is required")
	o.answers(404, "POST exchanges/%2F/absent/route", `{"routing_key":""}`, "no exchange 'absent'")
	o.shows("overview", `{"queue_totals":{"messages":0},"message_stats":{"publish":0}}`)
}
