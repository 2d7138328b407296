package bridge_test

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// exchange returns a client that has declared the exchange fed, and bound the queue q to it.
func (s site) exchange(keys ...string) *amqptest.Client {
	c := s.dial()
	c.Exchange("fed", "topic", nil)
	c.Bound("q", "fed", keys...)
	return c
}

func (s site) awaitsBindings(text string, count int) {
	s.t.Helper()
	check.Eventually(s.t, "the bindings have "+text, func() bool {
		return strings.Count(s.answers(200, "GET exchanges/$/fed/bindings/source", ""), text) == count
	})
}

func TestAFederatedExchangeFollowsBindings(t *testing.T) {
	withEachPeer(t, func(t *testing.T, here, there site) {
		target, source := here.exchange("eu.*"), there.exchange()
		here.federate("exchanges", there.uri(), "")
		there.awaitsBindings("eu.*", 1)
		deliveries := consume(t, target, "q")
		source.Send("fed", "us.1", amqptest.Text("us"))
		source.Send("fed", "eu.1", amqp.Publishing{Body: []byte("eu"), UserId: there.api.User})
		d := amqptest.Gets(t, deliveries, "eu")[0]
		latest, _ := hop(t, d, "x-received-from")
		check.Equal(t, latest, amqp.Table{
			"uri": there.path("amqp://" + there.addr + "/$"), "exchange": "fed", "redelivered": false,
			"cluster-name": source.Conn.Properties["cluster_name"], "vhost": there.vhost,
		})
		check.Equal(t, []string{d.Exchange, d.RoutingKey, d.UserId}, []string{"fed", "eu.1", ""})

		check.OK(t, target.QueueBind("q", "us.*", "fed", false, nil))
		check.OK(t, target.QueueUnbind("q", "eu.*", "fed", nil))
		there.awaitsBindings("us.*", 1)
		there.awaitsBindings("eu.*", 0)
		source.Send("fed", "us.1", amqptest.Text("us"))
		amqptest.Gets(t, deliveries, "us")

		here.answers(204, "DELETE policies/$/f", "")
		there.awaitsBindings("federation: ", 0)
		here.awaits("federation-links/$", "[]")
	})
}

func TestABindingThatMatchesXHeadersIsFederated(t *testing.T) {
	t.Parallel()
	here, there := start(t), start(t)
	target := here.queue("q", nil)
	target.Exchange("fed", "headers", nil)
	check.OK(t, target.QueueBind("q", "", "fed", false, amqp.Table{"x-match": "all-with-x", "x-colour": "red"}))
	here.federate("exchanges", there.uri(), "")
	source := there.dial()
	for _, colour := range []string{"blue", "red"} {
		source.Send("fed", "", amqp.Publishing{Body: []byte(colour), Headers: amqp.Table{"x-colour": colour}})
	}
	amqptest.Gets(t, consume(t, target, "q"), "red")
}

func TestALinkDoesNotOverflowItsQueue(t *testing.T) {
	t.Parallel()
	here, there := start(t), start(t)
	there.queue("fed", nil).Fill("fed", "a b c d e f")
	target := here.queue("fed", amqp.Table{"x-max-length": 3})
	here.federate("queues", there.uri(), `,"reconnect-delay":0.05`)
	check.OK(t, target.Qos(1, 0, false))
	deliveries, err := target.Consume("fed", "", false, false, false, false, nil)
	check.OK(t, err)
	for found := map[string]bool{}; len(found) < 6; {
		d := check.Receive(t, deliveries)
		found[string(d.Body)] = true
		check.OK(t, d.Ack(false))
	}
}

func TestAPairThatFederateEachOtherDoNotLoop(t *testing.T) {
	withEachPeer(t, func(t *testing.T, here, there site) {
		a, b := here.exchange("#"), there.exchange("#")
		here.federate("exchanges", there.uri(), `,"max-hops":5`)
		there.federate("exchanges", here.uri(), `,"max-hops":5`)
		here.awaitsBindings("x-bound-from", 1)
		there.awaitsBindings("x-bound-from", 1)
		atA, atB := consume(t, a, "q"), consume(t, b, "q")
		// A message that came round again would be ahead of the next one from that side.
		for _, from := range []*amqptest.Client{a, b, a, b} {
			from.Send("fed", "k", amqptest.Text(from.Conn.LocalAddr().String()))
			amqptest.Gets(t, atA, from.Conn.LocalAddr().String())
			amqptest.Gets(t, atB, from.Conn.LocalAddr().String())
		}
	})
}

func TestBindingsAndMessagesTravelAsFarAsTheirHops(t *testing.T) {
	t.Parallel()
	// Three brokers with no names of their own, and the same virtual host.
	ring := []site{start(t), start(t), start(t)}
	clients := []*amqptest.Client{ring[0].exchange("k"), ring[1].exchange(), ring[2].exchange()}
	for i, s := range ring {
		s.federate("exchanges", ring[(i+1)%3].uri(), `,"max-hops":2`)
	}
	ring[2].awaitsBindings(`"hops":1`, 1)
	deliveries := consume(t, clients[0], "q")
	clients[2].Send("fed", "k", amqptest.Text("far"))
	_, hops := hop(t, amqptest.Gets(t, deliveries, "far")[0], "x-received-from")
	check.Equal(t, hops, 2)
	ring[0].awaitsBindings("x-bound-from", 0)

	tired := amqp.Publishing{Headers: amqp.Table{"x-received-from": []any{amqp.Table{}, amqp.Table{}}}}
	clients[1].Send("fed", "k", tired)
	clients[1].Send("fed", "k", amqptest.Text("near"))
	amqptest.Gets(t, deliveries, "near")
}

