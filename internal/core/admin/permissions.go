package admin

import (
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

func permissionRow(user string, vhost int64, p auth.Patterns) catalog.Permission {
	return catalog.Permission{User: user, VHost: vhost, Configure: p[auth.Configure], Write: p[auth.Write], Read: p[auth.Read]}
}

// changeRights plans a change to a user's rights in a virtual host. It holds at once for open connections.
func (p *plan) changeRights(user, vhost string, record func(vhostID int64), apply func(*auth.User)) error {
	if err := p.checkUser(user); err != nil {
		return err
	}
	return p.inVHost(vhost, func(d *topology.Draft) error {
		record(d.VHostID())
		p.afterCommit(func() {
			u := p.admin.users.Find(user)
			apply(u)
			p.admin.sessions.RightsChanged(u)
		})
		return nil
	})
}

func (p *plan) putPermission(d PermissionDefinition) error {
	compiled, err := d.Patterns.Compile()
	if err != nil {
		return err
	}
	return p.changeRights(d.User, d.VHost,
		func(vhost int64) {
			p.change.PutPermission(permissionRow(d.User, vhost, d.Patterns))
			p.recordGrant(d.User, grant{vhost: d.VHost}, &d.Patterns)
		},
		func(u *auth.User) { u.Grant(d.VHost, compiled) })
}

// SetPermission sets what a user may do in a virtual host.
func (a *Admin) SetPermission(user, vhost string, patterns auth.Patterns) error {
	return a.Define(&Definitions{Permissions: []PermissionDefinition{{user, vhost, patterns}}})
}

// ClearPermission shuts a user out of a virtual host.
func (a *Admin) ClearPermission(user, vhost string) error {
	return a.run(func(p *plan) error {
		return p.changeRights(user, vhost,
			func(id int64) {
				p.change.RemovePermission(user, id)
				p.recordGrant(user, grant{vhost: vhost}, nil)
			},
			func(u *auth.User) { u.Grant(vhost, nil) })
	})
}

func (d *TopicPermissionDefinition) asGiven() *auth.Patterns {
	return &auth.Patterns{auth.Write: d.Write, auth.Read: d.Read}
}

func (d *TopicPermissionDefinition) patterns() auth.Patterns {
	return d.asGiven().ForTopics(d.User, d.VHost)
}

func (p *plan) putTopicPermission(d TopicPermissionDefinition) error {
	compiled, err := d.patterns().Compile()
	if err != nil {
		return err
	}
	record := func(vhost int64) {
		p.change.PutTopicPermission(catalog.TopicPermission{User: d.User, VHost: vhost, Exchange: d.Exchange, Write: d.Write, Read: d.Read})
		p.recordGrant(d.User, topicGrant(d.VHost, d.Exchange), d.asGiven())
	}
	return p.changeRights(d.User, d.VHost, record, func(u *auth.User) { u.GrantTopic(d.VHost, d.Exchange, compiled) })
}

// ClearTopicPermissions removes a user's topic permissions for some exchanges.
func (a *Admin) ClearTopicPermissions(user, vhost string, exchanges ...string) error {
	return a.run(func(p *plan) error {
		record := func(id int64) {
			for _, exchange := range exchanges {
				p.change.RemoveTopicPermission(user, id, exchange)
				p.recordGrant(user, topicGrant(vhost, exchange), nil)
			}
		}
		return p.changeRights(user, vhost, record, func(u *auth.User) {
			for _, exchange := range exchanges {
				u.GrantTopic(vhost, exchange, nil)
			}
		})
	})
}

func (a *Admin) restorePermission(d PermissionDefinition) error {
	u := a.users.Find(d.User)
	if u == nil || d.VHost == "" {
		return durable.ErrDangling
	}
	compiled, err := d.Patterns.Compile()
	u.Grant(d.VHost, compiled)
	a.grants.set(d.User, grant{vhost: d.VHost}, &d.Patterns)
	return err
}

func (a *Admin) restoreTopicPermission(d TopicPermissionDefinition) error {
	u := a.users.Find(d.User)
	if u == nil || d.VHost == "" {
		return durable.ErrDangling
	}
	compiled, err := d.patterns().Compile()
	u.GrantTopic(d.VHost, d.Exchange, compiled)
	a.grants.set(d.User, topicGrant(d.VHost, d.Exchange), d.asGiven())
	return err
}
