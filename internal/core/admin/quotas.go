package admin

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

func (p *plan) addVHostQuotas(vhost string, more spec.Quotas) error {
	return p.inVHost(vhost, func(d *topology.Draft) error {
		quotas, err := d.Quotas().With(more, spec.MaxConnections, spec.MaxQueues)
		if err != nil {
			return err
		}
		return p.setVHostQuotas(vhost, d, quotas)
	})
}

func (p *plan) setVHostQuotas(vhost string, d *topology.Draft, quotas spec.Quotas) error {
	p.recordQuotas(spec.KindVHostLimits, vhost, vhost, d.Quotas(), quotas)
	p.announceVHostQuotas(vhost, quotas)
	return d.SetQuotas(quotas)
}

// ClearVHostQuotas removes some of a virtual host's quotas.
func (a *Admin) ClearVHostQuotas(vhost string, names ...string) error {
	return a.run(func(p *plan) error {
		return p.inVHost(vhost, func(d *topology.Draft) error { return p.setVHostQuotas(vhost, d, d.Quotas().Without(names...)) })
	})
}

func (p *plan) addUserQuotas(user string, more spec.Quotas) error {
	quotas, err := p.userQuotas[user].With(more, spec.MaxConnections, spec.MaxChannels)
	if err := cmp.Or(p.checkUser(user), err); err != nil {
		return err
	}
	return p.setUserQuotas(user, quotas)
}

// ClearUserQuotas removes some of a user's quotas.
func (a *Admin) ClearUserQuotas(user string, names ...string) error {
	return a.run(func(p *plan) error {
		if err := p.checkUser(user); err != nil {
			return err
		}
		return p.setUserQuotas(user, p.userQuotas[user].Without(names...))
	})
}

func (p *plan) setUserQuotas(user string, quotas spec.Quotas) error {
	p.recordQuotas(spec.KindUserLimits, "", user, p.userQuotas[user], quotas)
	p.announceQuotas("user", "username", user, quotas)
	p.userQuotas[user] = quotas
	p.afterCommit(func() { p.admin.sessions.SetUserQuotas(user, quotas) })
	return durable.PutParameter(&p.change, catalog.Parameter{User: user, Component: componentUserQuotas}, quotas)
}