func TestMessagesWaitUpstreamAndStaleBindingsGo(t *testing.T) {
	t.Parallel()
	here, there := start(t), start(t)
	target, source := here.exchange("kept"), there.exchange()
	check.OK(t, check.Err(target.QueueDeclare("brief", false, false, false, false, nil)))
	check.OK(t, target.QueueBind("brief", "stale", "fed", false, nil))
	here.federate("exchanges", there.uri(), `,"expires":600000`)
	here.broker.Stop()
	source.Send("fed", "stale", amqptest.Text("unwanted"))
	source.Send("fed", "kept", amqptest.Text("m"))
	// As a replacement that was cut short would leave it.
	relay := strings.Split(strings.Split(there.answers(200, "GET exchanges/$/fed/bindings/source", ""), `"destination":"`)[1], `"`)[0]
	source.Exchange(strings.NewReplacer(`\u003e`, ">", " A", " B").Replace(relay), "fanout", nil)
	here.broker.Restart()
	amqptest.Gets(t, consume(t, here.dial(), "q"), "m")
	there.awaitsBindings("stale", 0)
	check.Equal(t, strings.Count(there.answers(200, "GET exchanges/$", ""), "federation: "), 1)
	here.awaits("federation-links", `"pending":0`)

	here.federate("exchanges", there.uri(), `,"expires":700000`)
	here.awaits("federation-links", "keeps its earlier expires")
}

func TestAFederatedQueueMovesOnlyForAConsumer(t *testing.T) {
	withEachPeer(t, func(t *testing.T, here, there site) {
		target, source := here.queue("fed", nil), there.dial()
		source.Bound("fed", "amq.direct", "k")
		here.federate("queues", there.uri(), "")
		source.Send("amq.direct", "k", amqp.Publishing{Body: []byte("m"), Headers: amqp.Table{"CC": []any{"other"}}})
		consumers := func() int {
			q, err := source.QueueDeclarePassive("fed", false, false, false, false, nil)
			check.OK(t, err)
			return q.Consumers
		}
		check.Equal(t, []int{source.Depth("fed"), consumers()}, []int{1, 0})

		ch := target.Open()
		deliveries := amqptest.Consume(t, ch, "fed", "", nil)
		d := amqptest.Gets(t, deliveries, "m")[0]
		latest, _ := hop(t, d, "x-received-from")
		check.Equal(t, []any{d.Headers["x-original-exchange"], d.Headers["x-original-routing-key"], d.Headers["x-original-cc"], latest["visit-count"]},
			[]any{"amq.direct", "k", []any{"other"}, int64(1)})

		// A consumer upstream comes first.
		upstream := source.Open()
		own := amqptest.Consume(t, upstream, "fed", "", nil)
		source.Fill("fed", "a b c")
		check.OK(t, amqptest.Gets(t, own, "a b c")[2].Ack(true))
		check.OK(t, upstream.Close())

		check.OK(t, ch.Close())
		check.Eventually(t, "the link's consumer goes", func() bool { return consumers() == 0 })
	})
}

func TestABusyConsumerLeavesTheRestUpstream(t *testing.T) {
	t.Parallel()
	here, there := start(t), start(t)
	target, source := here.queue("fed", nil), there.queue("fed", nil)
	flood(t, source, "fed", 200, 0)
	here.federate("queues", there.uri(), `,"prefetch-count":5`)
	check.OK(t, target.Qos(1, 0, false))
	deliveries := amqptest.Consume(t, target.Channel, "fed", "", nil)
	first := check.Receive(t, deliveries)
	there.awaits("queues/$/fed", `"consumers":0`, `"messages_unacknowledged":0`)
	if left := source.Depth("fed"); left < 150 {
		t.Fatalf("only %d are left upstream", left)
	}
	check.OK(t, first.Ack(false))
	for n := 1; n < 200; n++ {
		d := check.Receive(t, deliveries)
		check.Equal(t, numberOf(t, d), n)
		check.OK(t, d.Ack(false))
	}
}

func TestPoliciesChooseUpstreams(t *testing.T) {
	t.Parallel()
	s := start(t)
	up := s.in("up")
	for _, name := range []string{"east", "west"} {
		s.put("parameters/federation-upstream/$/"+name, `{"value":{"uri":%q}}`, up.local())
	}
	s.put("parameters/federation-upstream-set/$/some", `{"value":[{"upstream":"west","queue":"renamed"},{"upstream":"missing"}]}`)
	c := s.queue("fed", nil)
	c.Queue("fed-log", amqp.Table{"x-queue-type": "stream"})
	links := func() string { return s.answers(200, "GET federation-links?columns=upstream,upstream_queue", "") }
	for _, each := range [][2]string{
		{`"federation-upstream":"east"`, `[{"upstream":"east","upstream_queue":"fed"}]`},
		{`"federation-upstream-pattern":"^w"`, `[{"upstream":"west","upstream_queue":"fed"}]`},
		{`"federation-upstream-set":"all"`, `[{"upstream":"east","upstream_queue":"fed"},{"upstream":"west","upstream_queue":"fed"}]`},
		{`"federation-upstream-set":"some"`, `[{"upstream":"west","upstream_queue":"renamed"}]`},
	} {
		s.put("policies/$/f", `{"pattern":"^fed","definition":{%s}}`, each[0])
		check.Equal(t, links(), each[1])
	}
	up.awaits("queues/$", "renamed")
	s.answers(204, "DELETE queues/$/fed", "")
	check.Equal(t, links(), "[]")
	c.Queue("fed", nil)
	s.awaits("federation-links", `"status":"running"`)
	up.answers(204, "DELETE vhosts/$", "")
	s.awaits("federation-links/state/down", "vhost 'up'")
}
