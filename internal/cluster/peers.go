package cluster

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/cluster/roster"
	"github.com/leveret-mq/leveret/internal/core/members"
)

const (
	reportEvery = 100 * time.Millisecond
	// offlineAfter is the silence after which a member is shown as offline.
	offlineAfter = time.Second
)

// A report is what each member tells each other, apart from raft.
type report struct {
	ID       uint64    `json:"id"`
	Applied  uint64    `json:"applied"`
	Unready  string    `json:"unready,omitempty"`
	Fit      bool      `json:"fit"` // to lead
	Version  string    `json:"version"`
	MaxLevel int       `json:"max_level"`
	Started  time.Time `json:"started"`
	DiskFree int64     `json:"disk_free"`

	Process members.Process `json:"process,omitzero"`

	// These are a leader's.
	Serving    bool   `json:"serving,omitempty"`
	Name       string `json:"name,omitempty"` // the cluster's
	Commit     uint64 `json:"commit,omitempty"`
	Replicated uint64 `json:"replicated,omitempty"` // every member's log reaches this far

	// Roster is sent while there is no leader to learn it from.
	Roster *roster.Roster `json:"roster,omitempty"`
}

// A contact is what this node has heard of another.
type contact struct {
	report
	heard   time.Time
	problem string // why the last dial failed, or ""
}

func (c contact) online() bool { return !c.heard.IsZero() && time.Since(c.heard) < offlineAfter }

// peers are the contacts by name, and the streams that those nodes have open.
type peers struct {
	logger    *slog.Logger
	presences presences

	mu       sync.Mutex
	contacts map[string]contact
	logged   map[string]string // the last mistake of each
	streams  map[streamKey]context.CancelFunc
}

type streamKey struct {
	name    string
	purpose purpose
}

func (p *peers) init(logger *slog.Logger) {
	p.logger, p.contacts, p.logged, p.streams = logger, map[string]contact{}, map[string]string{}, map[streamKey]context.CancelFunc{}
	p.presences.byName = map[string]*presence{}
}

func (p *peers) contact(name string) contact {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.contacts[name]
}

func (p *peers) noteReport(name string, r report) {
	p.presences.noteReport(name)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.contacts[name] = contact{report: r, heard: time.Now(), problem: p.contacts[name].problem}
}

// noteHangUp shows a node as offline without waiting for its silence.
func (p *peers) noteHangUp(name string) {
	p.presences.noteHangUp(name)
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.contacts[name]; c.online() {
		c.heard = time.Now().Add(-offlineAfter)
		p.contacts[name] = c
	}
}

// noteDial logs a mistake once, however often it is met.
func (p *peers) noteDial(to Peer, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.contacts[to.Name]
	c.problem = ""
	if err != nil {
		c.problem = err.Error()
	}
	p.contacts[to.Name] = c
	if isMistake(err) && p.logged[to.Name] != c.problem {
		p.logged[to.Name] = c.problem
		p.logger.Error("cannot work with a peer", "peer", to.Name, "address", to.Address, "reason", c.problem)
	}
}

func (p *peers) warnOnce(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.logged[""] != text {
		p.logged[""] = text
		p.logger.Warn(text)
	}
}

// replaceStream ends the node's earlier stream of that purpose, which it has given up without our noticing.
func (p *peers) replaceStream(key streamKey, cancel context.CancelFunc) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if earlier := p.streams[key]; earlier != nil {
		earlier()
	}
	p.streams[key] = cancel
}
