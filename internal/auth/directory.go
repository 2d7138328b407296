package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"runtime"
	"sync"
	"sync/atomic"
)

// A Directory is all the users.
type Directory struct {
	proofKey []byte
	// hashing bounds the slow hashes that run at once, so that a flood of
	// wrong passwords leaves cores for the messages.
	hashing chan struct{}

	mu    sync.RWMutex
	users map[string]*User
}

// NewDirectory returns a directory with no users.
func NewDirectory() *Directory {
	return &Directory{
		proofKey: []byte(rand.Text()),
		hashing:  make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2)),
		users:    map[string]*User{},
	}
}

// Find returns a user, or nil.
func (d *Directory) Find(name string) *User {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.users[name]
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
	u.change(func(a *account) { a.hash, a.tags, a.proof = hash, tags, new(atomic.Pointer[[]byte]) })
	return u
}

// Remove removes a user, and leaves it with no rights.
func (d *Directory) Remove(u *User) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.users, u.Name)
	u.account.Store(&account{proof: new(atomic.Pointer[[]byte])})
}

// ForgetVHost removes every permission in a virtual host.
func (d *Directory) ForgetVHost(vhost string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, u := range d.users {
		u.forget(vhost)
	}
}

// SignIn returns the user that has this name and password, or nil. A password
// that passed before passes quickly. Every failure costs one slow hash, so its
// time does not tell whether the user exists.
func (d *Directory) SignIn(name, password string, cancel <-chan struct{}) *User {
	u, a := d.Find(name), &account{proof: new(atomic.Pointer[[]byte])}
	if u != nil {
		a = u.account.Load()
	}
	mac := hmac.New(sha256.New, d.proofKey)
	mac.Write([]byte(password))
	proof := mac.Sum(nil)
	proven := func() bool {
		known := a.proof.Load()
		return known != nil && hmac.Equal(*known, proof)
	}
	if proven() || !a.hash.slow() && a.hash.matches(password) {
		return u
	}
	select {
	case d.hashing <- struct{}{}:
		defer func() { <-d.hashing }()
	case <-cancel:
		return nil
	}
	if !a.hash.slow() {
		_, _ = HashPassword(password) // only to take as long
		return nil
	}
	// Many connections of one user may have been waiting for the first.
	if !proven() && !a.hash.matches(password) {
		return nil
	}
	a.proof.Store(&proof)
	return u
}
