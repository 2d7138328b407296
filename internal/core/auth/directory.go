package auth

import (
	"crypto/rand"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/base/fair"
)

// A Directory is all the local users, and the issuer whose tokens stand for others.
type Directory struct {
	macKey []byte
	// hashing bounds the slow hashes that run at once, so that a flood of
	// wrong passwords leaves cores for the messages.
	hashing *fair.Places
	lines   lines
	tokens  Tokens // nil if only local users may sign in

	mu    sync.RWMutex
	users map[string]*User
}

// NewDirectory returns a directory with no users.
func NewDirectory() *Directory {
	return &Directory{
		macKey:  []byte(rand.Text()),
		hashing: fair.NewPlaces(max(1, runtime.GOMAXPROCS(0)/2)),
		lines:   lines{open: map[target]*line{}},
		users:   map[string]*User{},
	}
}

// Find returns a user, or nil.
func (d *Directory) Find(name string) *User {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.users[name]
}

// Any reports whether some user passes a test.
func (d *Directory) Any(test func(*User) bool) bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, u := range d.users {
		if test(u) {
			return true
		}
	}
	return false
}

// Put adds a user, or changes one's password and tags.
func (d *Directory) Put(name string, hash Hash, tags []string) *User {
	d.mu.Lock()
	defer d.mu.Unlock()
	u := d.users[name]
	if u == nil {
		u = &User{Name: name}
		u.account.Store(&account{vhosts: map[string]*Permission{}, topics: map[topic]*Permission{}})
		d.users[name] = u
	}
	u.change(func(a *account) { a.hash, a.tags, a.verifiedMAC = hash, tags, new(atomic.Pointer[[]byte]) })
	return u
}

// Remove removes a user, and leaves it with no rights.
func (d *Directory) Remove(u *User) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.users, u.Name)
	u.account.Store(&account{verifiedMAC: new(atomic.Pointer[[]byte])})
}

// ForgetVHost removes every permission in a virtual host.
func (d *Directory) ForgetVHost(vhost string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, u := range d.users {
		u.forget(vhost)
	}
}
