package definitions

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/fault"
	"github.com/leveret-mq/leveret/internal/field"
)

const (
	argQueueType     = "x-queue-type"
	argDeliveryLimit = "x-delivery-limit"
	reservedPrefix   = "amq."
)

// A translation turns a Document into the broker's terms. Where only a part of
// something cannot be carried over, it refuses that part and keeps the rest.
type translation struct {
	broker.Definitions
	refused []Refusal

	target string // the virtual host of everything, if the caller named one
	home   string // that of whatever names none
	named  string // the first that anything names
	err    error
}

func (t *translation) refuse(what, format string, args ...any) {
	t.refused = append(t.refused, Refusal{what, fmt.Sprintf(format, args...)})
}

func (t *translation) fail(format string, args ...any) {
	if t.err == nil {
		t.err = FormatError(fmt.Sprintf(format, args...))
	}
}

func label(kind, name, vhost string) string {
	return fmt.Sprintf("%s %s in vhost %s", kind, fault.Quote(name), fault.Quote(vhost))
}

const wholeBroker = "the file is for a whole broker, so import it without naming a virtual host"

// locate returns the virtual host that something goes into.
func (t *translation) locate(kind, name, vhost string) string {
	t.named = cmp.Or(t.named, vhost)
	if t.target != "" && vhost != "" && vhost != t.named {
		t.fail(wholeBroker)
	}
	if vhost = cmp.Or(t.target, vhost, t.home); vhost == "" {
		t.fail(`%s %s has no "vhost"; if the file is for one virtual host, say which to import it into`, kind, fault.Quote(name))
	}
	return vhost
}

func (t *translation) translate(d *Document, target string) error {
	t.target, t.home = target, cmp.Or(target, d.VHostName)
	t.Globals, t.UserQuotas, t.VHostQuotas = map[string]json.RawMessage{}, map[string]broker.Quotas{}, map[string]broker.Quotas{}
	if target != "" && len(d.Users)+len(d.VHosts)+len(d.Permissions)+len(d.TopicPermissions)+len(d.Globals) > 0 {
		return FormatError(wholeBroker)
	}
	if t.home != "" {
		t.vhost(vhost{Name: t.home, Description: d.Description, Metadata: d.Metadata, Limits: d.Limits})
	}
	each(d.VHosts, t.vhost)
	each(d.Users, t.user)
	each(d.Permissions, t.permission)
	each(d.TopicPermissions, t.topicPermission)
	each(d.Globals, t.global)
	each(d.Parameters, t.parameter)
	each(slices.Concat(d.Policies, d.Own.Policies), func(p policy) { t.policy(p, false) })
	each(d.Exchanges, t.exchange)
	each(slices.Concat(d.Queues, d.Own.Queues), t.queue)
	each(slices.Concat(d.Bindings, d.Own.Bindings), t.binding)
	return t.err
}

func each[T any](list []T, take func(T)) {
	for _, item := range list {
		take(item)
	}
}

func (t *translation) vhost(v vhost) {
	definition := broker.VHostDefinition{Name: v.Name}
	if m := cmp.Or(v.Metadata, &metadata{}); v.Metadata != nil || v.Description+v.DefaultQueueType != "" || v.Tags != nil {
		o := broker.VHostOptions{
			Description: cmp.Or(m.Description, v.Description), Tags: m.Tags, Protected: m.Protected,
			DefaultQueueType: shortType(cmp.Or(m.DefaultQueueType, v.DefaultQueueType)),
		}
		if len(o.Tags) == 0 {
			o.Tags = v.Tags
		}
		if o.DefaultQueueType == "stream" {
			t.refuse("default queue type of vhost "+fault.Quote(v.Name), "Leveret has no streams")
			o.DefaultQueueType = ""
		}
		definition.Options = &o
	}
	t.VHosts = append(t.VHosts, definition)
	addQuotas(t.VHostQuotas, v.Name, v.Limits)
}

// shortType reads a queue type, which some versions write as the name of its module.
func shortType(name string) string {
	if name == "undefined" {
		return ""
	}
	return strings.TrimSuffix(strings.TrimPrefix(name, "rabbit_"), "_queue")
}

func addQuotas(all map[string]broker.Quotas, owner string, more limits) {
	if len(more) == 0 {
		return
	}
	if all[owner] == nil {
		all[owner] = broker.Quotas{}
	}
	maps.Copy(all[owner], more)
}

// isBookkeeping reports whether a global parameter belongs to one broker, and does not travel.
func isBookkeeping(name string) bool {
	return name == "internal_cluster_id" || name == "imported_definition_hash_value"
}

