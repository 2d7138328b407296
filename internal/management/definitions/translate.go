package definitions

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

const (
	argQueueType     = "x-queue-type"
	argDeliveryLimit = "x-delivery-limit"
	reservedPrefix   = "amq."
	serverPrefix     = "amq.gen-"
	classic          = "classic"
)

// A translation turns a Document into the broker's terms, reading it as RabbitMQ
// does. Where only a part of something cannot be carried over, it refuses that
// part and keeps the rest.
type translation struct {
	admin.Definitions
	refused  []Remark
	warnings warnings

	broker       *broker.Broker
	target       *topology.VHost // where everything goes, if the caller said
	defaultVHost string          // the virtual host of whatever names none
	named        string          // the first that anything names
	importer     string
	err          error

	queueTypes map[string]string // the default of each virtual host that the file describes
	eventsIn   map[string]bool   // the virtual hosts that get the event exchange
	ownExport  bool              // Leveret wrote the file
}

func (t *translation) refuse(what, format string, args ...any) {
	t.refused = append(t.refused, Remark{what, fmt.Sprintf(format, args...)})
}

func (t *translation) fail(format string, args ...any) {
	if t.err == nil {
		t.err = FormatError(fmt.Sprintf(format, args...))
	}
}

func label(kind, name, vhost string) string {
	return fmt.Sprintf("%s %s in vhost %s", kind, fault.Quote(name), fault.Quote(vhost))
}

// locate returns the virtual host that something goes into.
func (t *translation) locate(kind, name, vhost string) string {
	t.named = cmp.Or(t.named, vhost)
	if t.target != nil {
		if vhost != "" && vhost != t.named {
			t.warnings.ignore("the vhost of "+label(kind, name, vhost), "vhost", "the file has several, and all go into "+fault.Quote(t.defaultVHost))
		}
		return t.defaultVHost
	}
	vhost = cmp.Or(vhost, t.defaultVHost)
	if vhost == "" {
		t.fail(`%s %s has no "vhost"; if the file is for one virtual host, say which to import it into`, kind, fault.Quote(name))
	}
	return vhost
}

func (t *translation) translate(d *Document) error {
	t.Globals, t.UserQuotas, t.VHostQuotas = map[string]json.RawMessage{}, map[string]spec.Quotas{}, map[string]spec.Quotas{}
	t.queueTypes, t.eventsIn, t.ownExport = map[string]string{}, map[string]bool{}, d.ProductName == product
	if t.target == nil {
		t.defaultVHost = d.VHostName
		t.ownVHost(d)
		each(d.VHosts, t.vhost)
		each(d.Users, t.user)
		each(d.Permissions, t.permission)
		each(d.TopicPermissions, t.topicPermission)
		each(d.Globals, t.global)
		t.admitImporter(d)
	} else {
		t.defaultVHost = t.target.Name()
		t.ignoreAroundTarget(d)
	}
	each(slices.Concat(d.Parameters, d.Own.Parameters), t.parameter)
	t.ignoreLimits(d)
	each(slices.Concat(d.Policies, d.Own.Policies), func(p policy) { t.policy(p, false) })
	each(d.Exchanges, t.exchange)
	each(slices.Concat(d.Queues, d.Own.Queues), t.queue)
	each(slices.Concat(d.Bindings, d.Own.Bindings), t.binding)
	t.warnOfMissingExchanges()
	if !t.ownExport {
		t.warnOfHashing()
	}
	return t.err
}

func each[T any](list []T, take func(T)) {
	for _, item := range list {
		take(item)
	}
}

func addQuotas(all map[string]spec.Quotas, owner string, more schema.Limits) {
	if len(more) == 0 {
		return
	}
	if all[owner] == nil {
		all[owner] = spec.Quotas{}
	}
	maps.Copy(all[owner], more)
}

// isBookkeeping reports whether a global parameter belongs to one broker, and does not travel.
func isBookkeeping(name string) bool {
	return name == "internal_cluster_id" || name == "imported_definition_hash_value"
}

func (t *translation) global(g global) {
	if !isBookkeeping(g.Name) {
		t.Globals[g.Name] = g.Value
	}
}

func (t *translation) parameter(p parameter) {
	vhost := t.locate("parameter", p.Name, p.VHost)
	what := label("parameter", p.Name, vhost)
	d := decoder{warnings: &t.warnings}
	decode := func(into any) bool {
		err := d.decode(node{text: p.Value}, "the value of "+what, reflect.ValueOf(into).Elem())
		t.err = cmp.Or(t.err, err)
		return err == nil
	}
	switch {
	case p.Component == operatorPolicy:
		if v := new(operatorValue); decode(v) {
			t.policy(policy{VHost: p.VHost, Name: p.Name, Pattern: v.Pattern, ApplyTo: v.ApplyTo, Priority: v.Priority, Definition: v.Definition}, true)
		}
	case p.Component == vhostLimits:
		limits := new(schema.Limits)
		if decode(limits) {
			addQuotas(t.VHostQuotas, vhost, *limits)
		}
	case spec.IsBridgeComponent(p.Component):
		t.bridge(p, vhost)
	default:
		t.refuse(what, "Leveret has no component %s", fault.Quote(p.Component))
	}
}

func (t *translation) policy(p policy, operator bool) {
	kept := spec.Policy{VHost: t.locate("policy", p.Name, p.VHost), Name: p.Name, Operator: operator, Pattern: p.Pattern, ApplyTo: p.ApplyTo, Priority: p.Priority}
	what := label("policy", p.Name, kept.VHost)
	if operator {
		what = "operator " + what
	}
	keys := slices.Concat(p.Definition, p.OwnKeys)
	for key, value := range keys.All() {
		if err := spec.CheckPolicyKey(string(key), value, operator); err != nil {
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
