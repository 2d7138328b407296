package management_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestConnectionIsDescribedAndClosedWithAReason(t *testing.T) {
	o := start(t)
	conn, err := amqp.DialConfig(o.amqpURL("/"), amqp.Config{Properties: amqp.Table{"connection_name": "billing"}})
	check.OK(t, err)
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	check.OK(t, check.Err(conn.Channel()))
	name := fmt.Sprint(conn.LocalAddr(), " -> ", conn.RemoteAddr())
	path := "connections/" + url.PathEscape(name)
	o.shows(path, fmt.Sprintf(`{"name":%q,"user":"guest","vhost":"/","protocol":"AMQP 0-9-1","state":"running","ssl":false,"channels":1,
		"peer_host":"127.0.0.1","auth_mechanism":"PLAIN","user_provided_name":"billing","client_properties":{"connection_name":"billing"}}`, name))
	check.Equal(t, o.names(path+"/channels"), name+" (1)")
	check.Equal(t, o.names("vhosts/%2F/connections"), name)
	o.with("X-Reason", "moving"+strings.Repeat(".", 300)).delete(path)
	check.Equal(t, strings.TrimRight(check.Receive(t, closed).Reason, ".…"), "CONNECTION_FORCED - moving")
	o.comesToShow(path, notFound)
}

func TestAUsersConnectionsOfBothProtocolsAreClosedTogether(t *testing.T) {
	o := start(t)
	o.dial()
	closed := o.addUser("user", "", "/").dial().Conn.NotifyClose(make(chan *amqp.Error, 1))
	native, err := client.Dial(t.Context(), "leveret://user:user@"+o.broker.NativeAddr(), client.Config{})
	check.OK(t, err)
	defer native.Close(t.Context())
	o.shows("connections/username/user", `[{"protocol":"AMQP 0-9-1"},{"protocol":"Leveret 1","vhost":""}]`)
	o.delete("connections/username/user")
	check.Equal(t, check.Receive(t, closed).Reason, "CONNECTION_FORCED - Closed via management plugin")
	o.comesToShow("connections", `[{"user":"guest"}]`)
}

func TestChannelsConsumersAndTheOverviewCountWhatHappened(t *testing.T) {
	o := start(t)
	c := o.dial()
	c.Queue("q", amqp.Table{"x-single-active-consumer": true})
	c.Fill("q", "a b c d")
	c.Send("", "nowhere", amqptest.Text("dropped"))
	check.OK(t, c.Qos(2, 0, false))
	deliveries := amqptest.Consume(t, c.Channel, "q", "first", amqp.Table{"note": "n"})
	check.OK(t, amqptest.Gets(t, deliveries, "a b")[0].Ack(false))
	amqptest.Gets(t, deliveries, "c")
	second := c.Open()
	amqptest.Consume(t, second, "q", "second", nil)
	check.OK(t, second.Tx())
	check.OK(t, second.Publish("", "q", false, false, amqptest.Text("uncommitted")))
	check.OK(t, amqptest.RoundTrip(second))

	const counts = `{"publish":5,"confirm":5,"drop_unroutable":1,"deliver":3,"deliver_get":3,"ack":1}`
	o.shows("channels", `[{"number":1,"confirm":true,"prefetch_count":2,"consumer_count":1,"messages_unacknowledged":2,"message_stats":`+counts+`},
		{"number":2,"confirm":false,"transactional":true,"messages_uncommitted":1}]`)
	const consumers = `[{"consumer_tag":"first","active":true,"activity_status":"single_active","ack_required":true,"prefetch_count":2,"arguments":{"note":"n"},
		"queue":{"name":"q","vhost":"/"},"channel_details":{"number":1,"user":"guest"}},{"consumer_tag":"second","active":false,"activity_status":"waiting"}]`
	o.shows("consumers/%2F", consumers)
	o.shows("queues/%2F/q", `{"consumers":2,"single_active_consumer_tag":"first","consumer_details":`+consumers+`}`)
	o.shows("channels/"+url.PathEscape(o.names("connections")+" (2)"), `{"consumer_details":[{"consumer_tag":"second"}]}`)
	o.shows("overview", `{"message_stats":`+counts+`,"queue_totals":{"messages":3,"messages_ready":1,"messages_unacknowledged":2},
		"object_totals":{"connections":1,"channels":2,"exchanges":7,"queues":1,"consumers":2},"churn_rates":{"connection_created":1,"queue_created":1}}`)
	o.delete("queues/%2F/q")
	o.shows("overview", `{"message_stats":`+counts+`,"queue_totals":{"messages":0},"churn_rates":{"queue_deleted":1}}`)
}
