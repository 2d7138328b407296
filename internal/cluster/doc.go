// Package cluster makes several nodes one broker. docs/internals/cluster.md explains the design.
//
// One raft group replicates the journal. The leader runs the broker, and each of its batches
// and each change of its catalog is an entry of the log. Followers apply the committed entries
// to a store of their own, and open streams to the leader for their clients.
//
// Three things nest, and each has a context:
//
//	Node  the process's part in the cluster: its listener, and what it knows of its peers (node.go)
//	run   one opening of its raft log (run.go). Before the first, the node founds or joins the
//	      cluster (enter.go), and between two it may switch to a snapshot (staging.go).
//	term  one broker, for as long as this node leads (term.go)
//
// # Invariants
//
//  1. The manifest and the catalog hold only what is committed.
//  2. A queue's sequence numbers only rise, across restarts and terms.
//  3. A broker lives for one term, and its batches are proposed only in that term.
//  4. A positive answer follows a commit of this term, or is given while the lease holds.
//  5. A committed entry that cannot be applied stops the node.
//  6. A node that has lost any of its log takes a new id, and does not vote until it has caught up.
//
// The package calls consensus, roster, peer, broker, history and storage. Its locks are each held
// alone, but for the links', which is taken under the group's.
package cluster
