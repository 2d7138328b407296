// Package stream is a queue that consumers read and never empty: its offsets, readers, retention,
// stored offsets and deduplicating producers. It calls store, spec and message.
//
// Package queue has a [Stream] in place of its own delivery, and keeps the rest: the list of consumers,
// the counts, the timer and deletion. They share one lock, their log's, which the caller of every exported method holds.
//
//	stream.go    appending, and how far readers may see
//	reader.go    where a reader is, and pump.go how it gets its messages
//	express.go   how a few that are far behind get them faster
//	group.go     which of the readers with one name is active
//	table.go     stored offsets and publishing ids
//	producer.go  deduplication
//	retain.go    retention
//
// An offset is the store's sequence number less 1. Only committed messages are read, so a
// crash or a failover takes back no offset that anyone has seen.
//
// A reader has a goroutine only while it has both messages and credit. That reads the disk and calls its [Sink] under no lock.
package stream
