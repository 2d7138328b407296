package metrics

import (
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

var (
	exchangeColumns = []column[meter.Reading]{
		count("rabbitmq_exchange_messages_published_total", "Messages that were published to exchanges.", meter.Published),
		count("rabbitmq_exchange_messages_unroutable_dropped_total", "Messages that reached no queue and were dropped.", meter.Dropped),
		count("rabbitmq_exchange_messages_unroutable_returned_total", "Messages that reached no queue and were returned.", meter.Returned),
	}
	exchangeName     = family{onlyDetailed + "exchange_name", gauge, "Always 1; the labels have the exchange and its type."}
	exchangeBindings = family{onlyDetailed + "exchange_bindings", gauge, "Bindings from the exchange."}
)

type exchangeReadings struct {
	table[*topology.Exchange]
	names, bindings bool // whether those families are wanted
}

func readExchanges(s *scrape, vhosts []*topology.VHost) exchangeReadings {
	r, columns := exchangeReadings{names: s.wantsEach(exchangeName.name), bindings: s.wantsEach(exchangeBindings.name)}, divided(s, exchangeColumns)
	if len(columns) > 0 || r.names || r.bindings {
		r.table = readTable("exchange", inOrder(vhosts, (*topology.VHost).Exchanges), columns,
			func(x *topology.Exchange) meter.Reading { return x.Details().Traffic })
	}
	return r
}

func (r *exchangeReadings) write(w *textWriter) {
	r.table.write(w)
	if r.names {
		r.writeWithType(w, exchangeName, func(*topology.Exchange) int { return 1 })
	}
	if r.bindings {
		r.writeWithType(w, exchangeBindings, func(x *topology.Exchange) int { return x.Outgoing().Count() })
	}
}

// writeWithType leaves out the default exchange and the internal ones, as RabbitMQ does.
func (r *exchangeReadings) writeWithType(w *textWriter, f family, value func(*topology.Exchange) int) {
	for _, x := range r.objects {
		if d := x.Details(); d.Spec.Name != "" && !d.Spec.Internal {
			w.sample(f, float64(value(x)), label{"exchange", d.Spec.Name}, label{"type", d.Spec.Type}, label{"vhost", d.VHost})
		}
	}
}
