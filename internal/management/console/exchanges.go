package console

import (
	"cmp"
	"time"

	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/history"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

type exchangeRow struct {
	topology.ExchangeDetails
	Bindings            int
	In, Out, Unroutable float64
}

func describeExchange(x *topology.Exchange) *exchangeRow {
	d := x.Details()
	t := &d.Traffic
	return &exchangeRow{d, x.Outgoing().Count(), t[meter.Published].Rate, t[meter.Routed].Rate, t[meter.Returned].Rate + t[meter.Dropped].Rate}
}

func (v *visit) exchanges() error {
	vhosts, err := v.scope()
	if err != nil {
		return err
	}
	l := v.newScopedList()
	number := func(x *topology.Exchange) float64 {
		if l.Sort == "name" {
			return 0
		}
		row := describeExchange(x)
		return map[string]float64{"bindings": float64(row.Bindings), "in": row.In, "out": row.Out, "unroutable": row.Unroutable}[l.Sort]
	}
	rows := pageOf(l, func(yield func(entry[*topology.Exchange]) bool) {
		for _, vh := range vhosts {
			for _, x := range vh.Exchanges() {
				if l.findsExchange(x) && !yield(entry[*topology.Exchange]{x, number(x), x.Name(), vh.Name()}) {
					return
				}
			}
		}
	}, describeExchange)
	return v.show(page{template: "exchanges", Title: "Exchanges", Section: "exchanges", Live: true, Data: table[*exchangeRow]{list: l, Rows: rows}})
}

func (v *visit) findExchange() (*topology.VHost, *topology.Exchange, error) {
	vh, err := v.vhost()
	if err != nil {
		return nil, nil, err
	}
	x := vh.FindExchange(v.get("name"))
	if x == nil {
		return vh, nil, notFound(spec.KindExchange, v.get("name"))
	}
	return vh, x, nil
}

type exchangePage struct {
	*exchangeRow
	Alternate                   string
	Builtin, Stored             bool
	AlternateExists, CanPublish bool
	Notes                       []outcome
	Ranges                      []rangeChoice
	Life, Drops                 []pair
	Bound                       table[bindingRow]
	Events                      []eventRow
	Charts                      []chart
}

func (v *visit) exchange() error {
	vh, x, err := v.findExchange()
	if vh != nil && x == nil {
		return v.gone(vh, spec.KindExchange)
	} else if err != nil {
		return err
	}
	p := exchangePage{exchangeRow: describeExchange(x), Builtin: spec.IsBuiltinExchange(x.Name()), Stored: x.Stored(), Bound: v.bindingTable(vh, x.Outgoing(), x.Incoming())}
	p.Drops = dropFacts(p.Dropped)
	p.Alternate, _ = x.Alternate()
	p.AlternateExists = p.Alternate != "" && vh.FindExchange(p.Alternate) != nil
	p.Notes, p.Ranges = asNotes(exchangeWarnings(vh, &p.Spec, p.Alternate)), v.rangeChoices()
	p.CanPublish = !x.Internal() && v.can(auth.Write, vh.Name(), x.Name())
	p.Events = v.eventsOf(vh, spec.KindExchange)
	if p.Spec.AutoDelete {
		p.Life = autoDeleteFacts("When it loses its last binding.", x.Life())
	}
	points := v.past(v.chartRange(), flowPoint(time.Now(), &p.Traffic, history.Depths{}), x.History())
	p.Charts = []chart{newChart(points, "rates", "Message rates", "rate",
		line{measure: published, Label: "In", Colour: "blue"},
		line{measure: routed, Label: "To queues", Colour: "green"},
		line{measure: unroutable, Label: "Unroutable", Colour: "amber"})}
	return v.show(page{template: "exchange", Title: exchangeLabel(x.Name()), Section: "exchanges", Live: true, Scripts: chartScripts(), Data: p})
}

func exchangeOptions() []optionGroup {
	return []optionGroup{{"Options", []option{
		alternateOption(),
		{name: "x-delayed-type", label: "Routes after the delay as", choices: []string{"direct", "topic", "fanout", "headers"},
			help: "Needed by the type x-delayed-message, and only by that."},
		graceOption(),
	}}}
}

func (v *visit) exchangeForm() error {
	basics := fields(
		input{Name: "name", Label: "Name", Value: v.get("name"), Required: true, Help: "Publishers send to an exchange, and its bindings choose the queues."},
		v.vhostInput(v.vhostsWith(auth.Configure)),
		input{Name: "type", Label: "Type", Type: "select", Help: "How it matches a message with its bindings.", Choices: []choice{
			{"direct", "direct: the key is equal"},
			{"topic", "topic: the key fits a pattern"},
			{"fanout", "fanout: every binding"},
			{"headers", "headers: the headers match"},
			{"x-consistent-hash", "x-consistent-hash: one binding, by a hash"},
			{"x-delayed-message", "x-delayed-message: waits for x-delay"},
		}},
		checkbox("durable", "Durable", "Clients must declare it with the same flag. It survives a restart either way.", true),
		checkbox("auto_delete", "Auto-delete", "The broker deletes it when it loses its last binding.", false),
		checkbox("internal", "Internal", "Only other exchanges can send to it.", false),
	)
	return v.showForm("exchanges", form{Title: "New exchange", Submit: "Create exchange", Back: link("exchanges"),
		Groups: append(basics, optionFields(exchangeOptions(), nil)...)})
}

func (v *visit) declareExchange() error {
	arguments, err := v.readOptions(exchangeOptions())
	vh, vhostErr := v.vhost()
	if err := cmp.Or(err, vhostErr); err != nil {
		return err
	}
	name := v.get("name")
	x := spec.Exchange{Type: v.get("type"), Arguments: arguments}
	err = cmp.Or(refuseExisting(vh.FindExchange(name) != nil, spec.KindExchange, name), v.confirm(exchangeWarnings(vh, &x, x.Alternate())))
	if err != nil {
		return err
	}
	err = v.call(apiPutExchange, schema.ExchangeBody{
		Type: v.get("type"), Durable: v.flag("durable"), AutoDelete: v.flag("auto_delete"), Internal: v.flag("internal"), Arguments: arguments,
	}, vh.Name(), name)
	return v.done(err, at(spec.KindExchange, vh.Name(), name), "Created exchange %s.", quote(name))
}

// dependentsOf says what else would lose messages without the exchange, and counts all that is at stake.
func dependentsOf(x *topology.Exchange) (warnings []string, stakes []stake) {
	var policies, senders, receivers []string
	for _, p := range x.VHost().Policies() {
		deadLetter, _ := p.Definition.Text("dead-letter-exchange")
		alternate, _ := p.Definition.Text("alternate-exchange")
		if x.Name() == deadLetter || x.Name() == alternate {
			policies = append(policies, p.Name)
		}
	}
	x.Incoming()(func(b spec.Binding) bool {
		senders = append(senders, b.Source)
		return true
	})
	x.Outgoing()(func(b spec.Binding) bool {
		receivers = append(receivers, b.Destination)
		return true
	})
	dying, unrouting := namesOf(x.DeadLetterSources()), namesOf(x.AlternateFor())
	for _, d := range []struct {
		names []string
		words string
	}{
		{dying, "It is the dead-letter exchange of these queues, whose dead letters would reach no queue: "},
		{unrouting, "It is the alternate of these exchanges, whose unroutable messages would be dropped: "},
		{policies, "These policies name it: "},
		{senders, "These exchanges pass messages on to it: "},
		{receivers, "These would no longer get its messages: "},
	} {
		if len(d.names) > 0 {
			warnings = append(warnings, d.words+someOf(d.names)+".")
		}
	}
	return warnings, []stake{
		{"delayed message", x.Details().Delayed}, {"binding", len(senders) + len(receivers)}, {"dependent", len(dying) + len(unrouting) + len(policies)},
	}
}

func (v *visit) askDeleteExchange() error {
	vh, x, err := v.findExchange()
	if err != nil {
		return err
	}
	warnings, stakes := dependentsOf(x)
	warnings = append(warnings, sourceWarnings(vh, x.Incoming())...)
	return v.showStakes("exchanges", form{Title: "Delete exchange", Subject: exchangeLabel(x.Name()), Dangerous: true, Warnings: warnings,
		Intro: "Its bindings and delayed messages go with it, and a client that publishes to it gets an error. Queues keep their messages.",
		Facts: []pair{{"Bindings from it", count(x.Outgoing().Count())}, {"Bindings to it", count(x.Incoming().Count())},
			{"Delayed messages", count(x.Details().Delayed)}},
		Back: at(spec.KindExchange, vh.Name(), x.Name()), Submit: "Delete exchange"}, stakes)
}

func (v *visit) deleteExchange() error {
	vh, x, err := v.findExchange()
	if err != nil {
		return err
	}
	_, stakes := dependentsOf(x)
	if err := v.checkStakes(stakes); err != nil {
		return err
	}
	return v.done(v.call(apiDeleteExchange, nil, vh.Name(), x.Name()), link("exchanges"), "Deleted exchange %s.", quote(x.Name()))
}
