package session

import (
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/base/quota"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// A Registry is a broker's connections, and the quotas on them.
type Registry struct {
	env    *topology.Env
	hosts  *topology.Hosts
	users  *auth.Directory
	idSeed maphash.Seed

	unacked, transactions quota.Pool
	starved               starved
	copiers               chan struct{} // a semaphore; see [Connection.copyInTurn]
	posters               chan struct{} // a place for each connection that has publishes in a batch
	throttled             atomic.Int64  // connections that wait for the disk to catch up
	arrivals              arrivalCounts
	transit               *transit

	mu          sync.Mutex
	connections map[*Connection]struct{}
	userQuotas  map[string]spec.Quotas
	// What the quotas are compared with. An entry goes when its count is 0.
	userConnections, userChannels counts[*auth.User]
	vhostConnections              counts[*topology.VHost]
}

type counts[K comparable] map[K]int

func (c counts[K]) add(key K, n int) {
	c[key] += n
	if c[key] == 0 {
		delete(c, key)
	}
}

// NewRegistry returns a registry with no connections.
func NewRegistry(env *topology.Env, hosts *topology.Hosts, users *auth.Directory) *Registry {
	return &Registry{
		env: env, hosts: hosts, users: users, idSeed: maphash.MakeSeed(), copiers: make(chan struct{}, maxCopiers), posters: make(chan struct{}, maxPosters),
		unacked: quota.Pool{Limit: env.Limits.AllUnacked()}, transactions: quota.Pool{Limit: env.Limits.AllTransactions()}, transit: newTransit(&env.Limits),
		connections: map[*Connection]struct{}{}, userQuotas: map[string]spec.Quotas{},
		userConnections: counts[*auth.User]{}, userChannels: counts[*auth.User]{}, vhostConnections: counts[*topology.VHost]{},
	}
}

// Connect admits a connection. [Connection.Close] must follow.
func (r *Registry) Connect(s ConnectionSpec) (*Connection, error) {
	c, name := r.newConnection(s), s.User.Name
	r.mu.Lock()
	defer r.mu.Unlock()
	switch quotas := r.userQuotas[name]; {
	case len(r.connections) >= r.env.Limits.Connections:
		return nil, fault.New(fault.NotAllowed, "connection refused: the broker's connection limit (%d) is reached", r.env.Limits.Connections)
	case !r.users.Admits(s.User):
		return nil, userDeleted(name)
	case quotas.Reached(spec.MaxConnections, r.userConnections[s.User]):
		return nil, fault.New(fault.NotAllowed, "connection refused for user %s: user connection limit (%d) is reached", fault.Quote(name), quotas[spec.MaxConnections])
	}
	r.connections[c] = struct{}{}
	r.userConnections.add(s.User, 1)
	c.watchToken()
	r.env.CountChurn(meter.ConnectionOpened)
	return c, nil
}

// enter ties a connection to a virtual host.
func (r *Registry) enter(c *Connection, v *topology.VHost) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if quotas := v.Quotas(); quotas.Reached(spec.MaxConnections, r.vhostConnections[v]) {
		return fault.New(fault.NotAllowed, "access to vhost %s refused: connection limit (%d) is reached", fault.Quote(v.Name()), quotas[spec.MaxConnections])
	}
	c.home = v
	r.vhostConnections.add(v, 1)
	return v.CheckExists() // only now, so that an erasure finds the connection or this finds the erasure
}

func (r *Registry) remove(c *Connection) {
	r.starved.remove(c)
	c.unwatchToken()
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, open := r.connections[c]; !open {
		return
	}
	delete(r.connections, c)
	r.userConnections.add(c.user, -1)
	if c.home != nil {
		r.vhostConnections.add(c.home, -1)
	}
	r.env.CountChurn(meter.ConnectionClosed)
}

func (r *Registry) addChannel(u *auth.User) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if quotas := r.userQuotas[u.Name]; quotas.Reached(spec.MaxChannels, r.userChannels[u]) {
		return fault.New(fault.NotAllowed, "number of channels opened for user %s has reached the maximum allowed user limit of (%d)",
			fault.Quote(u.Name), quotas[spec.MaxChannels])
	}
	r.userChannels.add(u, 1)
	r.env.CountChurn(meter.ChannelOpened)
	return nil
}

func (r *Registry) removeChannel(u *auth.User) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.userChannels.add(u, -1)
	r.env.CountChurn(meter.ChannelClosed)
}

// UserQuotas returns the quotas of each user that has any.
func (r *Registry) UserQuotas() map[string]spec.Quotas {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.userQuotas)
}

// SetUserQuotas replaces a user's quotas. They hold for new connections and channels.
func (r *Registry) SetUserQuotas(user string, quotas spec.Quotas) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.userQuotas[user] = quotas
}

// Connections returns the clients' connections, oldest first.
func (r *Registry) Connections() []*Connection {
	connections := r.matching(func(*Connection) bool { return true })
	slices.SortFunc(connections, func(a, b *Connection) int { return a.since.Compare(b.since) })
	return connections
}

func (r *Registry) matching(match func(*Connection) bool) (found []*Connection) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for c := range r.connections {
		if match(c) {
			found = append(found, c)
		}
	}
	return found
}

// UserDeleted closes a user's connections, and forgets its quotas.
func (r *Registry) UserDeleted(u *auth.User) {
	for _, c := range r.matching(func(c *Connection) bool { return c.user == u }) {
		c.peer.Interrupt(userDeleted(u.Name))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.userQuotas, u.Name)
}

func userDeleted(name string) error {
	return fault.New(fault.ConnectionForced, "user %s is deleted", fault.Quote(name))
}

// VHostErased closes the connections that are tied to a virtual host.
func (r *Registry) VHostErased(v *topology.VHost) {
	for _, c := range r.matching(func(c *Connection) bool { return c.home == v }) {
		c.Disconnect("vhost " + fault.Quote(v.Name()) + " is deleted")
	}
}

// RightsChanged ends the user's consumers that have lost their right. It does not
// wait for that: a connection's turn may be held for as long as the disk takes.
func (r *Registry) RightsChanged(u *auth.User) {
	for _, c := range r.matching(func(c *Connection) bool { return c.user == u }) {
		go c.doUnasked(c.closeForbiddenChannels)
	}
}
