// Package members is a cluster as the broker's operators see it: who is in it, how each
// is doing, and the changes that they may ask for. Package cluster provides it.
// It calls nothing else in Leveret, and has no locks.
package members

import (
	"context"
	"time"
)

// A Cluster is the one that a broker leads. Its errors are of package fault.
type Cluster interface {
	Status() Status
	// Add lets a node of that name join. It becomes a voter once it has started and caught up.
	Add(ctx context.Context, name, address string) error
	// Remove takes a member out for good. It refuses the leader.
	Remove(ctx context.Context, name string) error
	// Transfer begins to hand the lead to a member, or with "" to the one that is best
	// placed, and returns its name. This broker stops shortly afterwards.
	Transfer(name string) (to string, err error)
}

// A Role is what a member does.
type Role string

// The roles.
const (
	Leader   Role = "leader"   // runs the broker
	Follower Role = "follower" // keeps a copy, and votes
	Learner  Role = "learner"  // is getting its copy, or has yet to start, and does not vote
)

// Status is what one node knows of its cluster. The leader knows the most.
type Status struct {
	ID     string // the cluster's; empty until this node has joined it
	Name   string // what the operator calls the cluster; empty until this node has read its data
	Node   string // the name of the node that says this
	Leader string // empty if none is known
	Term   uint64 // counts the elections
	Commit uint64 // the index of the last entry of the log that a majority has synced
	Level  int    // the feature level that the members have agreed on

	Members []Member // in order of name
}

// A Member is one node.
type Member struct {
	Name, Address string
	Role          Role
	// Rejoining says that it is a learner because it lost its data.
	Rejoining bool
	// Online says that it was heard from just now. The fields below are as of LastSeen.
	Online   bool
	LastSeen time.Time // zero if never
	// Unready is why it does not count as caught up, or "".
	Unready string
	// Lag is how many committed entries it has yet to apply.
	Lag      uint64
	Version  string
	MaxLevel int // the highest feature level that it could run at
	Started  time.Time
	DiskFree int64
	Process  Process // a few seconds old, and zero if it has not told
}

// Majority returns how many voters must sync a message before it is confirmed.
func (s Status) Majority() int { return s.count(Member.votes)/2 + 1 }

// ReadyWithout returns how many voters would be ready if that member stopped.
func (s Status) ReadyWithout(name string) int {
	return s.count(func(m Member) bool { return m.votes() && m.Online && m.Unready == "" && m.Name != name })
}

// votes counts a learner that is replacing a lost disk, since the majority is still that of all members.
func (m Member) votes() bool { return m.Role != Learner || m.Rejoining }

func (s Status) count(test func(Member) bool) (n int) {
	for _, m := range s.Members {
		if test(m) {
			n++
		}
	}
	return n
}
