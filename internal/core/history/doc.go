// Package history keeps the depths and the message counts of the last 7 days, for queues,
// exchanges, virtual hosts and the broker. docs/internals/history.md explains the design.
//
//	series.go    a queue or an exchange joins the next tick when it first changes
//	recorder.go  each tick writes one frame, of the series that changed
//	store.go     frames are appended to files, in tiers of falling resolution
//	rollup.go    a file that is complete is merged into one frame of the next tier
//	query.go     a query picks the frames that suit its step, and looks its series up in each
//	peer.go      the members of a cluster give each other the frames that they lack
//
// Nothing here is synced, and no failure reaches a caller who is moving messages: it costs only history.
// Times are in milliseconds.
//
// The package calls vfs and base. Lock order:
//
//	Recorder.sampling   held over a tick
//	a Source            a queue or an exchange, then its virtual host, then the broker
//	Recorder.mu
//	Store.writing       held over a write; never taken under a Source or Recorder.mu
//	Peer.mu
//	Store.mu
package history
