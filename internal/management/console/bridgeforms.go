package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// A linkForm edits the parameter of a shovel or an upstream.
type linkForm struct {
	component, noun, section string
	intro, farewell          string
	uris                     []input
	options                  []optionGroup
}

const uriHelp = "amqp:// or amqp:///VHOST is this broker. Another is amqps://USER:PASSWORD@HOST/VHOST, which needs an administrator. " +
	"Separate several by spaces. A password that is shown as " + bridges.Redacted + " stays, if the rest of its URI does."

func paceOptions(prefetchKey string) []option {
	return []option{
		{name: "ack-mode", label: "Ack at the source", choices: []string{"on-confirm", "on-publish", "no-ack"}, help: "Only on-confirm, the default, loses nothing."},
		{name: prefetchKey, label: "Prefetch", kind: numberOption, help: "The most messages on their way. The default is 1000."},
	}
}

func shovelForm() linkForm {
	return linkForm{
		component: bridges.ComponentShovel, noun: "shovel", section: "shovels",
		intro:    "A shovel moves messages from a queue or an exchange to another. In this broker it has the rights of whoever saves it.",
		farewell: "It finishes the messages in its hands, and the rest stay at the source.",
		uris:     []input{{Name: "src-uri", Label: "Source URI", Help: uriHelp}, {Name: "dest-uri", Label: "Destination URI"}},
		options: []optionGroup{
			{"Source and destination", []option{
				{name: "src-queue", label: "From queue", help: "It is declared if it is missing."},
				{name: "dest-queue", label: "To queue", help: "It is declared if it is missing."},
				{name: "src-exchange", label: "Or from exchange", help: "What is published while the shovel is not connected is missed."},
				{name: "dest-exchange", label: "Or to exchange", kind: exchangeOption, help: "With neither, each message goes to its own exchange."},
				{name: "src-exchange-key", label: "Binding key at the source"},
				{name: "dest-exchange-key", label: "Routing key at the destination", help: "Replaces each message's own."},
			}},
			{"Behaviour", append(paceOptions("src-prefetch-count"),
				option{name: "src-delete-after", label: "Delete the shovel after", help: "A number of messages, or queue-length for those that wait at its start."},
				option{name: "dest-add-forward-headers", label: "Add x-shovelled", kind: flagOption, help: "A header that says where each message came from."},
			)},
		},
	}
}

func upstreamForm() linkForm {
	return linkForm{
		component: bridges.ComponentUpstream, noun: "upstream", section: "federation",
		intro:    "An upstream is a broker that messages come from. A policy with the key federation-upstream then says for which exchanges or queues.",
		farewell: "Its links stop. Those of exchanges delete their queues upstream, with the messages that wait there.",
		uris:     []input{{Name: "uri", Label: "URI", Help: uriHelp}},
		options: []optionGroup{
			{"Exchanges", []option{
				{name: "exchange", label: "Exchange upstream", help: "If its name differs."},
				{name: "max-hops", label: "Most hops", kind: numberOption, help: "How many links a message may cross. The default is 1."},
				{name: "expires", label: "Delete the queue upstream after", kind: millisOption, help: "Once the link has been away this long."},
				{name: "message-ttl", label: "Message lifetime upstream", kind: millisOption},
			}},
			{"Behaviour", append(paceOptions("prefetch-count"),
				option{name: "queue", label: "Queue upstream", help: "If its name differs."},
				option{name: "trust-user-id", label: "Keep user-id", kind: flagOption, help: "The upstream's owner then needs the tag impersonator."},
			)},
		},
	}
}

func (f linkForm) find(v *visit) (*bridges.Parameter, error) {
	vh, err := v.vhost()
	if err != nil {
		return nil, err
	}
	p := v.broker.Admin.BridgeParameter(bridges.Key{VHost: vh.Name(), Component: f.component, Name: v.get("name")})
	if p == nil {
		return nil, notFound(f.noun, v.get("name"))
	}
	return p, nil
}

// linkState returns "" for nil.
func linkState(p *bridges.Parameter) string {
	if p == nil {
		return ""
	}
	return string(p.Shown)
}

