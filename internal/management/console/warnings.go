package console

import (
	"maps"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/route"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// This file words the settings that the broker accepts, but that lose messages or do nothing.
// A form shows them before it saves, and the object's page for as long as they hold.

// A stray is an exchange whose alternate does not exist.
type stray struct{ VHost, Name, Alternate string }

func straysOf(vh *topology.VHost) (strays []stray) {
	for _, x := range vh.Exchanges() {
		if alternate, ok := x.Alternate(); ok && vh.FindExchange(alternate) == nil {
			strays = append(strays, stray{vh.Name(), x.Name(), alternate})
		}
	}
	slices.SortFunc(strays, func(a, b stray) int { return strings.Compare(a.Name, b.Name) })
	return strays
}

// whyNowhere says why an exchange with a name passes nothing on, or returns "".
func whyNowhere(vh *topology.VHost, exchange string) string {
	x := vh.FindExchange(exchange)
	if x == nil {
		return "does not exist"
	}
	if _, hasAlternate := x.Alternate(); !hasAlternate && x.Outgoing().Count() == 0 {
		return "has no bindings"
	}
	return ""
}

func alternateWarnings(vh *topology.VHost, alternate string) []string {
	if alternate == "" {
		return nil
	}
	if why := whyNowhere(vh, alternate); why != "" {
		return []string{"The alternate exchange " + quote(alternate) + " " + why + ", so unroutable messages are dropped, or returned if mandatory."}
	}
	return nil
}

// deadLetterWarnings takes "" for no key. The queue itself need not exist yet.
func deadLetterWarnings(vh *topology.VHost, queue, exchange, key string) []string {
	if exchange == "" {
		if key != "" && key != queue && vh.FindQueue(key) == nil {
			return []string{"Dead letters go through the default exchange to the queue " + quote(key) + ", which does not exist."}
		}
	} else if why := whyNowhere(vh, exchange); why != "" {
		return []string{"The dead-letter exchange " + quote(exchange) + " " + why + ", so dead letters reach no queue."}
	}
	return nil
}

// deadLetterWarningsOf reads a queue's arguments, whose prefix is "x-", or a policy's keys.
func deadLetterWarningsOf(vh *topology.VHost, queue string, settings field.Table, prefix string) []string {
	exchange, set := settings.Text(prefix + "dead-letter-exchange")
	if !set {
		return nil
	}
	key, _ := settings.Text(prefix + "dead-letter-routing-key")
	return deadLetterWarnings(vh, queue, exchange, key)
}

// lastResortWarnings says whose dead letters and unroutable messages come through an exchange, for a form that cuts a way out of it.
func lastResortWarnings(x *topology.Exchange) (warnings []string) {
	if x == nil {
		return nil
	}
	const unless = ". Those are lost unless another binding takes them."
	if queues := x.DeadLetterSources(); len(queues) > 0 {
		warnings = append(warnings, "The exchange "+quote(x.Name())+" brings the dead letters of "+someOf(namesOf(queues))+unless)
	}
	if exchanges := x.AlternateFor(); len(exchanges) > 0 {
		warnings = append(warnings, "The exchange "+quote(x.Name())+" brings the unroutable messages of "+someOf(namesOf(exchanges))+unless)
	}
	return warnings
}

// sourceWarnings is lastResortWarnings for the sources of some bindings.
func sourceWarnings(vh *topology.VHost, incoming topology.Bindings) (warnings []string) {
	sources := map[string]bool{}
	incoming(func(b spec.Binding) bool {
		sources[b.Source] = true
		return true
	})
	for _, name := range slices.Sorted(maps.Keys(vh.LastResorts())) {
		if sources[name] && len(warnings) < maxNamed {
			warnings = append(warnings, lastResortWarnings(vh.FindExchange(name))...)
		}
	}
	return warnings
}

func cutShortWarnings(queues []*topology.Queue) []string {
	if len(queues) == 0 {
		return nil
	}
	return []string{"These queues hold more than their length limit would allow, and would lose their oldest messages: " + someOf(namesOf(queues)) + "."}
}

func unreadWarnings(arguments []spec.UnreadArgument) (warnings []string) {
	for _, a := range arguments[:min(len(arguments), maxNamed)] {
		text := "Nothing reads the argument " + quote(a.Name) + ", so it has no effect."
		if a.Meant != "" {
			text += " Did you mean " + a.Meant + "?"
		}
		warnings = append(warnings, text)
	}
	return warnings
}

func queueWarnings(q *topology.Queue, declared *spec.Queue) []string {
	warnings := unreadWarnings(declared.UnreadArguments())
	if exchange, ok := q.DeadLetterExchange(); ok {
		key, _ := q.DeadLetterKey()
		return append(deadLetterWarnings(q.VHost(), q.Name(), exchange, key), warnings...)
	}
	return warnings
}

func exchangeWarnings(vh *topology.VHost, x *spec.Exchange, alternate string) []string {
	return append(alternateWarnings(vh, alternate), unreadWarnings(x.UnreadArguments())...)
}

func bindingWarnings(source *topology.Exchange, arguments field.Table) []string {
	declared := source.Details().Spec
	if kind, _ := declared.Routing(); kind != route.Headers && len(arguments) > 0 { // it exists, so its type is known
		return []string{"Only a headers exchange reads a binding's arguments, so these filter nothing."}
	}
	return nil
}

func policyWarnings(vh *topology.VHost, p *spec.CompiledPolicy) []string {
	alternate, _ := p.Definition.Text("alternate-exchange")
	warnings := append(deadLetterWarningsOf(vh, "", p.Definition, ""), alternateWarnings(vh, alternate)...)
	for _, key := range p.UnreadKeys() {
		warnings = append(warnings, "Nothing reads the key "+quote(key)+" in a policy for "+p.ApplyTo+".")
	}
	for _, kind := range p.IgnoredBy() {
		text := kind.String() + " queues ignore this whole policy, because one of its keys is only for another type."
		if _, limits := p.Definition.Get("delivery-limit"); limits && kind == spec.Classic {
			text += " To give them a delivery limit, apply a policy to classic_queues."
		}
		warnings = append(warnings, sentence(text))
	}
	return warnings
}

func asNotes(warnings []string) (notes []outcome) {
	for _, text := range warnings {
		notes = append(notes, outcome{Tone: "warn", Text: text})
	}
	return notes
}

// maxNamed is how many objects a sentence names.
const maxNamed = 10

// someOf lists the first of some names, and counts the rest.
func someOf(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	var quoted []string
	for _, name := range names[:min(len(names), maxNamed)] {
		quoted = append(quoted, quote(name))
	}
	if len(names) > maxNamed {
		return strings.Join(quoted, ", ") + " and " + count(len(names)-maxNamed) + " more"
	}
	return strings.Join(quoted, ", ")
}

func namesOf[T interface{ Name() string }](objects []T) []string {
	names := make([]string, len(objects))
	for i, o := range objects {
		names[i] = o.Name()
	}
	return names
}

// padded reports whether a name has spaces around it, which a page cannot show.
func padded(name string) bool { return name != strings.TrimSpace(name) }
