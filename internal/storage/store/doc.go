// Package store keeps the messages of all queues, in memory and on disk.
//
// Each queue has a [QueueLog], which is a set of lanes. A [Lane] is an ordered
// list of messages, divided into pages. A page is the unit that goes between
// memory and disk; page.go lists its states.
//
// # The life of a durable message
//
//  1. It is appended to a page in memory, and to the journal that all queues
//     share (journal.go). Once the journal is synced that far, the message is
//     committed and can be confirmed (writer.go, commit.go).
//  2. The journal's few files are reused, and each use is a generation. Before a
//     generation retires, the pages that still have messages from it are flushed:
//     written to a segment, each as an extent (flush.go). The manifest then lists
//     the extents. A message that was settled by then is never written again.
//  3. A flushed page is evicted, and is only a few counters until someone reads it.
//  4. A segment is removed when none of its messages is left, and compacted when
//     few are (compact.go).
//
// A transient message skips the journal and the manifest. Its page is flushed
// only when memory runs short, which is called spilling (memory.go).
//
// A stream is one lane that is read and never taken from (stream.go), and whose older
// pages become volumes (volume.go). Other lanes hold what a queue must remember (state.go).
//
// A start rebuilds the pages from the manifest (recover.go), and then replays
// the generations that are not retired (replay.go).
//
// In a cluster the store is a [Replica], and a raft log takes the place of the
// journal's files (replication.go). Followers apply its entries (apply.go).
//
// # Goroutines
//
// The writer owns the journal's files, and tells waiters of each commit. The
// keeper owns the segments and the manifest, and does steps 2 to 4 in rounds
// (round.go). The notifier tells waiters when the writer is stalled or has failed.
//
// # A caller must
//
//   - hold a log's lock for every method of the log and its lanes;
//   - call [Store.StartCommit] after a batch of appends;
//   - stop appending while [Store.Congested] says so;
//   - append a message to its next log before it settles it in the last: the
//     journal keeps order, so a crash then leaves it in one or both.
//
// The package calls format, message and vfs.
//
// Lock order: journal.cut, then one [QueueLog], then a turn to read, then the journal or the keeper's lists, then the
// store's congestion lock. The reserve's lock is never held with another.
package store
