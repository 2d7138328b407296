package console

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// A verdict is where a message would end, and why it would not go on somewhere.
type verdict struct {
	outcome
	Why []string
}

// maxListed bounds each list of a verdict.
const maxListed = 8

// trace lights the path of the message that the visit describes, and says where it ends.
func (v *visit) trace(g *graph, exchange string) *verdict {
	if exchange == defaultExchange {
		exchange = ""
	}
	var t topology.Trace
	headers, err := parsePairs("headers", v.get("headers"))
	if err == nil {
		err = v.as.Act(g.vhost, func(c *session.Connection) (err error) {
			t, err = c.In(g.vhost).Trace(topology.TraceSpec{Exchange: exchange, Key: v.get("key"), Headers: headers})
			return err
		})
	}
	if err != nil {
		return &verdict{outcome: outcome{Tone: "bad", Text: explain(err)}}
	}
	g.light(&t)
	return &verdict{destinations(&t), obstacles(&t)}
}

func destinations(t *topology.Trace) outcome {
	o := outcome{Tone: "good", Text: "It would reach " + plural(len(t.Queues), "queue") + ":"}
	if t.Cut {
		o.Text = "It would reach at least " + plural(len(t.Queues), "queue") + ":"
	}
	for _, q := range t.Queues[:min(len(t.Queues), maxListed)] {
		if q.Delay > 0 {
			q.Name += ", after " + span(q.Delay)
		}
		o.Details = append(o.Details, q.Name)
	}
	if len(t.Queues) > maxListed {
		o.Details = append(o.Details, "and "+count(len(t.Queues)-maxListed)+" more")
	}
	if len(t.Queues) == 0 {
		o.Tone, o.Text = "warn", "It would reach no queue."
	}
	if t.Refusal != "" {
		o.Tone, o.Text = "warn", "You could not publish it: "+t.Refusal+". "+o.Text
	}
	return o
}

// obstacles says what would stop, delay or divert the message at each exchange.
func obstacles(t *topology.Trace) (why []string) {
	for _, step := range t.Steps {
		at := "At " + exchangeLabel(step.Exchange) + ", "
		if step.Alternate != "" {
			step.Note += ", so it goes to the alternate exchange " + quote(step.Alternate)
		}
		if step.Note != "" {
			why = append(why, at+step.Note+".")
		}
		for _, miss := range step.Misses {
			why = append(why, fmt.Sprintf("%sthe binding to %s %s does not match: %s.", at, miss.DestinationKind(), quote(miss.Destination), miss.Reason()))
		}
	}
	if rest := len(why) - maxListed; rest > 1 {
		why = append(why[:maxListed], "And "+count(rest)+" more.")
	}
	return why
}

func (v *visit) publish() error {
	headers, err := parsePairs("headers", v.get("headers"))
	if err != nil {
		return err
	}
	payload := strings.ReplaceAll(v.get("body"), "\r\n", "\n") // a form may send each new line so
	properties := schema.Properties{ContentType: new("text/plain")}
	if json.Valid([]byte(payload)) {
		properties.ContentType = new("application/json")
	}
	if len(headers) > 0 {
		properties.Headers = &headers
	}
	if v.checked("persistent") {
		properties.DeliveryMode = new(uint8(message.PersistentMode))
	}
	body := schema.PublishBody{Key: v.get("key"), Payload: payload, Encoding: schema.EncodingString, Properties: properties}
	answer, err := ask[schema.Published](v, apiPublish, body, v.get("vhost"), v.get("exchange"))
	if err != nil {
		return err
	} else if !answer.Routed {
		return v.tell(http.StatusOK, outcome{Tone: "warn", Text: "Published, but no queue took it."})
	}
	return v.tell(http.StatusOK, outcome{Tone: "good", Text: "Published and confirmed."})
}
