package admin

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// This file is what the event exchange is told of a plan, with RabbitMQ's keys and headers. As in
// RabbitMQ, and unlike the audit trail, it is also told of a setting that was the same before.

// announce adds a step that follows the commit. headers is given those that name the actor.
func (p *plan) announce(key string, headers func(events.Headers) events.Headers) {
	if a := p.admin; a.env.Announcing() {
		p.afterCommit(func() { a.env.Announce(key, func() events.Headers { return headers(events.By(&a.actor)) }) })
	}
}

func (p *plan) announceNamed(key, name string) {
	p.announce(key, func(h events.Headers) events.Headers { return h.Text("name", name) })
}

func (p *plan) announceUser(u *UserDefinition) {
	switch before := p.user(u.Name); {
	case before == nil:
		p.announceNamed("user.created", u.Name)
	case before.Hash == u.Hash:
	case u.Hash == "":
		p.announceNamed("user.password.cleared", u.Name)
	default:
		p.announceNamed("user.password.changed", u.Name)
	}
	p.announce("user.tags.set", func(h events.Headers) events.Headers { return h.Text("name", u.Name).Texts("tags", u.Tags) })
}

// key takes nil for a permission that is cleared.
func (where grant) key(patterns *auth.Patterns) string {
	key := "permission.created"
	if patterns == nil {
		key = "permission.deleted"
	}
	if where.topic {
		key = "topic." + key
	}
	return key
}

func (where grant) describeTo(h events.Headers, user string, patterns *auth.Patterns) events.Headers {
	h = h.Text("user", user).Text("vhost", where.vhost)
	if where.topic {
		h = h.Text("exchange", where.exchange)
	}
	if patterns == nil {
		return h
	}
	if !where.topic {
		h = h.Text("configure", patterns[auth.Configure])
	}
	return h.Text("write", patterns[auth.Write]).Text("read", patterns[auth.Read])
}

func (p *plan) announceVHost(key, name string, o spec.VHostOptions) {
	p.announce(key, func(h events.Headers) events.Headers {
		return h.Text("name", name).Text("description", o.Description).Texts("tags", o.Tags).Bool("tracing", false).
			Text("default_queue_type", cmp.Or(o.DefaultQueueType, spec.Classic.String())).Bool("protected_from_deletion", o.Protected)
	})
}

// announceErasure comes before the virtual host's permissions are forgotten. The caller holds Admin.changes.
func (a *Admin) announceErasure(vhost string, by *spec.Actor) {
	for user, ofUser := range a.grants {
		for where := range ofUser {
			if where.vhost == vhost {
				a.env.Announce(where.key(nil), func() events.Headers { return where.describeTo(events.By(by), user, nil) })
			}
		}
	}
	a.env.Announce("vhost.deleted", func() events.Headers { return events.By(by).Text("name", vhost) })
}

// announceParameter takes nil for one that is cleared, and "" for the virtual host of a global one.
func (p *plan) announceParameter(vhost, component, name string, value func() field.Value) {
	key := "parameter.set"
	if value == nil {
		key = "parameter.cleared"
	}
	p.announce(key, func(h events.Headers) events.Headers {
		if vhost != "" {
			h = h.Text("vhost", vhost)
		}
		if value != nil {
			h = h.Value("value", value())
		}
		return h.Text("component", component).Text("name", name)
	})
}

func (p *plan) announceGlobal(name string, value json.RawMessage) {
	p.announceParameter("", componentGlobal, name, func() field.Value { return fieldOf(value) })
}

func fieldOf(value json.RawMessage) field.Value {
	var holder field.Table
	if holder.UnmarshalJSON(slices.Concat([]byte(`{"value":`), value, []byte("}"))) != nil { // such as one that is nested too deeply
		return field.String(string(value))
	}
	v, _ := holder.Get("value")
	return v
}

// announcePolicy takes nil for one that is cleared. RabbitMQ has an operator policy as a parameter too.
func (p *plan) announcePolicy(vhost, name string, operator bool, policy *spec.Policy) {
	key, value := "policy.cleared", (func() field.Value)(nil)
	switch {
	case policy != nil:
		key, value = "policy.set", func() field.Value { return field.Nested(field.Table(events.Headers(nil).Policy(policy))) }
	case operator:
		key = "operator.policy.cleared"
	}
	if operator {
		p.announceParameter(vhost, "operator_policy", name, value)
	}
	p.announce(key, func(h events.Headers) events.Headers {
		if policy != nil {
			h = h.Policy(policy)
		}
		return h.Text("vhost", vhost).Text("name", name)
	})
}

func describeQuotasTo(h events.Headers, quotas spec.Quotas) events.Headers {
	for _, name := range slices.Sorted(maps.Keys(quotas)) {
		h = h.Int(name, quotas[name])
	}
	return h
}

// announceQuotas takes the start of the key, and the header that names whose they are.
func (p *plan) announceQuotas(key, header, owner string, quotas spec.Quotas) {
	if len(quotas) == 0 {
		key += ".limits.cleared"
	} else {
		key += ".limits.set"
	}
	p.announce(key, func(h events.Headers) events.Headers {
		return describeQuotasTo(h, quotas).Text("name", "limits").Text(header, owner)
	})
}

func (p *plan) announceVHostQuotas(vhost string, quotas spec.Quotas) {
	var value func() field.Value
	if len(quotas) > 0 {
		value = func() field.Value { return field.Nested(field.Table(describeQuotasTo(nil, quotas))) }
	}
	p.announceParameter(vhost, "vhost-limits", "limits", value)
	p.announceQuotas("vhost", "vhost", vhost, quotas)
}
