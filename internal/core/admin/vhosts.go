package admin

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// DeclareVHost is a client's request. It makes a virtual host, unless it exists, and gives its maker every right in it.
func (a *Admin) DeclareVHost(c *session.Connection, name string) error {
	c.Apply()
	if err := requireAdministrator(c.User(), "declare", name); err != nil {
		return err
	}
	return a.By(*c.Actor()).Define(&Definitions{VHosts: []VHostDefinition{{Name: name, Creator: c.User().LocalName()}}})
}

// EraseVHost deletes a virtual host, if it exists, with all that is in it.
func (a *Admin) EraseVHost(c *session.Connection, name string) error {
	c.Apply()
	if err := requireAdministrator(c.User(), "erase", name); err != nil {
		return err
	}
	fx := a.env.NewEffects(c.Actor())
	defer fx.Run()
	a.changes.Lock()
	defer a.changes.Unlock()
	v := a.hosts.Find(name)
	if v == nil {
		return nil
	}
	if err := a.hosts.Erase(v, &fx); err != nil {
		return err
	}
	a.users.ForgetVHost(name)
	a.announceErasure(name, c.Actor())
	a.grants.forgetVHost(name)
	a.forgetBridges(name)
	a.sessions.VHostErased(v)
	return nil
}

func requireAdministrator(u *auth.User, verb, vhost string) error {
	if u.Is(auth.Administrator) {
		return nil
	}
	return fault.New(fault.AccessRefused, "only an administrator may %s vhost %s, and user %s is not one", verb, fault.Quote(vhost), fault.Quote(u.Name))
}

func (p *plan) putVHost(v VHostDefinition) error {
	if v.Options != nil {
		if err := v.Options.Check(); err != nil {
			return err
		}
	}
	isNew := p.drafts[v.Name] == nil && p.admin.hosts.Find(v.Name) == nil
	if isNew {
		if err := p.addVHost(v); err != nil {
			return err
		}
	}
	if v.Options == nil {
		return nil
	}
	return p.inVHost(v.Name, func(d *topology.Draft) error {
		options := *v.Options
		if v.KeepProtection {
			options.Protected = d.Options().Protected
		}
		if now := describeOptions(options); !isNew && now != describeOptions(d.Options()) {
			p.record(events.Changed, spec.KindVHost, v.Name, v.Name, instead(cmp.Or(now, "no options"), describeOptions(d.Options())))
			p.announceVHost("vhost.updated", v.Name, options)
		}
		return d.SetOptions(options)
	})
}

func (p *plan) addVHost(v VHostDefinition) error {
	name, creator := v.Name, v.Creator
	if creator != "" {
		if err := p.checkUser(creator); err != nil {
			return err
		}
	}
	d, err := p.admin.hosts.DraftNew(name, &p.change)
	if err != nil {
		return err
	}
	p.drafts[name] = d
	options := *cmp.Or(v.Options, new(spec.VHostOptions))
	p.record(events.Created, spec.KindVHost, name, name, describeOptions(options)).Rule = events.ByDeclare
	p.announceVHost("vhost.created", name, options)
	if creator == "" {
		return nil
	}
	return p.putPermission(PermissionDefinition{creator, name, auth.Everything()})
}
