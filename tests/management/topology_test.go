package management_test

import (
	"fmt"
	"net/url"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const notFound = `{"error":"Object Not Found","reason":"Not Found"}`

// departed starts the 404 of something that was deleted lately. RabbitMQ's has no explanation.
const departed = `{"error":"Object Not Found","reason":"Not Found","explanation":`

func TestQueueIsDeclaredPurgedAndDeleted(t *testing.T) {
	o := start(t)
	const q, settings = "queues/%2F/q", `{"durable":"true","arguments":{"x-max-length":9}}`
	o.answers(201, "PUT "+q, settings)
	o.answers(204, "PUT "+q, settings)
	o.answers(400, "PUT "+q, `{}`, "inequivalent arg 'durable'")
	o.shows(q, `{"name":"q","vhost":"/","type":"classic","state":"running","durable":true,"auto_delete":false,"exclusive":false,
		"arguments":{"x-max-length":9,"x-queue-type":"classic"},"messages":0,"message_stats":null,"consumer_details":[]}`)

	c := o.dial()
	c.Queue("q", amqp.Table{"x-max-length": 9})
	c.Fill("q", "a bb ccc")
	c.Hold(c.Channel, "q")
	o.shows(q, `{"messages":3,"messages_ready":2,"messages_unacknowledged":1,"message_bytes_ready":5,"message_stats":{"publish":3,"get":1,"deliver_get":1,"ack":0}}`)
	o.shows(q, `{"message_bytes":6,"message_bytes_unacknowledged":1,"message_bytes_ram":6,"messages_ready_ram":2,"consumer_capacity":0}`)
	o.answers(400, "DELETE "+q+"?if-empty=true", "", "not empty")
	o.delete(q + "/contents")
	o.shows(q, `{"messages":1,"messages_ready":0}`)
	amqptest.Consume(t, c.Channel, "q", "k", nil)
	o.answers(400, "DELETE "+q+"?if-unused=true", "", "in use")
	o.answers(400, "DELETE "+q+"?if-unused=yes", "", "true or false")
	o.delete(q)
	for _, request := range []string{"GET " + q, "DELETE " + q, "DELETE " + q + "/contents"} {
		o.answers(404, request, "", departed)
	}
	o.answers(404, "GET queues/nowhere", "", notFound)
	o.answers(404, "PUT queues/nowhere/q", "", "vhost_not_found")
}

func TestExchangeIsDeclaredCountedAndDeleted(t *testing.T) {
	o := start(t)
	const x = "exchanges/%2F/x"
	o.answers(201, "PUT "+x, `{"type":"fanout","durable":true}`)
	o.answers(204, "PUT "+x, `{"type":"fanout","durable":true}`)
	o.answers(400, "PUT "+x, `{"type":"topic","durable":true}`, "inequivalent arg 'type'")
	c := o.dial()
	c.Send("x", "", amqptest.Text("unroutable"))
	c.Bound("a", "x", "")
	c.Bound("b", "x", "")
	c.Bound("c", "x", "")
	c.Send("x", "", amqptest.Text("three copies"))
	o.shows(x, `{"type":"fanout","durable":true,"internal":false,"arguments":{},"message_stats":{"publish_in":2,"publish_out":3}}`)
	o.shows("exchanges/%2F/amq.default", `{"name":"","type":"direct"}`)
	o.answers(401, "DELETE exchanges/%2F/amq.direct", "", "not allowed")
	o.answers(400, "DELETE "+x+"?if-unused=true", "", "in use")
	o.delete(x)
	o.answers(404, "DELETE "+x, "", departed)
}

func TestBindingsAreFoundByTheirLocationAndPropertiesKey(t *testing.T) {
	o := start(t)
	o.put("exchanges/%2F/x", `{"type":"topic"}`)
	o.put("exchanges/%2F/to", `{}`)
	o.put("queues/%2F/to", `{}`)
	for _, kind := range []string{"q", "e"} {
		parent := "bindings/%2F/e/x/" + kind + "/"
		var locations []string
		for _, body := range []string{`{}`, `{"arguments":{"a":1}}`, `{"arguments":{"a":2}}`, `{"routing_key":"a.# b/~%é+"}`} {
			location := parent + o.answers(201, "POST "+parent+"to", body).header.Get("Location")
			o.shows(location, body)
			locations = append(locations, location)
		}
		o.shows(parent+"to", `[{"properties_key":"~"},{},{},{"properties_key":"a.%23+b%2F%7E%25%C3%A9%2B"}]`)
		for _, location := range locations[1:] {
			o.delete(location)
			o.answers(404, "DELETE "+location, "", notFound)
		}
	}
	const implicit, toQueue, toExchange = `{"source":"","routing_key":"to"}`, `{"source":"x","destination_type":"queue"}`, `{"source":"x","destination_type":"exchange"}`
	o.shows("bindings", "["+implicit+","+toQueue+","+toExchange+"]")
	o.shows("queues/%2F/to/bindings", "["+implicit+","+toQueue+"]")
	o.shows("exchanges/%2F/x/bindings/source", "["+toQueue+","+toExchange+"]")
	o.shows("exchanges/%2F/amq.default/bindings/source", "["+implicit+"]")
	o.shows("exchanges/%2F/to/bindings/destination", "["+toExchange+"]")
	o.shows("bindings/%2F/e/amq.direct/q/to", "[]")
	o.answers(404, "POST bindings/%2F/e/x/q/absent", "", "no queue 'absent'")
	o.answers(401, "DELETE bindings/%2F/e/amq.default/q/to/to", "", "default exchange")
}

func TestAnyNameTravelsInAPath(t *testing.T) {
	o := start(t)
	c := o.dial()
	for _, name := range []string{"/", "a/b", ".", "..", "%2F", "a b+c", "é?#", "<script>", "contents", "{name}"} {
		path := "queues/%2f/" + url.PathEscape(name)
		o.answers(201, "PUT "+path, "")
		o.shows(path, fmt.Sprintf(`{"name":%q}`, name))
		check.Equal(t, c.HasQueue(name), true)
		o.delete(path + "/")
	}
	// Some clients escape only what they must.
	o.answers(201, "PUT queues/%2F/a>é", "")
	check.Equal(t, c.HasQueue("a>é"), true)
	o.answers(400, "PUT queues/%2F/%FF", "", "UTF-8")
	o.answers(400, "PUT queues/%2F//", "", "needs a name")
}

func TestParkedAndUnclaimedQueuesAreShownAndAnAdministratorDeletesThem(t *testing.T) {
	o := start(t)
	other := o.addUser("other", "management", "/")
	owner := o.dial()
	for _, name := range []string{"a", "b"} {
		check.OK(t, check.Err(owner.QueueDeclare(name, true, false, true, false, amqp.Table{"x-on-owner-exit": "park"})))
		owner.Fill(name, "kept")
	}
	o.shows("queues/%2F/a", fmt.Sprintf(`{"state":"running","exclusive":true,"on_owner_exit":"park","owner_pid_details":{"name":%q}}`, o.names("connections")))
	o.answers(400, "DELETE queues/%2F/a", "", "exclusive access")
	check.OK(t, owner.Conn.Close())

	o.shows("queues", `[{"state":"parked","messages":1,"owner_pid_details":null},{"state":"parked"}]`)
	other.answers(400, "DELETE queues/%2F/a", "", "locked queue")
	o.delete("queues/%2F/a")
	o.broker.Restart()
	o.shows("queues", `[{"name":"b","state":"unclaimed","messages":1}]`)
	other.answers(400, "DELETE queues/%2F/b", "", "locked queue")
	o.delete("queues/%2F/b")
	o.broker.Restart()
	o.shows("queues", `[]`)
}
