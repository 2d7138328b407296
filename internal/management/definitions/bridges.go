package definitions

import (
	"cmp"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/bridges"
)

// This file is the parameters of shovels and federation.

func (e *Export) addBridge(head *Document, p *bridges.Parameter, withPasswords bool) {
	member, ok := e.covers(p.VHost)
	if !ok {
		return
	}
	what := label(p.Component, p.Name, p.VHost)
	out := parameter{VHost: member, Component: p.Component, Name: p.Name, Value: p.Shown, Owner: p.Owner.User}
	if withPasswords {
		out.Value = p.Secret
	} else if p.HasPassword() {
		e.note(what, "has %s in place of its password, so only this broker can import it; an export with passwords has that", bridges.Redacted)
	}
	switch {
	case p.Owner == bridges.Owner{} && len(p.OwnersVHosts()) > 0: // whoever imported it would lend it an administrator's rights
		e.note(what, "is left out, since its owner has been deleted")
	case p.Shovel != nil && (p.Shovel.OnDemand || p.Shovel.Verbatim):
		e.own.Parameters = append(e.own.Parameters, out)
		e.note(what, "has keys that only Leveret has, so it will not be in RabbitMQ")
	default:
		head.Parameters = append(head.Parameters, out)
	}
}

func (t *translation) bridge(p parameter, vhost string) {
	d := bridges.Definition{Key: bridges.Key{VHost: vhost, Component: p.Component, Name: p.Name}, Value: p.Value, Owner: p.Owner}
	t.Bridges = append(t.Bridges, d)
	owner := cmp.Or(p.Owner, t.importer)
	parsed, err := bridges.Parse(d.Key, d.Value, t.broker.Admin.BridgeParameter(d.Key))
	if err != nil || owner == "" { // the broker refuses it, or is its owner
		return
	}
	for _, needed := range parsed.OwnersVHosts() {
		if !t.admits(owner, needed) {
			t.warnings.add(label(p.Component, p.Name, vhost),
				"it cannot run until its owner, user "+fault.Quote(owner)+", has permissions in vhost "+fault.Quote(needed))
		}
	}
}

// admits reports whether a user will have permissions in a virtual host once the file is imported.
func (t *translation) admits(user, vhost string) bool {
	u := t.broker.Admin.FindUser(user)
	return u != nil && u.In(vhost) != nil ||
		slices.ContainsFunc(t.Permissions, func(p admin.PermissionDefinition) bool { return p.User == user && p.VHost == vhost }) ||
		slices.ContainsFunc(t.VHosts, func(v admin.VHostDefinition) bool { return v.Creator == user && v.Name == vhost })
}