func (t *translation) global(g global) {
	switch {
	case isBookkeeping(g.Name):
	case strings.HasPrefix(g.Name, "mqtt_"):
		t.refuse("global parameter "+fault.Quote(g.Name), "Leveret has no MQTT")
	default:
		t.Globals[g.Name] = g.Value
	}
}

func (t *translation) parameter(p parameter) {
	vhost := t.locate("parameter", p.Name, p.VHost)
	what := label("parameter", p.Name, vhost)
	var d decoder
	decode := func(into any) bool {
		err := d.decode(node{text: p.Value}, "the value of "+what, reflect.ValueOf(into).Elem())
		t.refused, t.err = append(t.refused, d.unknown...), cmp.Or(t.err, err)
		return err == nil
	}
	switch {
	case p.Component == operatorPolicy:
		if v := new(operatorValue); decode(v) {
			t.policy(policy{VHost: p.VHost, Name: p.Name, Pattern: v.Pattern, ApplyTo: v.ApplyTo, Priority: v.Priority, Definition: v.Definition}, true)
		}
	case p.Component == vhostLimits:
		if l := new(limits); decode(l) {
			addQuotas(t.VHostQuotas, vhost, *l)
		}
	case p.Component == "shovel":
		t.refuse(label("shovel", p.Name, vhost), "Leveret has no shovels; 'leveret queue copy' moves messages once")
	case strings.HasPrefix(p.Component, "federation"):
		t.refuse(what, "Leveret has no federation")
	default:
		t.refuse(what, "Leveret has no component %s", fault.Quote(p.Component))
	}
}

func (t *translation) policy(p policy, operator bool) {
	kept := broker.Policy{VHost: t.locate("policy", p.Name, p.VHost), Name: p.Name, Operator: operator, Pattern: p.Pattern, ApplyTo: p.ApplyTo, Priority: p.Priority}
	what := label("policy", p.Name, kept.VHost)
	if operator {
		what = "operator " + what
	}
	keys := slices.Concat(p.Definition, p.OwnKeys)
	for key, value := range keys.All() {
		if err := broker.CheckPolicyKey(string(key), value, operator); err != nil && p.ApplyTo != "streams" {
			t.refuse("a key of "+what, "%s", fault.Of(err).Reason)
		} else {
			kept.Definition = kept.Definition.With(string(key), value)
		}
	}
	if len(keys) > 0 && len(kept.Definition) == 0 {
		t.refuse(what, "none of its keys is left, so a policy of lower priority may apply in its place")
		return
	}
	t.Policies = append(t.Policies, kept)
}

func (t *translation) exchange(x exchange) {
	vhost := t.locate("exchange", x.Name, x.VHost)
	if x.Name == "" || strings.HasPrefix(x.Name, reservedPrefix) { // each broker makes its own
		return
	}
	t.Exchanges = append(t.Exchanges, broker.In[broker.ExchangeSpec]{VHost: vhost, Spec: broker.ExchangeSpec{
		Name: x.Name, Type: x.Type, Durable: x.Durable == nil || *x.Durable, AutoDelete: x.AutoDelete, Internal: x.Internal, Arguments: x.Arguments,
	}})
}

func (t *translation) queue(q queue) {
	q.Arguments = slices.Concat(q.Arguments, q.OwnArguments)
	named, _ := q.Arguments.Get(argQueueType)
	if kind := shortType(q.Type); kind != "" && shortType(string(named.Data)) == "" {
		q.Arguments = q.Arguments.With(argQueueType, field.String(kind))
	}
	t.Queues = append(t.Queues, broker.In[broker.QueueSpec]{VHost: t.locate("queue", q.Name, q.VHost), Spec: broker.QueueSpec{
		Name: q.Name, Durable: q.Durable == nil || *q.Durable, AutoDelete: q.AutoDelete, Exclusive: q.Exclusive, Arguments: q.Arguments,
	}})
}

func (t *translation) binding(b binding) {
	vhost := t.locate("the binding of", b.Destination, b.VHost)
	if b.Source == "" && b.To == toQueue && b.Key == b.Destination { // every queue has this one
		return
	}
	t.Bindings = append(t.Bindings, broker.In[broker.BindingSpec]{VHost: vhost, Spec: broker.BindingSpec{
		Source: b.Source, Destination: b.Destination, ToExchange: b.To == toExchange, Key: b.Key, Arguments: b.Arguments,
	}})
}
