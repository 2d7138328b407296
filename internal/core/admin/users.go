package admin

import (
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// FindUser returns a user, or nil.
func (a *Admin) FindUser(name string) *auth.User { return a.users.Find(name) }

// HasUser reports whether a user exists.
func (a *Admin) HasUser(name string) bool { return a.users.Find(name) != nil }

func noUser(name string) error { return fault.New(fault.NotFound, "no user %s", fault.Quote(name)) }

// user returns a user as it will be after the steps so far, or nil.
func (p *plan) user(name string) *UserDefinition {
	if u, planned := p.users[name]; planned {
		return u
	}
	if u := p.admin.users.Find(name); u != nil {
		return &UserDefinition{name, u.Hash(), u.Tags()}
	}
	return nil
}

// checkUser refuses a user who will not exist after the steps so far.
func (p *plan) checkUser(name string) error {
	if p.user(name) == nil {
		return noUser(name)
	}
	return nil
}

func (u *UserDefinition) row() catalog.User {
	return catalog.User{Name: u.Name, PasswordHash: string(u.Hash), Tags: strings.Join(u.Tags, ",")}
}

func splitTags(tags string) []string {
	return strings.FieldsFunc(tags, func(r rune) bool { return r == ',' })
}

func (p *plan) putUser(u UserDefinition) error {
	p.dropProvisionalGuest()
	if u.Name == "" || slices.ContainsFunc(u.Tags, func(tag string) bool { return strings.Contains(tag, ",") }) {
		return fault.New(fault.PreconditionFailed, "a user needs a name, and a tag holds no comma")
	}
	if err := spec.CheckName("user", u.Name); err != nil {
		return err
	}
	row := u.row()
	p.recordUser(&u)
	p.announceUser(&u)
	p.users[u.Name] = &u
	p.change.PutUser(row)
	p.afterCommit(func() { p.admin.users.Put(u.Name, u.Hash, splitTags(row.Tags)) })
	return nil
}

// DeleteUser deletes a user and closes its connections.
func (a *Admin) DeleteUser(name string) error {
	return a.run(func(p *plan) error {
		err := p.checkUser(name)
		if err == nil {
			p.removeUser(a.users.Find(name))
		}
		return err
	})
}

// DeleteUsers deletes all of the users or none. It ignores a name that no user has.
func (a *Admin) DeleteUsers(names []string) error {
	return a.run(func(p *plan) error {
		for _, name := range names {
			if p.checkUser(name) == nil {
				p.removeUser(a.users.Find(name))
			}
		}
		return nil
	})
}

func (p *plan) removeUser(u *auth.User) {
	p.record(events.Deleted, spec.KindUser, "", u.Name, "had "+describeTags(u.Tags())).Rule = events.ByRequest
	p.announceNamed("user.deleted", u.Name)
	p.users[u.Name] = nil
	p.disownBridges(u.Name)
	p.change.RemoveUser(u.Name)
	p.afterCommit(func() {
		p.admin.users.Remove(u)
		delete(p.admin.grants, u.Name)
		p.admin.sessions.UserDeleted(u)
	})
}
