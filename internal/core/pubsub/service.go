package pubsub

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/quota"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// A Service is a broker's MQTT state. It runs even while no port serves MQTT, so that sessions expire.
type Service struct {
	env                       *topology.Env
	sessionPool, retainedPool quota.Pool

	mu      sync.Mutex
	hosts   map[*topology.VHost]*host
	due     []*state // whose timers have fired
	tending bool     // a goroutine is working through those
}

// A host is the MQTT state of one virtual host.
type host struct {
	*Service
	vhost    *topology.VHost
	account  account // for its sessions
	retained retained
	// unreadable is why its tables could not be read at the start. It then serves no client, which would get wrong answers.
	unreadable error

	sharing sync.Mutex
	groups  map[string]int // how many sessions each group's queue has

	mu        sync.Mutex
	sessions  map[string]*state // by client id
	restoring bool              // only the start may touch those
}

// New returns a service with no state. [Service.Start] follows.
func New(env *topology.Env) *Service {
	s := &Service{
		env: env, hosts: map[*topology.VHost]*host{},
		sessionPool: quota.Pool{Limit: env.Limits.MQTTMemory}, retainedPool: quota.Pool{Limit: env.Limits.MQTTMemory},
	}
	env.OnQueueDeleted = s.queueDeleted
	return s
}

// queueDeleted ends a session that has lost its last queue, so that it leaves its groups and gives its memory back.
func (s *Service) queueDeleted(v *topology.VHost, name string) {
	rest, ours := strings.CutPrefix(name, queuePrefix)
	if !ours || len(rest) < queueSuffixSize {
		return
	}
	if h := s.knownHost(v); h != nil && v.CheckExists() == nil {
		h.lookAgain(rest[:len(rest)-queueSuffixSize])
	}
}

func (s *Service) hostOf(v *topology.VHost) (*host, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := v.CheckExists(); err != nil { // under the lock, so that Forget finds what is added here
		return nil, err
	}
	h := s.hosts[v]
	if h == nil {
		h = &host{Service: s, vhost: v, groups: map[string]int{}, sessions: map[string]*state{}}
		h.account.pool, h.retained.account.pool = &s.sessionPool, &s.retainedPool
		s.hosts[v] = h
	}
	return h, h.unreadable
}

// Forget is told of a virtual host that has been erased.
func (s *Service) Forget(v *topology.VHost) {
	s.mu.Lock()
	h := s.hosts[v]
	delete(s.hosts, v)
	s.mu.Unlock()
	if h != nil {
		h.close()
	}
}

// Close stops the timers.
func (s *Service) Close() {
	for _, h := range s.allHosts() {
		h.close()
	}
}

func (s *Service) allHosts() []*host {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.hosts))
}

func (h *host) close() {
	h.account.close()
	h.retained.account.close()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.sessions {
		s.stopTimer()
	}
}

// tendSoon has a session looked at. One goroutine does that for all, since very many may be due at once.
func (s *Service) tendSoon(due *state) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.due = append(s.due, due)
	if !s.tending {
		s.tending = true
		go s.tendDue()
	}
}

func (s *Service) tendDue() {
	for {
		s.mu.Lock()
		due := s.due
		s.due, s.tending = nil, len(due) > 0
		s.mu.Unlock()
		if len(due) == 0 {
			return
		}
		for _, session := range due {
			s.env.Background(func(fx *queue.Effects) {
				s.env.KeepPace()
				session.tendUnlessHeld(fx)
			})
		}
	}
}

// An account is what one virtual host has taken from a pool, so that all of it can be given back at once.
type account struct {
	pool *quota.Pool

	mu     sync.Mutex
	used   int
	closed bool
}

// add counts so many more bytes, or fewer, whatever the pool has left.
func (a *account) add(bytes int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.closed {
		a.used += bytes
		a.pool.Overdraw(bytes)
	}
}

// admit comes before add. Callers that race may overdraw the pool by one request each.
func (a *account) admit(bytes int, what string) error {
	if bytes > 0 && int64(bytes) > a.pool.Left() {
		return fault.New(fault.NotAllowed, "the broker's %d bytes for MQTT %s are used up", a.pool.Limit, what)
	}
	return nil
}

func (a *account) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pool.Give(a.used)
	a.used, a.closed = 0, true
}
