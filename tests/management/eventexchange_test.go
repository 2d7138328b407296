package management_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const (
	eventExchange = "amq.rabbitmq.event"
	eventSettings = `{"type":"topic","durable":true,"internal":true}`
)

// A subscriber reads the event exchange.
type subscriber struct {
	t          *testing.T
	deliveries <-chan amqp.Delivery
}

// subscribe turns the exchange on in a virtual host of its own.
func (o operator) subscribe(keys ...string) subscriber {
	o.put("vhosts/ops", "")
	o.put("exchanges/ops/"+eventExchange, eventSettings)
	c := amqptest.Dial(o.t, o.amqpURL("ops"))
	c.Queue("events", nil)
	s := subscriber{o.t, amqptest.Consume(o.t, c.Channel, "events", "k", nil)}
	c.Bound("events", eventExchange, keys...)
	return s
}

// hears checks the next messages. Each is a key, and then some of its headers: "queue.created name=q".
func (s subscriber) hears(messages ...string) (last amqp.Delivery) {
	s.t.Helper()
	for _, want := range messages {
		last = check.Receive(s.t, s.deliveries)
		got := last.RoutingKey
		for _, header := range strings.Fields(want)[1:] {
			name, _, _ := strings.Cut(header, "=")
			got += fmt.Sprintf(" %s=%v", name, last.Headers[name])
		}
		check.Equal(s.t, got, want)
	}
	return last
}

func TestEventExchangeTellsOfClientsAndTheirTopology(t *testing.T) {
	o := start(t)
	s := o.subscribe("#")
	first := s.hears("binding.created source_name=amq.rabbitmq.event destination_name=events routing_key=# vhost=ops")
	check.Equal(t, []any{first.Exchange, first.DeliveryMode, len(first.Body), first.Timestamp.Unix()},
		[]any{eventExchange, amqp.Persistent, 0, first.Headers["timestamp_in_ms"].(int64) / 1000})

	conn, err := amqp.DialConfig(o.amqpURL("/"), amqp.Config{Properties: amqp.Table{"connection_name": "app"}})
	check.OK(t, err)
	port := conn.LocalAddr().(*net.TCPAddr).Port
	s.hears(fmt.Sprint("user.authentication.success name=guest auth_mechanism=PLAIN protocol={0,9,1} peer_host={127,0,0,1} peer_port=", port))
	opened := s.hears("connection.created user=guest vhost=/ user_provided_name=app ssl=false type=network")
	check.Equal(t, opened.Headers["name"], any(fmt.Sprint(conn.LocalAddr(), " -> ", conn.RemoteAddr())))

	ch, err := conn.Channel()
	check.OK(t, err)
	check.OK(t, ch.ExchangeDeclare("x", "topic", true, true, false, false, nil))
	check.OK(t, check.Err(ch.QueueDeclare("q", true, false, true, false, amqp.Table{"x-max-length": int32(5), "x-owner-token": "a-secret-of-some-length"})))
	check.OK(t, ch.QueueBind("q", "k", "x", false, amqp.Table{"z": amqp.Table{"é": []any{true, ""}}}))
	check.OK(t, ch.Qos(3, 0, false))
	check.OK(t, check.Err(ch.Consume("q", "tag", false, false, false, false, nil)))
	check.OK(t, check.Err(ch.QueueDelete("q", false, false, false)))
	check.OK(t, conn.Close())
	channel := s.hears("channel.created number=1 user=guest vhost=/")
	check.Equal(t, channel.Headers["connection"], opened.Headers["pid"])
	s.hears(
		"exchange.created name=x vhost=/ type=topic durable=true auto_delete=true internal=false user_who_performed_action=guest",
		`queue.created name=q type=rabbit_classic_queue durable=true exclusive=true arguments=[{<<"x-max-length">>,signedint,5}]`,
		`binding.created destination_kind=queue routing_key=k arguments=[{<<"z">>,table,[{<<195,169>>,array,[{bool,true},{longstr,<<>>}]}]}]`,
		"consumer.created queue=q consumer_tag=tag ack_required=true prefetch_count=3",
		"binding.deleted source_name=x destination_name=q", "queue.deleted name=q", "exchange.deleted name=x", "consumer.deleted consumer_tag=tag",
	)
	check.Equal(t, s.hears("channel.closed").Headers["pid"], channel.Headers["pid"])
	check.Equal(t, s.hears("connection.closed user_provided_name=app").Headers["pid"], opened.Headers["pid"])

	for user, shown := range map[string]string{"guest": "guest", "a-password": "(unknown)"} {
		check.Mentions(t, check.Err(amqp.Dial("amqp://"+user+":wrong@"+o.broker.AMQPAddr())), "403")
		s.hears("user.authentication.failure name=" + shown)
	}
}

