package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

type routeTrace struct {
	Exchange   string `arg:"" help:"The exchange; amq.default is the default one."`
	RoutingKey string `arg:"" optional:"" name:"key" help:"The routing key."`
	Header     []pair `short:"H" sep:"none" placeholder:"NAME=VALUE" help:"A header. A value that reads as JSON has that type. May be repeated."`
	Remote     remote `embed:"" group:"Broker"`
}

func (*routeTrace) Help() string {
	return `Shows each exchange and binding that a message would pass, and publishes nothing.
Exits with 1 if it would reach no queue, or if this user could not publish it.

Examples:
  leveret route events order.created
  leveret route amq.headers --header region=eu --json`
}

func (c *routeTrace) Run(r *remote) error {
	headers, err := tableOf(c.Header)
	if err != nil {
		return err
	}
	body := schema.PublishBody{Key: c.RoutingKey, Headers: headers, Encoding: schema.EncodingString}
	var answer json.RawMessage
	err = r.call(http.MethodPost, at("exchanges", r.vhost(), cmp.Or(c.Exchange, "amq.default"), "route"), body, &answer)
	if err != nil {
		return err
	}
	var t schema.Trace
	if json.Unmarshal(answer, &t) != nil || len(t.Exchanges) == 0 {
		return fmt.Errorf("%s does not answer like Leveret", r.base)
	}
	if r.JSON {
		err = writeJSON(r.stdout, answer, "  ")
	} else {
		err = writeTrace(r.stdout, &t)
	}
	switch {
	case t.Refusal != "":
		return errors.New("a publish would be refused: " + t.Refusal)
	case len(t.Queues) == 0:
		return errors.New("the message would reach no queue")
	}
	return err
}

// A tree draws a trace. An exchange is opened once, as a message passes it once.
type tree struct {
	out      *bufio.Writer
	unopened map[string]*schema.TracedExchange
	delays   map[string]int64
}

func writeTrace(w io.Writer, t *schema.Trace) error {
	d := tree{bufio.NewWriter(w), map[string]*schema.TracedExchange{}, map[string]int64{}}
	for i, x := range t.Exchanges {
		d.unopened[x.Name] = &t.Exchanges[i]
	}
	for _, q := range t.Queues {
		d.delays[q.Name] = q.Delay
	}
	d.exchange(t.Exchanges[0].Name, "", "")
	if t.Truncated {
		d.line("there is more than is shown")
	} else if len(t.Queues) > 0 {
		d.line("reaches " + counted(len(t.Queues), "queue"))
	}
	return d.out.Flush()
}

func (d tree) line(text string) { fmt.Fprintln(d.out, printable(text)) }

// exchange draws its name after lead, and its branches after indent.
func (d tree) exchange(name, lead, indent string) {
	lead += "exchange " + fault.Quote(cmp.Or(name, "amq.default"))
	x := d.unopened[name]
	if x == nil {
		d.line(lead + " (not shown again)")
		return
	}
	delete(d.unopened, name)
	lead += " (" + x.Type + ")"
	if x.Note != "" {
		lead += ": " + x.Note
	}
	d.line(lead)
	for i, miss := range x.Misses {
		branch := "├─ "
		if i == len(x.Misses)-1 && len(x.Bindings) == 0 && x.Alternate == "" {
			branch = "└─ "
		}
		d.line(fmt.Sprintf("%s%snot to %s %s: %s", indent, branch, miss.Binding.DestinationType, fault.Quote(miss.Binding.Destination), miss.Reason))
	}
	for i, b := range x.Bindings {
		lead, below := indent+"├─ ", indent+"│  "
		if i == len(x.Bindings)-1 && x.Alternate == "" {
			lead, below = indent+"└─ ", indent+"   "
		}
		lead += fault.Quote(b.Key)
		if string(b.Arguments) != "{}" {
			lead += " " + string(b.Arguments)
		}
		switch queue := lead + " → queue " + fault.Quote(b.Destination); {
		case b.DestinationType == spec.KindExchange:
			d.exchange(b.Destination, lead+" → ", below)
		case slices.Contains(x.Parked, b.Destination):
			d.line(queue + ", which is parked and takes nothing")
		case d.delays[b.Destination] > 0:
			d.line(fmt.Sprintf("%s, after %d ms", queue, d.delays[b.Destination]))
		default:
			d.line(queue)
		}
	}
	if x.Alternate != "" {
		d.exchange(x.Alternate, indent+"└─ alternate → ", indent+"   ")
	}
}
