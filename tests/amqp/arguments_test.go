package amqp_test

import (
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestQueueArgumentValidation(t *testing.T) {
	c := start(t)
	const tenYears = int64(315_360_000_000)
	for i, rule := range []struct {
		kind, key string
		good, bad []any
	}{
		{"classic", "x-message-ttl", []any{0, int8(1), uint8(1), int16(1), tenYears}, []any{-1, tenYears + 1, "1", 1.0, true, nil}},
		{"classic", "x-expires", []any{60_000, tenYears}, []any{0, -1, tenYears + 1, "1"}},
		{"classic", "x-max-length", []any{0, int64(1) << 40}, []any{-1, "1", 1.0}},
		{"classic", "x-max-length-bytes", []any{0, int64(1) << 40}, []any{-1, "1"}},
		{"classic", "x-max-priority", []any{0, 255}, []any{-1, 256, "1"}},
		{"classic", "x-overflow", []any{"drop-head", "reject-publish", "reject-publish-dlx"}, []any{"", "drop-tail", 1}},
		{"classic", "x-dead-letter-exchange", []any{"", "not yet declared"}, []any{1, true}},
		{"classic", "x-dead-letter-routing-key", nil, []any{"without an exchange"}},
		{"classic", "x-single-active-consumer", []any{true, false}, []any{"true", 1}},
		{"classic", "x-queue-type", []any{"classic", "quorum", "undefined"}, []any{"", "Classic", 1}},
		{"classic", "x-queue-mode", []any{"default", "lazy"}, []any{"eager", 1}},
		{"classic", "x-queue-version", []any{1, 2}, []any{0, 3, "2"}},
		{"classic", "x-queue-leader-locator", []any{"balanced", "client-local"}, []any{"nearest", 1}},
		{"classic", "x-dead-letter-strategy", nil, []any{"at-least-once"}},
		{"classic", "x-quorum-initial-group-size", nil, []any{3}},
		{"classic", "x-max-age", nil, []any{"1D"}},
		{"classic", "x-of-my-own", []any{1, "a", nil, amqp.Table{"a": []any{1}}}, nil},
		{"quorum", "x-message-ttl", []any{1}, []any{-1}},
		{"quorum", "x-delivery-limit", []any{-1, 0, 20}, nil},
		{"quorum", "x-dead-letter-strategy", []any{"at-most-once", "at-least-once"}, []any{"twice"}},
		{"quorum", "x-quorum-initial-group-size", []any{3}, []any{0, "3"}},
		{"quorum", "x-max-priority", nil, []any{5}},
		{"quorum", "x-queue-mode", nil, []any{"lazy"}},
		{"quorum", "x-queue-version", nil, []any{2}},
	} {
		for j, value := range append(rule.good, rule.bad...) {
			args := amqp.Table{"x-queue-type": rule.kind}
			args[rule.key] = value
			name, good := fmt.Sprint("q", i, ".", j), j < len(rule.good)
			got := c.Try(declare(name, args))
			refused := strings.HasPrefix(got, precondition+"invalid ") && strings.Contains(got, "'"+rule.key+"'")
			if good && got != "ok" || !good && !refused || c.HasQueue(name) != good {
				t.Errorf("%v: %s", args, got)
			}
		}
	}
}

func TestQueueArgumentEquivalence(t *testing.T) {
	c := start(t)
	c.Queue("plain", nil)
	for key, values := range map[string][2]any{
		"x-message-ttl":            {1, 2},
		"x-expires":                {60_000, 60_001},
		"x-max-length":             {1, 2},
		"x-max-length-bytes":       {1, 2},
		"x-max-priority":           {0, 1},
		"x-overflow":               {"drop-head", "reject-publish"},
		"x-dead-letter-exchange":   {"", "x"},
		"x-single-active-consumer": {false, true},
		"x-queue-mode":             {"default", "lazy"},
		"x-queue-version":          {2, 1},
	} {
		want := inequivalent + "'" + key + "'"
		c.Queue(key, amqp.Table{key: values[0]})
		c.Answers("ok", declare(key, amqp.Table{key: values[0]}))
		c.Answers(want, declare(key, amqp.Table{key: values[1]}))
		c.Answers(want, declare(key, nil))
		c.Answers(want, declare("plain", amqp.Table{key: values[0]})) // even a default differs from none
	}
	for _, one := range []any{int8(1), uint8(1), int16(1), int64(1)} {
		c.Answers("ok", declare("x-max-length", amqp.Table{"x-max-length": one}))
	}
	c.Answers(inequivalent, declare("x-max-length", amqp.Table{"x-max-length": "1"}))
	c.Answers(inequivalent+"'x-max-priority'", declare("x-overflow", amqp.Table{"x-max-priority": 1}))
	c.Answers(inequivalent+"'x-queue-mode'", declare("x-single-active-consumer", amqp.Table{"x-queue-mode": "lazy"}))
	c.Answers("ok", declare("plain", amqp.Table{"x-queue-type": "classic", "x-consumer-timeout": 60_000, "x-of-my-own": 1}))
}

func TestQuorumQueues(t *testing.T) {
	c := start(t)
	quorum := amqp.Table{"x-queue-type": "quorum"}
	c.Queue("quorum", quorum)
	c.Queue("classic", nil)
	c.Fill("quorum", "a b")
	c.Holds("quorum", "a b")
	c.Answers(inequivalent+"'x-queue-type'", declare("quorum", nil))
	c.Answers(inequivalent+"'x-queue-type'", declare("classic", quorum))
	c.Answers(precondition, declare("", quorum))
	for property, flags := range map[string]struct{ durable, autoDelete, exclusive bool }{
		"non-durable":     {},
		"auto-delete":     {durable: true, autoDelete: true},
		"exclusive-owner": {durable: true, exclusive: true},
	} {
		c.Answers(precondition+"invalid property '"+property+"'", func(ch *amqp.Channel) error {
			return check.Err(ch.QueueDeclare("new", flags.durable, flags.autoDelete, flags.exclusive, false, quorum))
		})
	}
}

func TestExchangeAndBindingArguments(t *testing.T) {
	c := start(t)
	for _, bad := range []struct {
		kind string
		args amqp.Table
	}{
		{"direct", amqp.Table{"alternate-exchange": 1}},
		{"x-consistent-hash", amqp.Table{"hash-property": "colour"}},
		{"x-consistent-hash", amqp.Table{"hash-property": "message_id", "hash-header": "h"}},
	} {
		c.Answers(precondition, func(ch *amqp.Channel) error {
			return ch.ExchangeDeclare("x", bad.kind, true, false, false, false, bad.args)
		})
	}
	c.Queue("q", nil)
	for _, mode := range []any{"most", 1} {
		c.Answers(precondition+"Invalid x-match field", func(ch *amqp.Channel) error {
			return ch.QueueBind("q", "", "amq.headers", false, amqp.Table{"x-match": mode})
		})
	}
	c.Exchange("hash", "x-consistent-hash", nil)
	for _, weight := range []string{"", "heavy", "0", "-1", "1.5"} {
		c.Answers(precondition+"The binding key must be", func(ch *amqp.Channel) error {
			return ch.QueueBind("q", weight, "hash", false, nil)
		})
	}
}

func TestConsumerArguments(t *testing.T) {
	c := start(t)
	c.Queue("q", nil)
	c.Answers("ok", consume("q", false, amqp.Table{"x-priority": int8(-3), "x-of-my-own": "a"}))
	c.Answers(precondition+"invalid arg 'x-priority'", consume("q", false, amqp.Table{"x-priority": "3"}))
	c.Answers(precondition+"invalid arg 'x-stream-offset'", consume("q", false, amqp.Table{"x-stream-offset": 0}))
}
