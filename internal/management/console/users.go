package console

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

type userRow struct {
	Name        string
	Tags        []string
	HasPassword bool
	Permissions []admin.PermissionDefinition
	Topics      []admin.TopicPermissionDefinition
}

func (v *visit) userRows() (map[string]*userRow, error) {
	access, err := v.broker.Admin.Access()
	if err != nil {
		return nil, err
	}
	rows := map[string]*userRow{}
	for _, u := range access.Users {
		rows[u.Name] = &userRow{Name: u.Name, Tags: u.Tags, HasPassword: u.Hash != ""}
	}
	for _, p := range access.Permissions {
		rows[p.User].Permissions = append(rows[p.User].Permissions, p)
	}
	for _, p := range access.TopicPermissions {
		rows[p.User].Topics = append(rows[p.User].Topics, p)
	}
	return rows, nil
}

func (v *visit) users() error {
	all, err := v.userRows()
	if err != nil {
		return err
	}
	l := v.newList()
	rows := pageOf(l, entriesOf(slices.Collect(maps.Values(all)), func(u *userRow) (entry[*userRow], bool) {
		texts := append([]string{u.Name, badge(!u.HasPassword, "no password")}, u.Tags...)
		for _, p := range u.Permissions {
			texts = append(texts, p.VHost)
		}
		return entry[*userRow]{object: u, name: u.Name}, l.matches(texts...)
	}), same)
	l.VHosts = nil
	return v.show(page{template: "users", Title: "Users", Section: "users", Data: table[*userRow]{list: l, Rows: rows}})
}

func (v *visit) findUser() (*userRow, error) {
	all, err := v.userRows()
	if err == nil && all[v.get("user")] == nil {
		err = notFound("user", v.get("user"))
	}
	return all[v.get("user")], err
}

func (v *visit) userPage() string { return link("user", "user", v.get("user")) }

func (v *visit) user() error {
	u, err := v.findUser()
	if err != nil {
		return err
	}
	return v.show(page{template: "user", Title: u.Name, Section: "users", Data: struct {
		*userRow
		Connections int
	}{u, v.connectionsOf(u.Name)}})
}

func knownTags() []pair {
	return []pair{
		{"management", "May use the console and the API, in its own virtual hosts."},
		{"policymaker", "The same, and may set policies."},
		{"monitoring", "The same as management, and sees every connection and the node."},
		{auth.Administrator, "May do all that, and manage users and virtual hosts."},
	}
}

// userState returns "" for nil. It leaves out the password, which a form replaces only if one is typed.
func userState(u *auth.User) string {
	if u == nil {
		return ""
	}
	return "tags " + cmp.Or(someOf(u.Tags()), "none")
}

func (v *visit) userForm() error {
	f := form{Title: "New user", Submit: "Create user", Back: link("users"), Intro: "A user can connect once it has a permission in a virtual host."}
	password := input{Name: "password", Label: "Password", Type: "password", Help: "With none, it can sign in only by certificate."}
	var tags []string
	if v.editing("user") {
		u, err := v.findUser()
		if err != nil {
			return err
		}
		tags, f.Title, f.Submit, f.Back, f.Intro = u.Tags, "Edit user", "Save", v.userPage(), ""
		f.Hidden = edits(userState(v.broker.Admin.FindUser(u.Name)))
		password.Help = "Leave it empty to keep the present one. A new one ends the user's other sign-ins to the console. Open connections stay until you close them."
	}
	roles := group{Title: "Tags"}
	for _, tag := range knownTags() {
		roles.Inputs = append(roles.Inputs, checkbox("tag-"+tag.Name, tag.Name, tag.Value, slices.Contains(tags, tag.Name)))
		tags = slices.DeleteFunc(tags, func(other string) bool { return other == tag.Name })
	}
	roles.Inputs = append(roles.Inputs, input{Name: "tags", Label: "Other tags", Value: strings.Join(tags, ", "),
		Help: "With commas between. An impersonator may publish under any user-id."})
	f.Groups = append(fields(input{Name: "user", Label: "Name", Value: v.get("user"), Required: true, Fixed: v.editing("user")}, password), roles)
	return v.showForm("users", f)
}

func (v *visit) putUser() error {
	name, tags := v.get("user"), schema.SplitTags(v.get("tags"))
	for _, tag := range knownTags() {
		if v.checked("tag-" + tag.Name) {
			tags = append(tags, tag.Name)
		}
	}
	body, existing := schema.UserBody{Tags: schema.JoinedTags(tags), Password: v.get("password")}, v.broker.Admin.FindUser(name)
	warnings, err := v.checkEdit("user "+quote(name), userState(existing))
	if name == v.session.user.Name && !slices.Contains(tags, auth.Administrator) {
		warnings = append(warnings, "This is you. Without the tag administrator, you cannot change users, and so cannot undo this.")
	}
	if err := cmp.Or(err, refuseExisting(existing != nil && !v.editing("user"), "user", name), v.confirm(warnings)); err != nil {
		return err
	}
	if existing != nil && v.get("password") == "" {
		algorithm, hash := existing.Hash().Export()
		body.Algorithm, body.Hash = algorithm, &hash
	}
	if err := v.call(apiPutUser, body, name); err != nil {
		return err
	}
	if name == v.session.user.Name {
		v.staySignedIn()
	}
	if body.Password != "" && v.connectionsOf(name) > 0 {
		return v.done(nil, link(disconnectPath, "user", name), "Saved user %s. The connections that were opened with the old password stay open.", quote(name))
	}
	return v.done(nil, v.userPage(), "Saved user %s.", quote(name))
}

func (v *visit) askDeleteUser() error {
	u, err := v.findUser()
	if err != nil {
		return err
	}
	f := form{Title: "Delete user", Subject: u.Name, Dangerous: true, Back: v.userPage(), Submit: "Delete user",
		Intro: "Its connections are closed, and its permissions go with it.",
		Facts: []pair{{"Connections", count(v.connectionsOf(u.Name))}, {"Virtual hosts", count(len(u.Permissions))}}}
	if u.Name == v.session.user.Name {
		f.Intro += " This is you: you will be signed out, and cannot sign in again."
	}
	return v.showForm("users", f)
}

func (v *visit) deleteUser() error {
	return v.done(v.call(apiDeleteUser, nil, v.get("user")), link("users"), "Deleted user %s.", quote(v.get("user")))
}
