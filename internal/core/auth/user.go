// Package auth is users, their passwords or tokens and their permissions, in memory.
// It calls fair, fault, pattern and the [Tokens] that it is given. Its locks are taken after any other.
package auth

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"
)

// The tags that the broker acts on.
const (
	Administrator = "administrator" // may manage virtual hosts and users
	Impersonator  = "impersonator"  // may publish under any user-id
	Monitoring    = "monitoring"    // may see what every user does
)

// A User stays the same value while its password, tags and permissions change,
// so a change holds at once for its open connections. Each sign-in with a token has a User of its own.
type User struct {
	Name string

	holder  *holder // nil for a local user
	account atomic.Pointer[account]
}

// An account is never changed, only replaced, so that reading it takes no lock.
type account struct {
	hash   Hash
	tags   []string
	vhosts map[string]*Permission
	topics map[topic]*Permission
	// verifiedMAC is the HMAC of the password that last passed the slow hash. It holds
	// nil until one has. [Directory.Put] replaces it, and other changes share it.
	verifiedMAC *atomic.Pointer[[]byte]

	// A token's user has only these, and tags.
	scopes  *scopes
	expires time.Time
}

type topic struct{ vhost, exchange string }

// Is reports whether the user has a tag.
func (u *User) Is(tag string) bool { return slices.Contains(u.account.Load().tags, tag) }

// Tags returns the user's tags.
func (u *User) Tags() []string { return slices.Clone(u.account.Load().tags) }

// Hash returns the user's stored password.
func (u *User) Hash() Hash { return u.account.Load().hash }

// In returns the user's permission in a virtual host, or nil.
func (u *User) In(vhost string) *Permission {
	a := u.account.Load()
	if a.scopes != nil {
		return a.scopes.in(vhost)
	}
	return a.vhosts[vhost]
}

// AllowsTopic reports whether the user may write or read a routing key of a
// topic exchange. With no topic permission for the exchange, a local user may.
func (u *User) AllowsTopic(right Right, vhost, exchange string, key []byte) bool {
	return u.AllowsClientTopic(nil, right, vhost, exchange, key)
}

// AllowsClientTopic is AllowsTopic for a connection that may have an MQTT client id.
func (u *User) AllowsClientTopic(client *ClientID, right Right, vhost, exchange string, key []byte) bool {
	if !u.Local() {
		return u.In(vhost).allowsTopic(right, exchange, string(key))
	}
	p := u.account.Load().topics[topic{vhost, exchange}]
	return p == nil || p.forClient(client).Allows(right, string(key))
}

// change replaces the account with an edited copy. The caller lets no other change to the same user run beside it.
func (u *User) change(edit func(*account)) {
	a := *u.account.Load()
	a.vhosts, a.topics = maps.Clone(a.vhosts), maps.Clone(a.topics)
	edit(&a)
	u.account.Store(&a)
}

// Grant sets the user's permission in a virtual host; nil removes it.
func (u *User) Grant(vhost string, p *Permission) {
	u.change(func(a *account) {
		if p == nil {
			delete(a.vhosts, vhost)
		} else {
			a.vhosts[vhost] = p
		}
	})
}

// GrantTopic sets the user's topic permission for an exchange; nil removes it.
func (u *User) GrantTopic(vhost, exchange string, p *Permission) {
	u.change(func(a *account) { a.topics[topic{vhost, exchange}] = p })
}

func (u *User) forget(vhost string) {
	u.change(func(a *account) {
		delete(a.vhosts, vhost)
		maps.DeleteFunc(a.topics, func(t topic, _ *Permission) bool { return t.vhost == vhost })
	})
}

// Guest is the default user. Its password is public, so it may sign in only from the broker's own machine.
const Guest = "guest"