func (f linkForm) show(v *visit) error {
	shown := form{Title: "New " + f.noun, Submit: "Save " + f.noun, Back: link(f.section), Intro: f.intro}
	vhost, editing := v.vhostInput(v.visibleVHosts()), v.editing("name")
	var current field.Table
	if editing {
		p, err := f.find(v)
		if err != nil {
			return err
		}
		if err := current.UnmarshalJSON(p.Shown); err != nil {
			return err
		}
		shown.Title, shown.Hidden, vhost = "Edit "+f.noun, edits(linkState(p)), vhost.fixed()
	}
	inputs := []input{{Name: "name", Label: "Name", Value: v.get("name"), Required: true, Fixed: editing}, vhost}
	for _, in := range f.uris {
		value, _ := current.Get(in.Name)
		in.Value, in.Required, current = strings.Join(textsOf(value), " "), true, current.Without(in.Name)
		inputs = append(inputs, in)
	}
	options := optionFields(f.optionsFor(current), current)
	options[0].Open = options[0].Open || !editing
	shown.Groups = append(fields(inputs...), options...)
	return v.showForm(f.section, shown)
}

// textsOf reads a string, or an array of them.
func textsOf(value field.Value) (texts []string) {
	if text, ok := value.AsString(); ok {
		return []string{text}
	}
	items, _ := value.AsArray()
	for item := range items {
		texts = append(texts, string(item.Data))
	}
	return texts
}

// optionsFor leaves a value that its field could not show, an empty text or false, to the field for other keys.
func (f linkForm) optionsFor(current field.Table) (groups []optionGroup) {
	for _, g := range f.options {
		groups = append(groups, optionGroup{g.title, slices.DeleteFunc(slices.Clone(g.options), func(o option) bool {
			value, set := current.Get(o.name)
			on, isFlag := value.AsBool()
			return set && (isFlag && !on || len(value.Data) == 0 && o.kind != exchangeOption)
		})})
	}
	return groups
}

func (f linkForm) put(v *visit) error {
	name := v.get("name")
	vh, vhostErr := v.vhost()
	value, optionsErr := v.readOptions(f.options)
	existing, _ := f.find(v)
	warnings, editErr := v.checkEdit(f.noun+" "+quote(name), linkState(existing))
	if err := cmp.Or(vhostErr, editErr, optionsErr, refuseExisting(existing != nil && !v.editing("name"), f.noun, name), v.confirm(warnings)); err != nil {
		return err
	}
	for _, in := range f.uris {
		var uris []field.Value
		for uri := range strings.FieldsSeq(v.get(in.Name)) {
			uris = append(uris, field.String(uri))
		}
		value = value.With(in.Name, field.Array(uris...))
		if len(uris) == 1 {
			value = value.With(in.Name, uris[0])
		}
	}
	body := schema.BridgeBody{}
	body.Value, _ = value.MarshalJSON() // which never fails
	return v.done(v.call("PUT "+apiParameter, body, f.component, vh.Name(), name), link(f.section), "Saved %s %s.", f.noun, quote(name))
}

func keysOf(p *bridges.Parameter) []pair {
	var keys field.Table
	_ = keys.UnmarshalJSON(p.Shown) // then the form shows none
	return pairsOf(keys)
}

func (f linkForm) askDelete(v *visit) error {
	p, err := f.find(v)
	if err != nil {
		return err
	}
	return v.showForm(f.section, form{
		Title: "Delete " + f.noun, Subject: p.Name, Dangerous: true, Submit: "Delete " + f.noun, Back: link(f.section), Intro: f.farewell, Facts: keysOf(p),
	})
}

func (f linkForm) delete(v *visit) error {
	p, err := f.find(v)
	if err != nil {
		return err
	}
	return v.done(v.call("DELETE "+apiParameter, nil, f.component, p.VHost, p.Name), link(f.section), "Deleted %s %s.", f.noun, quote(p.Name))
}

func (f linkForm) askStart(v *visit) error {
	p, err := f.find(v)
	if err != nil {
		return err
	}
	return v.showForm(f.section, form{
		Title: "Start " + f.noun, Subject: p.Name, Dangerous: true, Submit: "Start " + f.noun, Back: link(f.section), Facts: keysOf(p),
		Intro: "It was restored from a backup. If the original broker still runs, the two will take each other's messages, or send them twice.",
	})
}

func (f linkForm) start(v *visit) error {
	p, err := f.find(v)
	if err != nil {
		return err
	}
	return v.done(v.call(apiStart, nil, f.component, p.VHost, p.Name), link(f.section), "Started %s %s.", f.noun, quote(p.Name))
}

// federationOptions are those of a policy.
func federationOptions() optionGroup {
	return optionGroup{"Federation", []option{
		{name: spec.KeyUpstream, label: "Upstream", help: "Messages come from the exchange or queue of the same name there."},
		{name: spec.KeyUpstreamSet, label: "Or a set of upstreams", help: "The set all has every upstream."},
	}}
}
