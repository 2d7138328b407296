// Package queue is one queue: the order of its messages, its consumers' turns,
// settlement, expiry, delays and length limits. It calls store, stream, history, spec and message.
//
// A queue has one lock, its log's, and no goroutine: its timer runs on the
// [Scheduler] that all queues share. Under that lock it calls only its consumers'
// [Sink], the scheduler and the history. All else that follows from an operation is gathered in an
// [Effects], for the caller to run once it holds no lock. So two queues are never locked at once.
//
// A stream is a queue too, but leaves its messages to package stream (stream.go).
//
// A message is in one of these places:
//
//	a ready lane      it waits for a push or a pull (lanes.go)
//	a bucket          it waits for its delay or its retry (delay.go)
//	taken             a consumer has it, or it is on its way to other queues (outbox.go)
//	postponed         it is taken, and its copy waits for memory or disk (postpone.go)
//	deadLetterLane    it is dead, and waits for a target that will take it (outbox.go)
package queue
