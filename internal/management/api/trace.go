package api

import (
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// trace takes the body of a publish, of which it needs only the key and the headers.
func (s *server) trace(r *request, v *topology.VHost) error {
	var p schema.PublishBody
	if err := r.decode(&p, &p.Key); err != nil {
		return err
	}
	traced := topology.TraceSpec{Exchange: r.exchangeName("name"), Key: p.Key, Headers: p.Headers}
	if p.Properties.Headers != nil {
		traced.Headers = *p.Properties.Headers
	}
	var t topology.Trace
	err := s.act(r, v, func(c *session.Connection) (err error) {
		t, err = c.In(v).Trace(traced)
		return err
	})
	if err != nil {
		return err
	}
	row := schema.Trace{Routed: len(t.Queues) > 0, Queues: []schema.TracedQueue{}, Refusal: t.Refusal, Truncated: t.Cut}
	for _, q := range t.Queues {
		row.Queues = append(row.Queues, schema.TracedQueue{Name: q.Name, Delay: q.Delay.Milliseconds()})
	}
	for _, step := range t.Steps {
		x := schema.TracedExchange{Name: step.Exchange, Type: step.Type, Bindings: []schema.Binding{}, Parked: step.Parked, Alternate: step.Alternate, Note: step.Note}
		for _, b := range bindingsIn(v, step.Bindings) {
			x.Bindings = append(x.Bindings, describeBinding(b))
		}
		for _, miss := range step.Misses {
			x.Misses = append(x.Misses, schema.Miss{Binding: describeBinding(bindingsIn(v, []spec.Binding{miss.Binding})[0]), Reason: miss.Reason()})
		}
		row.Exchanges = append(row.Exchanges, x)
	}
	return r.reply(row)
}
