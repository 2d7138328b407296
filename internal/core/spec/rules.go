package spec

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

// Unlimited is the value of a limit that is not set.
const Unlimited = -1

// MaxDeliveryLimit is the highest limit that the store's counts can exceed.
const MaxDeliveryLimit = math.MaxUint16 - 1

// Overflow is what a full queue does with one more message.
type Overflow uint8

// The values of x-overflow.
const (
	DropHead Overflow = iota
	RejectPublish
	RejectPublishDLX
)

// Rules are how a queue behaves. Times are in milliseconds.
type Rules struct {
	// Fixed when the queue is made.
	Durable      bool // persistent messages go through the journal
	Quorum       bool // so do all others; and priorities, returns and consumers follow RabbitMQ's quorum queues
	Stream       bool // so do all others too; and consumers only read, and MaxBytes and MaxAge alone remove messages
	DelaysOnly   bool // it holds an exchange's delayed messages, and hands each to the host when it is due
	MaxPriority  uint8
	SingleActive bool

	TTL           int64
	EarlierTTLs   TTLHistory
	MaxLength     int64
	MaxBytes      int64
	MaxAge        int64 // of a stream's messages; 0 for no limit
	DedupWindow   int64 // how long a message id is remembered; 0 for not at all
	Overflow      Overflow
	DeliveryLimit int64 // how often a message may be returned
	RetryDelay    int64 // how long a returned message waits the first time; 0 for no wait
	MaxRetryDelay int64
	DeadLetters   bool // the host wants the messages that die
	AtLeastOnce   bool // and each stays here until the host has placed it
	Watched       bool // the host wants to hear when the queue may be unused or drained
}

// Limited reports whether there is a length limit. A stream has retention in its place.
func (r *Rules) Limited() bool {
	return !r.Stream && (r.MaxLength != Unlimited || r.MaxBytes != Unlimited)
}

// KeepsTransient reports whether messages survive a restart whatever their delivery mode.
// A delayed message does because it may be on its way to a quorum queue.
func (r *Rules) KeepsTransient() bool { return r.Quorum || r.Stream || r.DelaysOnly }

// CountsReturns reports whether it matters how often a message has come back.
func (r *Rules) CountsReturns() bool {
	return r.Quorum || r.RetryDelay > 0 || r.DeliveryLimit != Unlimited
}

// RequeuesAtBack is RabbitMQ's rule for a quorum queue with no delivery limit,
// where a message that always fails would otherwise block the rest for ever.
func (r *Rules) RequeuesAtBack() bool { return r.Quorum && r.DeliveryLimit == Unlimited }

// RequeueReads reports whether a requeue may read messages from disk and write them anew.
func (r *Rules) RequeueReads() bool {
	return r.RetryDelay > 0 || r.RequeuesAtBack() || r.DeadLetters && r.DeliveryLimit != Unlimited
}

// TTLFor returns the queue's TTL for a message: the longest that it has had since the message arrived.
func (r *Rules) TTLFor(arrival int64) int64 {
	for _, earlier := range r.EarlierTTLs {
		if arrival <= earlier.Until && ShorterTTL(r.TTL, earlier.TTL) {
			return earlier.TTL
		}
	}
	return r.TTL
}

// ShorterTTL compares two times to live, either of which may be Unlimited.
func ShorterTTL(a, b int64) bool { return a != Unlimited && (b == Unlimited || a < b) }

// An EarlierTTL is the TTL that a queue had until a policy shortened it.
type EarlierTTL struct {
	Until int64
	TTL   int64
}

// A TTLHistory is what spares waiting messages from a new TTL. It is oldest
// first, which is also longest first. It is replaced, never changed.
type TTLHistory []EarlierTTL

const maxTTLHistory = 16

// With returns the history with one more change.
func (h TTLHistory) With(latest EarlierTTL) TTLHistory {
	h = slices.DeleteFunc(slices.Clone(h), func(e EarlierTTL) bool { return !ShorterTTL(latest.TTL, e.TTL) })
	if len(h) == maxTTLHistory { // the second oldest messages live as long as the oldest
		h[1].TTL = h[0].TTL
		h = h[1:]
	}
	return append(h, latest)
}

// Encode returns the history as the catalog holds it: a pair of varints for each change.
func (h TTLHistory) Encode() (b []byte) {
	for _, e := range h {
		b = binary.AppendVarint(binary.AppendVarint(b, e.Until), e.TTL)
	}
	return b
}

// DecodeTTLHistory undoes Encode.
func DecodeTTLHistory(b []byte) (h TTLHistory, err error) {
	for r := bytes.NewReader(b); r.Len() > 0; {
		until, untilErr := binary.ReadVarint(r)
		ttl, ttlErr := binary.ReadVarint(r)
		if err := cmp.Or(untilErr, ttlErr); err != nil {
			return nil, err
		}
		h = append(h, EarlierTTL{until, ttl})
	}
	return h, nil
}
