package amqp10_test

import (
	"time"

	"github.com/Azure/go-amqp"
	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func from(start any) amqp.LinkFilter {
	return amqp.NewLinkFilter("rabbitmq:stream-offset-spec", 0, start)
}

func sql(text string) amqp.LinkFilter { return amqp.NewLinkFilter("sql-filter", 0x120, text) }

func offsets(w *world) {
	w.old.Queue("s", stream)
	w.fill("s", "a b c")
	read := func(start any) receiver {
		return w.receiver("/queues/s", &amqp.ReceiverOptions{Credit: 10, Filters: []amqp.LinkFilter{from(start)}})
	}
	read("first").gets("a b c")
	read("1h").gets("a b c")
	read(time.Now().Add(-time.Hour)).gets("a b c")
	check.Equal[any](w.t, read(uint64(1)).next().Annotations["x-stream-offset"], int64(1))
	next := read("next")
	w.fill("s", "d")
	next.gets("d")
}

func filters(w *world) {
	w.old.Queue("s", stream)
	order := func(body, region string, total int32) *amqp.Message {
		m := durable(body)
		m.Properties, m.ApplicationProperties = &amqp.MessageProperties{Subject: new("order." + region)}, map[string]any{"total": total, "region": region}
		m.Annotations = amqp.Annotations{"x-stream-filter-value": region}
		return m
	}
	w.send("/queues/s", order("a", "eu", 5), order("b", "us", 50), durable("c"))
	w.old.Send("", "s", amqp091.Publishing{Body: []byte("d"), Headers: amqp091.Table{"total": 500, "region": "eu"}})
	last := order("z", "eu", 50)
	last.Header.Priority = 9
	w.send("/queues/s", last)

	properties := func(name string, value any) amqp.LinkFilter {
		return amqp.NewLinkFilter("amqp:properties-filter", 0, map[amqp.Symbol]any{amqp.Symbol(name): value})
	}
	application := func(name string, value any) amqp.LinkFilter {
		return amqp.NewLinkFilter("amqp:application-properties-filter", 0, map[string]any{name: value})
	}
	for want, chosen := range map[string][]amqp.LinkFilter{
		"a z":     {properties("subject", "&s:.eu")},
		"a b z":   {properties("subject", "&p:order.")},
		"a d z":   {application("region", "eu")},
		"z":       {properties("subject", "order.eu"), application("total", uint8(50))},
		"b d z":   {sql("total * 2 > 20 AND region IN ('eu', 'us')")},
		"c d z":   {sql("p.subject IS NULL OR h.priority > 4")},
		"a c d z": {sql("region NOT LIKE '_s' OR [region] IS NULL")},
		"b z":     {sql("total = 50"), amqp.NewLinkFilter("rabbitmq:stream-filter", 0, []any{"eu", "us"})},
	} {
		w.receiver("/queues/s", &amqp.ReceiverOptions{Credit: 10, Filters: append(chosen, from("first"))}).gets(want)
	}
}
