package console

import (
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
)

// An option is an argument that the forms explain. The broker checks its value.
type option struct {
	name, label, help string
	kind              optionKind
	choices           []string
	argumentOnly      bool // no policy can set it
}

type optionKind int

const (
	textOption optionKind = iota
	exchangeOption
	numberOption
	millisOption
	flagOption
)

type optionGroup struct {
	title   string
	options []option
}

// defaultExchange is how a form names the exchange whose name is empty.
const defaultExchange = "amq.default"

func graceOption() option {
	return option{name: "x-auto-delete-after", label: "Grace before auto-delete", kind: millisOption,
		help: "Deleted only once its condition has held this long, so a short reconnect does no harm."}
}

func alternateOption() option {
	return option{name: "alternate-exchange", label: "Alternate exchange", kind: exchangeOption, help: "Gets the messages that match no binding."}
}

func queueOptions() []optionGroup {
	return []optionGroup{
		{"Limits", []option{
			{name: "x-message-ttl", label: "Message lifetime", kind: millisOption, help: "A message that has waited this long expires."},
			{name: "x-overflow", label: "When full", choices: []string{"drop-head", "reject-publish", "reject-publish-dlx"},
				help: "Drop the oldest message, refuse the new one, or refuse and dead-letter it."},
			{name: "x-max-length", label: "Most messages", kind: numberOption, help: "Counts those that are ready."},
			{name: "x-max-length-bytes", label: "Most bytes", kind: numberOption, help: "Counts the bodies of those that are ready."},
		}},
		{"Retries and dead letters", []option{
			{name: "x-retry-delay", label: "Retry delay", kind: millisOption, help: "A requeued message waits this long, and twice as long each time."},
			{name: "x-retry-delay-max", label: "Longest retry delay", kind: millisOption, help: "Where the doubling stops."},
			{name: "x-delivery-limit", label: "Delivery limit", kind: numberOption, help: "A message that comes back more often is dead-lettered."},
			{name: "x-consumer-timeout", label: "Ack timeout", kind: millisOption, help: "A consumer that holds a message longer loses its channel."},
			{name: "x-dead-letter-exchange", label: "Dead-letter exchange", kind: exchangeOption,
				help: "Gets rejected, expired and dropped messages. The default exchange is " + defaultExchange + "."},
			{name: "x-dead-letter-routing-key", label: "Dead-letter routing key", help: "Replaces the key of a dead letter."},
		}},
		{"Lifecycle", []option{
			{name: "x-auto-delete-when", label: "Auto-delete when", choices: []string{"unused", "drained"},
				help: "Unused: the last consumer goes, and messages are lost. Drained: no binding, consumer or message is left."},
			graceOption(),
			{name: "x-expires", label: "Delete when idle for", kind: millisOption, help: "With no consumer, pull or declare for this long, the queue is deleted."},
		}},
		{"Delivery", []option{
			{name: "x-queue-type", label: "Type", choices: []string{"classic", "quorum"}, argumentOnly: true,
				help: "A quorum queue stores every message, and follows RabbitMQ's rules for that type."},
			{name: "x-max-priority", label: "Highest priority", kind: numberOption, argumentOnly: true, help: "Messages of higher priority leave first. At most 255."},
			{name: "x-single-active-consumer", label: "Single active consumer", kind: flagOption, argumentOnly: true,
				help: "One consumer gets every message, and the others stand by."},
			dedupOption(),
		}},
	}
}

const onlyNewQueues = "Reaches only queues that are declared from now on."

// policyReach is said of the keys that do not simply take effect at once.
var policyReach = map[string]string{
	"auto-delete-when": onlyNewQueues,
	"on-owner-exit":    onlyNewQueues,
	"message-ttl":      "A shorter lifetime reaches only messages that arrive from now on.",
	"max-age":          "A policy with this key applies to no other type of queue.",
	"max-length-bytes": "In a stream, it is the size that retention keeps.",
	"delivery-limit":   "For classic queues, the policy must apply to classic_queues.",
}

// policyOptions are named by their keys in a policy.
func policyOptions() (groups []optionGroup) {
	others := optionGroup{"Exclusive queues and exchanges", []option{
		{name: "x-on-owner-exit", label: "When the owner goes", choices: []string{"delete", "park", "keep"},
			help: "Park keeps a durable exclusive queue and its persistent messages for the next owner. Keep also collects what is published meanwhile."},
		alternateOption(),
	}}
	for _, g := range append(queueOptions(), optionGroup{"Streams", []option{maxAgeOption()}}, others, federationOptions()) {
		kept := optionGroup{title: g.title}
		for _, o := range g.options {
			o.name = strings.TrimPrefix(o.name, "x-")
			o.help = strings.TrimSpace(o.help + " " + policyReach[o.name])
			if !o.argumentOnly {
				kept.options = append(kept.options, o)
			}
		}
		if kept.options != nil {
			groups = append(groups, kept)
		}
	}
	return groups
}

func (o option) input(value field.Value) input {
	in := input{Name: o.name, Label: o.label, Help: o.help, Key: o.name}
	if text, ok := value.AsString(); ok {
		in.Value = text
	} else if value.Type != 0 {
		in.Value = valueText(value)
	}
	switch {
	case o.choices != nil:
		in.Type, in.Choices = "select", append([]choice{{"", "Not set"}}, choices(o.choices...)...)
	case o.kind == flagOption:
		in.Type = "checkbox"
	case o.kind == numberOption:
		in.Type = "number"
	case o.kind == millisOption:
		in.Type, in.Label = "number", o.label+" (ms)"
	case o.kind == exchangeOption && value.Type != 0 && in.Value == "":
		in.Value = defaultExchange
	}
	return in
}

// optionFields returns folded groups that show the current values, with a last one for those that have no field.
func optionFields(groups []optionGroup, current field.Table) (folded []group) {
	for _, g := range groups {
		fields := group{Title: g.title, Folded: true}
		for _, o := range g.options {
			value, set := current.Get(o.name)
			fields.Inputs, fields.Open = append(fields.Inputs, o.input(value)), fields.Open || set
			current = current.Without(o.name)
		}
		folded = append(folded, fields)
	}
	return append(folded, group{Title: "Other arguments", Folded: true, Open: len(current) > 0, Inputs: []input{
		{Name: "arguments", Label: "Arguments", Type: "textarea", Help: pairsHelp, Value: pairsText(current)},
	}})
}

// readOptions returns what the fields of optionFields were set to.
func (v *visit) readOptions(groups []optionGroup) (field.Table, error) {
	table, err := parsePairs("arguments", v.get("arguments"))
	if err != nil {
		return nil, err
	}
	for _, g := range groups {
		for _, o := range g.options {
			text := v.get(o.name)
			value := field.String(text)
			switch {
			case text == "":
				continue
			case o.kind == flagOption:
				value = field.Bool(true)
			case o.kind == exchangeOption && text == defaultExchange:
				value = field.String("")
			case o.kind == numberOption || o.kind == millisOption:
				n, err := wholeNumber(o.label, text)
				if err != nil {
					return nil, err
				}
				value = field.Int(n)
			}
			table = table.With(o.name, value)
		}
	}
	return table, nil
}

func wholeNumber(label, text string) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return 0, invalid("%s: %s is not a whole number", label, fault.Quote(text))
	}
	return n, nil
}