func TestEventExchangeTellsOfAnOperatorsChanges(t *testing.T) {
	o := start(t)
	o.put("queues/%2F/q", "")
	s := o.subscribe("user.#", "vhost.#", "#.permission.*", "#.policy.*", "parameter.*")
	const hash, policy = `"c2FsdAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"`, `{"pattern":"^q$","definition":{"max-length":3},"apply-to":"queues"}`
	for _, step := range [][]string{
		{"PUT users/u", `{"password_hash":"","tags":"a"}`, "user.created name=u user_who_performed_action=guest", "user.tags.set tags=[a]"},
		{"PUT users/u", `{"password_hash":` + hash + `,"tags":""}`, "user.password.changed name=u", "user.tags.set tags=[]"},
		{"PUT users/u", `{"password_hash":"","tags":""}`, "user.password.cleared name=u", "user.tags.set"},
		{"PUT vhosts/v", `{"description":"d"}`, "vhost.created name=v description=d", "permission.created user=guest vhost=v configure=.*"},
		{"PUT vhosts/v", `{"tags":"b"}`, "vhost.updated name=v tags=[b]"},
		{"PUT permissions/v/u", `{"configure":"(","write":"","read":""}`},
		{"PUT topic-permissions/v/u", `{"exchange":"x","write":"w","read":"r"}`, "topic.permission.created user=u exchange=x write=w read=r"},
		{"DELETE topic-permissions/v/u", "", "topic.permission.deleted user=u vhost=v"},
		{"PUT vhost-limits/v/max-queues", `{"value":3}`, "parameter.set component=vhost-limits value=map[max-queues:3]", "vhost.limits.set vhost=v max-queues=3"},
		{"PUT user-limits/u/max-channels", `{"value":3}`, "user.limits.set username=u max-channels=3"},
		{"DELETE user-limits/u/max-channels", "", "user.limits.cleared username=u"},
		{"PUT global-parameters/g", `{"value":{"a":1}}`, "parameter.set component=global name=g value=map[a:1]"},
		{"PUT global-parameters/g", `{"value":"` + strings.Repeat("x", 200_000) + `"}`, "parameter.set name=g value=<nil>"},
		{"DELETE global-parameters/g", "", "parameter.cleared name=g"},
		{"PUT policies/%2F/p", policy, "policy.set name=p vhost=/ pattern=^q$ apply-to=queues priority=0", "queue.policy.updated name=q definition=map[max-length:3]"},
		{"DELETE policies/%2F/p", "", "policy.cleared name=p", "queue.policy.cleared name=q"},
		{"PUT operator-policies/v/p", policy, "parameter.set component=operator_policy", "policy.set name=p"},
		{"DELETE operator-policies/v/p", "", "parameter.cleared component=operator_policy", "operator.policy.cleared name=p"},
		{"DELETE vhosts/v", "", "permission.deleted user=guest vhost=v", "vhost.deleted name=v"},
		{"DELETE users/u", "", "user.deleted name=u"},
	} {
		o.call(step[0], step[1])
		s.hears(step[2:]...)
	}
}

// RabbitMQ has a plugin for this switch.
func TestOnlyAnAdministratorTurnsTheEventExchangeOnAndOff(t *testing.T) {
	o := start(t)
	const path = "exchanges/%2F/" + eventExchange
	c, user := o.dial(), o.addUser("user", "policymaker", "/")
	declare := func(ch *amqp.Channel) error {
		return ch.ExchangeDeclare(eventExchange, "topic", true, false, true, false, nil)
	}
	check.Equal(t, c.HasExchange(eventExchange), false)
	check.Equal(t, strings.Contains(c.Try(declare), "an administrator can declare it over the management API"), true)
	user.answers(401, "PUT "+path, eventSettings, "is turned off")
	o.answers(400, "PUT "+path, `{"type":"topic"}`, "must be a durable, internal topic exchange")

	o.put(path, eventSettings)
	o.broker.Restart()
	c = o.dial()
	check.OK(t, declare(c.Channel))
	check.Equal(t, strings.Contains(c.Try(func(ch *amqp.Channel) error { return ch.ExchangeDelete(eventExchange, false, false) }), "deletion of system"), true)
	user.answers(401, "DELETE "+path, "", "deletion of system")

	exported := o.answers(200, "GET definitions", "").body
	o.delete(path)
	check.Equal(t, c.HasExchange(eventExchange), false)
	o.answers(204, "POST definitions", `{"exchanges":[{"vhost":"/","name":"amq.rabbitmq.event","type":"topic"}]}`)
	check.Equal(t, c.HasExchange(eventExchange), false)
	o.answers(204, "POST definitions", exported)
	check.Equal(t, c.HasExchange(eventExchange), true)
	check.Equal(t, inWords(o.trail("kind=exchange")), []string{"created exchange " + eventExchange, "deleted exchange " + eventExchange, "created exchange " + eventExchange})
}

func TestRabbitMQsBindingsToTheEventExchangeImportAndWork(t *testing.T) {
	o := start(t)
	const file = `{"rabbit_version":"4.2.5","exchanges":[],"queues":[{"name":"ev","vhost":"/","durable":true}],"bindings":[
		{"source":"amq.rabbitmq.event","vhost":"/","destination":"ev","destination_type":"queue","routing_key":"user.created","arguments":{}},
		{"source":"amq.rabbitmq.event","vhost":"/","destination":"ev","destination_type":"queue","routing_key":"connection.closed","arguments":{}}]}`
	o.answers(200, "POST definitions?report=true", file, "learns what happens in every virtual host")
	o.answers(200, "POST definitions?report=true", file, `"warnings":[]`)
	o.dial()
	o.broker.Restart()
	o.addUser("ann", "")
	subscriber{t, amqptest.Consume(t, o.dial().Channel, "ev", "k", nil)}.hears("connection.closed user=guest", "user.created name=ann")
}
