package format

// MaxSeq bounds the sequence numbers that are accepted from a file, so that
// counting on from one cannot wrap around.
const MaxSeq = 1 << 62

// A LaneID names a lane, which is one of a queue's ordered lists of messages.
type LaneID uint64

// Durable is the bit of a lane whose messages survive a restart. Only such
// lanes appear in the journal and the manifest.
const Durable LaneID = 1

// StreamLane holds the messages of a stream. It numbers them by itself, from 1 and with no gaps but those that damage leaves.
const StreamLane = 1<<12 | Durable

// State is the bit of a lane whose messages are not for delivery, but are what a queue must remember.
const State LaneID = 1 << 49

// A Place names a message by ids alone, so it stays true wherever the bytes are.
type Place struct {
	Queue uint64 // the queue's id in the catalog
	Lane  LaneID
	Seq   uint64 // counts the queue's messages, across its lanes but [StreamLane]
}

// ReadPlace takes a place from the payload.
func (r *Record) ReadPlace() Place {
	var at Place
	at.Queue = r.ReadNumber()
	at.Lane = LaneID(r.ReadNumber())
	at.Seq = r.ReadNumber()
	return at
}
