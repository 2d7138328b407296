package console

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/api"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

type bindingRow struct {
	spec.Binding
	Kind          spec.Kind // of the destination
	VHost, Unbind string
}

// bindingTable returns the page of an object's bindings that the visit asks for.
func (v *visit) bindingTable(vh *topology.VHost, scans ...topology.Bindings) table[bindingRow] {
	l := v.newList()
	return table[bindingRow]{list: l, Rows: pageOf(l, func(yield func(entry[spec.Binding]) bool) {
		for i, scan := range scans {
			scan(func(b spec.Binding) bool {
				other := b.Destination
				if other == v.get("name") {
					other = b.Source
				}
				return !l.findsBinding(b, other) || yield(entry[spec.Binding]{b, float64(i), other, b.Key + string(b.Arguments)})
			})
		}
	}, func(b spec.Binding) bindingRow {
		kind := b.DestinationKind()
		return bindingRow{b, kind, vh.Name(), link("binding/delete", "vhost", vh.Name(),
			"source", b.Source, "kind", string(kind), "destination", b.Destination, "id", api.BindingID(b), "back", v.r.URL.RequestURI())}
	})}
}

// bindingRoute returns the API's path for the kind of destination that the visit names.
func (v *visit) bindingRoute() string {
	if spec.Kind(v.get("kind")) == spec.KindExchange {
		return apiToExchange
	}
	return apiToQueue
}

func (v *visit) bindingForm() error {
	vh, err := v.vhost()
	if err != nil {
		return err
	}
	return v.showForm("exchanges", form{Title: "New binding", Submit: "Bind", Back: ownPage(v.get("back")),
		Intro: "A binding in virtual host " + quote(vh.Name()) + " passes on the messages of an exchange that match it.",
		Groups: fields(
			input{Name: "source", Label: "From exchange", Value: v.get("source"), Required: true, Choices: suggestExchanges(vh)},
			input{Name: "key", Label: "Binding key",
				Help: "Direct: the exact key. Topic: words between dots, where * is one word and # any number. Consistent hash: a weight."},
			input{Name: "kind", Label: "To a", Type: "select", Value: v.get("kind"), Choices: choices(spec.KindQueue, spec.KindExchange)},
			input{Name: "destination", Label: "Named", Value: v.get("destination"), Required: true, Choices: append(suggestQueues(vh), suggestExchanges(vh)...)},
			input{Name: "arguments", Label: "Arguments", Type: "textarea", Help: "For a headers exchange: the headers to match, and x-match=all or x-match=any. " + pairsHelp},
		)})
}

func (v *visit) bind() error {
	arguments, err := parsePairs("arguments", v.get("arguments"))
	vh, vhostErr := v.vhost()
	if err := cmp.Or(err, vhostErr); err != nil {
		return err
	}
	vhost, source, destination := vh.Name(), v.get("source"), v.get("destination")
	if x := vh.FindExchange(source); x != nil {
		if err := v.confirm(bindingWarnings(x, arguments)); err != nil {
			return err
		}
	}
	err = v.call("POST "+v.bindingRoute(), schema.BindingBody{Key: v.get("key"), Arguments: arguments}, vhost, source, destination)
	return v.done(err, ownPage(cmp.Or(v.get("back"), at(spec.KindExchange, vhost, source))), "Bound %s to %s.", quote(destination), quote(source))
}

func (v *visit) bindingNames() []string {
	return []string{v.get("vhost"), v.get("source"), v.get("destination"), v.get("id")}
}

func (v *visit) askUnbind() error {
	b, err := ask[schema.BindingBody](v, "GET "+v.bindingRoute()+"/{properties}", nil, v.bindingNames()...)
	vh, vhostErr := v.vhost()
	if err := cmp.Or(err, vhostErr); err != nil {
		return err
	}
	return v.showForm("exchanges", form{Title: "Remove binding", Dangerous: true, Submit: "Unbind", Back: ownPage(v.get("back")),
		Warnings: lastResortWarnings(vh.FindExchange(v.get("source"))),
		Intro:    "Messages stop flowing along it. An auto-delete exchange or queue that it keeps alive is deleted.",
		Facts:    append([]pair{{"From", v.get("source")}, {"To", v.get("destination")}, {"Key", cmp.Or(b.Key, "(empty)")}}, pairsOf(b.Arguments)...)})
}

func (v *visit) unbind() error {
	return v.done(v.call("DELETE "+v.bindingRoute()+"/{properties}", nil, v.bindingNames()...), ownPage(v.get("back")), "Removed the binding.")
}
