package broker

import (
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/auth"
	"github.com/leveret-mq/leveret/internal/catalog"
	"github.com/leveret-mq/leveret/internal/fault"
)

// PutUser adds a user, or changes one's password and tags. A user with the
// empty password can sign in only by certificate.
func (b *Broker) PutUser(name, password string, tags ...string) (err error) {
	if name == "" || slices.ContainsFunc(tags, func(tag string) bool { return strings.Contains(tag, ",") }) {
		return fault.New(fault.PreconditionFailed, "a user needs a name, and a tag holds no comma")
	}
	if err := checkNewName("user", name); err != nil {
		return err
	}
	var hash auth.Hash
	if password != "" {
		if hash, err = auth.HashPassword(password); err != nil {
			return err
		}
	}
	b.changes.Lock()
	defer b.changes.Unlock()
	row := catalog.User{Name: name, PasswordHash: string(hash), Tags: strings.Join(tags, ",")}
	if err := b.record(func(tx *catalog.Tx) { tx.PutUser(row) }); err != nil {
		return err
	}
	b.users.Put(name, hash, slices.Clone(tags))
	return nil
}

// HasUser reports whether a user exists.
func (b *Broker) HasUser(name string) bool { return b.users.Find(name) != nil }

func noUser(name string) error { return fault.New(fault.NotFound, "no user %s", fault.Quote(name)) }

// DeleteUser deletes a user and closes its connections.
func (b *Broker) DeleteUser(name string) error {
	b.changes.Lock()
	defer b.changes.Unlock()
	u := b.users.Find(name)
	if u == nil {
		return noUser(name)
	}
	if err := b.record(func(tx *catalog.Tx) { tx.RemoveUser(name) }); err != nil {
		return err
	}
	b.users.Remove(u)
	b.disconnect(userDeleted(name), func(c *Connection) bool { return c.user == u })
	return nil
}

func userDeleted(name string) error {
	return fault.New(fault.ConnectionForced, "user %s is deleted", fault.Quote(name))
}

func permissionRow(user string, vhost int64, p auth.Patterns) catalog.Permission {
	return catalog.Permission{User: user, VHost: vhost, Configure: p[auth.Configure], Write: p[auth.Write], Read: p[auth.Read]}
}

// grant records a change to a user's rights in a virtual host, and then makes it.
func (b *Broker) grant(user, vhost string, record func(*catalog.Tx, *VHost), apply func(*auth.User)) error {
	b.changes.Lock()
	defer b.changes.Unlock()
	u, v := b.users.Find(user), b.findVHost(vhost)
	switch {
	case u == nil:
		return noUser(user)
	case v == nil:
		return noVHost(vhost)
	}
	err := b.record(func(tx *catalog.Tx) { record(tx, v) })
	if err == nil {
		apply(u)
	}
	return err
}

// review ends the user's consumers that have lost their right. It does not wait:
// a connection's turn may be held for as long as the disk takes.
func (b *Broker) review(u *auth.User) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for c := range b.connections {
		if c.user == u {
			go func() {
				if err := c.Do(c.closeForbidden); err != nil {
					c.peer.Interrupt(err)
				}
			}()
		}
	}
}

// SetPermission sets what a user may do in a virtual host. It holds at once for open connections.
func (b *Broker) SetPermission(user, vhost string, patterns auth.Patterns) error {
	p, err := patterns.Compile()
	if err != nil {
		return err
	}
	return b.grant(user, vhost,
		func(tx *catalog.Tx, v *VHost) { tx.PutPermission(permissionRow(user, v.id, patterns)) },
		func(u *auth.User) { u.Grant(vhost, p); b.review(u) })
}

// ClearPermission shuts a user out of a virtual host.
func (b *Broker) ClearPermission(user, vhost string) error {
	return b.grant(user, vhost,
		func(tx *catalog.Tx, v *VHost) { tx.RemovePermission(user, v.id) },
		func(u *auth.User) { u.Grant(vhost, nil); b.review(u) })
}

// SetTopicPermission limits the keys that a user may publish and bind with on a topic exchange.
func (b *Broker) SetTopicPermission(user, vhost, exchange, write, read string) error {
	p, err := auth.Patterns{auth.Write: write, auth.Read: read}.ForTopics(user, vhost).Compile()
	if err != nil {
		return err
	}
	return b.grant(user, vhost,
		func(tx *catalog.Tx, v *VHost) {
			tx.PutTopicPermission(catalog.TopicPermission{User: user, VHost: v.id, Exchange: exchange, Write: write, Read: read})
		},
		func(u *auth.User) { u.GrantTopic(vhost, exchange, p) })
}
