package store

import "github.com/leveret-mq/leveret/internal/base/message"

// Beside its messages, a queue may have to remember small things that change with each of them: a consumer's
// offset, a publisher's last id, the ids that have come lately. Each such state is a message in a lane that has
// the [State] bit. So it is journaled, replicated, flushed, compacted and backed up like any other.

// A NewState is one that is about to be appended.
type NewState struct {
	Lane    LaneID // with the State bit
	Message message.Message
}

// StateMessage returns a message that is nothing but a body and a time.
func StateMessage(body []byte, arrival int64) message.Message {
	m := message.New(&message.Envelope{Properties: message.NoProperties}, len(body)).AppendBody(body, 0)
	m.Stamp(arrival)
	return m
}

// AppendState adds a state, and returns its number. It is committed within a few milliseconds.
func (l *QueueLog) AppendState(s NewState) (seq uint64, err error) {
	e := Entry{Message: s.Message}
	r := l.nextRun(s.Lane, []*Entry{&e})
	l.append(r)
	return r.first, e.Refusal
}

// AppendWithState is Append that adds one or more states too, and returns the number of the first. A crash leaves
// both the messages and the states, or neither. Their lanes are all durable, or all not.
func (l *QueueLog) AppendWithState(id LaneID, entries []*Entry, states ...NewState) (seq uint64, err error) {
	runs := make([]run, 0, 3)
	for _, s := range states { // first; see [format.WholePart]
		runs = append(runs, l.nextRun(s.Lane, []*Entry{{Message: s.Message}}))
	}
	l.append(append(runs, l.nextRun(id, entries))...)
	return runs[0].first, runs[0].entries[0].Refusal
}

// HasState reports whether any lane holds some.
func (l *QueueLog) HasState() bool { return l.states > 0 }

// EachState visits the states in a lane, oldest first. A message is valid only during its call.
func (l *QueueLog) EachState(id LaneID, visit func(Item)) error {
	ln := l.Lane(id)
	if ln == nil {
		return nil
	}
	var scan Scan
	var buffer ScanBuffer
	for from := uint64(0); scan.Begin(ln, from, l.nextSeq); from = scan.Last + 1 {
		err := scan.Run(&buffer, func(item Item, _ bool) bool {
			visit(item)
			return true
		})
		ln.pages[ln.pageIndex(from)].noteRead(err)
		if err != nil {
			return err
		}
	}
	return nil
}

// RemoveState removes one that has been replaced, or is no longer needed.
func (l *QueueLog) RemoveState(id LaneID, seq uint64) error {
	return l.lane(id).remove(seqRange{seq, seq})
}

// remove settles the messages in a range, wherever they stand.
func (ln *Lane) remove(r seqRange) error {
	err := ln.replaySettled(r)
	if err == nil {
		ln.log.recordSettled(ln, r.first, r.last)
	}
	return err
}
