package console

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// maxSuggestions bounds the names that a field offers.
const maxSuggestions = 200

// A form is a page that asks for something, and is sent to its own address.
type form struct {
	Title, Subject, Intro string
	Facts                 []pair // what a confirmation will touch
	Warnings              []string
	Hidden                []pair
	Groups                []group
	Submit, Back, Action  string
	Cancel                string // the label of the way back, if "Cancel" would mislead
	Dangerous             bool
}

type group struct {
	Title        string
	Folded, Open bool
	Inputs       []input
}

type input struct {
	Name, Label, Help, Value string
	Type                     string // text if empty; or number, password, checkbox, select or textarea
	Key                      string // the argument that it sets
	Choices                  []choice
	Required, Fixed          bool
}

type choice struct{ Value, Label string }

func choices[Value ~string](values ...Value) []choice {
	all := make([]choice, len(values))
	for i, value := range values {
		all[i] = choice{string(value), string(value)}
	}
	return all
}

func fields(inputs ...input) []group { return []group{{Inputs: inputs}} }

func checkbox(name, label, help string, checked bool) input {
	in := input{Name: name, Label: label, Help: help, Type: "checkbox"}
	if checked {
		in.Value = "true"
	}
	return in
}

func (v *visit) checked(name string) bool { return v.get(name) != "" }

func (v *visit) flag(name string) schema.Flag { return schema.Flag(v.checked(name)) }

func (v *visit) vhostInput(among []*topology.VHost) input {
	return input{Name: "vhost", Label: "Virtual host", Type: "select", Value: v.get("vhost"), Choices: choices(vhostNames(among)...), Required: true}
}

// fixed returns the field of something that an edit cannot change.
func (in input) fixed() input {
	in.Type, in.Choices, in.Fixed = "", nil, true
	return in
}

// offerPresentValue keeps a save from changing a setting whose value is none of the usual choices.
func (in *input) offerPresentValue() {
	offered := slices.ContainsFunc(in.Choices, func(c choice) bool { return c.Value == in.Value })
	if in.Type == "select" && !in.Required && in.Value != "" && !offered {
		in.Choices = append(in.Choices, choice{in.Value, in.Value})
	}
}

// firstNames returns the first of some objects' names.
func firstNames[T interface{ Name() string }](objects []T) []string {
	first := topK[T]{limit: maxSuggestions, order: byName[T]}
	for _, o := range objects {
		first.add(o)
	}
	var names []string
	for _, o := range first.sorted() {
		names = append(names, o.Name())
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func suggestQueues(vh *topology.VHost) []choice { return choices(firstNames(vh.Queues())...) }

func suggestExchanges(vh *topology.VHost) []choice {
	return choices(firstNames(vh.Exchanges())...)
}

// showForm keeps the address's query, which a field of the same name overrides.
func (v *visit) showForm(section string, f form) error {
	f.Action = v.r.URL.RequestURI()
	// The same name is often in the test system's virtual host and in the real one's.
	if vhost := v.get("vhost"); vhost != "" && f.Facts != nil && section != "vhosts" && section != "users" && len(v.visibleVHosts()) > 1 {
		f.Facts = append([]pair{{"Virtual host", vhost}}, f.Facts...)
	}
	for _, g := range f.Groups {
		for i := range g.Inputs {
			g.Inputs[i].offerPresentValue()
		}
	}
	return v.show(page{template: "form", Title: f.Title, Section: section, Data: f})
}

// refuseExisting keeps the form for a new object from replacing one.
func refuseExisting[Kind ~string](exists bool, kind Kind, name string) error {
	if exists {
		return invalid("%s %s already exists", kind, quote(name))
	}
	return nil
}
