package console

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

const patternsHelp = "Each is a regular expression, found anywhere unless anchored with ^ and $. Everything is .* and an empty one allows nothing."

// permissionIn returns the user's patterns and the same in words, or every right and "" if there are none.
func (u *userRow) permissionIn(vhost string) (patterns auth.Patterns, state string) {
	for _, p := range u.Permissions {
		if p.VHost == vhost {
			return p.Patterns, "configure " + quote(p.Patterns[auth.Configure]) + ", " + keysState(p.Patterns[auth.Write], p.Patterns[auth.Read])
		}
	}
	return auth.Everything(), ""
}

// topicPermissionIn is permissionIn for the keys of one exchange.
func (u *userRow) topicPermissionIn(vhost, exchange string) (patterns auth.Patterns, state string) {
	for _, p := range u.Topics {
		if p.VHost == vhost && p.Exchange == exchange {
			return auth.Patterns{auth.Write: p.Write, auth.Read: p.Read}, keysState(p.Write, p.Read)
		}
	}
	return auth.Everything(), ""
}

func keysState(write, read string) string { return "write " + quote(write) + ", read " + quote(read) }

func (v *visit) permissionForm() error {
	u, err := v.findUser()
	if err != nil {
		return err
	}
	vhost := v.vhostInput(v.visibleVHosts())
	patterns, state := u.permissionIn(vhost.Value)
	if state != "" {
		vhost = vhost.fixed()
	}
	for _, c := range vhost.Choices { // a new permission is likeliest meant for where there is none
		if _, taken := u.permissionIn(c.Value); taken == "" {
			vhost.Value = cmp.Or(vhost.Value, c.Value)
		}
	}
	return v.showForm("users", form{Title: "Permission of", Subject: u.Name, Submit: "Save permission", Back: v.userPage(), Hidden: edits(state),
		Intro: "The patterns choose exchanges and queues by name. " + patternsHelp,
		Groups: fields(vhost,
			input{Name: "configure", Label: "Configure", Value: patterns[auth.Configure], Help: "May declare and delete them."},
			input{Name: "write", Label: "Write", Value: patterns[auth.Write], Help: "May publish to them, and bind to them."},
			input{Name: "read", Label: "Read", Value: patterns[auth.Read], Help: "May consume from them, purge them, and bind from them."},
		)})
}

func (v *visit) putPermission() error {
	u, err := v.findUser()
	if err != nil {
		return err
	}
	vhost := v.get("vhost")
	_, state := u.permissionIn(vhost)
	warnings, err := v.checkEdit("the permission in "+quote(vhost), state)
	if err := cmp.Or(err, v.confirm(warnings)); err != nil {
		return err
	}
	body := schema.PermissionBody{Configure: v.get("configure"), Write: v.get("write"), Read: v.get("read")}
	return v.done(v.call(apiPutPermission, body, vhost, u.Name), v.userPage(), "Saved the permission in %s.", quote(vhost))
}

func (v *visit) topicPermissionForm() error {
	u, err := v.findUser()
	if err != nil {
		return err
	}
	vhost, exchange := v.vhostInput(v.visibleVHosts()), input{Name: "exchange", Label: "Topic exchange", Value: v.get("exchange"), Required: true}
	patterns, state := u.topicPermissionIn(vhost.Value, exchange.Value)
	if state != "" {
		vhost, exchange = vhost.fixed(), exchange.fixed()
	}
	return v.showForm("users", form{Title: "Topic permission of", Subject: u.Name, Submit: "Save permission", Back: v.userPage(), Hidden: edits(state),
		Intro: "The patterns choose the keys of one topic exchange, and may use {username} and {vhost}. " + patternsHelp,
		Groups: fields(vhost, exchange,
			input{Name: "write", Label: "Write", Value: patterns[auth.Write], Help: "May publish with these keys."},
			input{Name: "read", Label: "Read", Value: patterns[auth.Read], Help: "May bind with these keys."},
		)})
}

func (v *visit) putTopicPermission() error {
	u, err := v.findUser()
	vh, vhostErr := v.vhost()
	if err := cmp.Or(err, vhostErr); err != nil {
		return err
	}
	exchange := v.get("exchange")
	_, state := u.topicPermissionIn(vh.Name(), exchange)
	warnings, err := v.checkEdit("the topic permission for "+quote(exchange), state)
	if x := vh.FindExchange(exchange); x == nil || !x.RoutesByTopic() {
		warnings = append(warnings, "There is no topic exchange "+quote(exchange)+", so this limits nothing until there is.")
	}
	if err := cmp.Or(err, v.confirm(warnings)); err != nil {
		return err
	}
	body := schema.TopicPermissionBody{Exchange: exchange, Write: v.get("write"), Read: v.get("read")}
	return v.done(v.call(apiPutTopicPermission, body, vh.Name(), u.Name), v.userPage(), "Saved the topic permission for %s.", quote(exchange))
}

func (v *visit) askRevoke() error {
	f := form{Title: "Remove a permission of", Subject: v.get("user"), Dangerous: true, Submit: "Remove permission", Back: v.userPage(),
		Intro: "The user can no longer use the virtual host, and its consumers there end.", Facts: []pair{{"Virtual host", v.get("vhost")}}}
	if v.has("exchange") {
		f.Intro, f.Facts = "The user may then use every key of the exchange.", append(f.Facts, pair{"Topic exchange", v.get("exchange")})
	}
	return v.showForm("users", f)
}

func (v *visit) revoke() error {
	route, names := apiDeletePermission, []string{v.get("vhost"), v.get("user")}
	if v.has("exchange") {
		route, names = apiDeleteTopicPermission, append(names, v.get("exchange"))
	}
	return v.done(v.call(route, nil, names...), v.userPage(), "Removed the permission.")
}
