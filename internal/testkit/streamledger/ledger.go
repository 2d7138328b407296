// Package streamledger is the work on streams and deduplication that the simulations of power cuts and of
// clusters share: clients that publish, send again and read, and a ledger of what they were told.
//
// Each fact has a moment, which is a count of disk operations or a raft term. It binds any broker from that moment on.
package streamledger

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
)

// The queues.
const (
	// Produced is a stream with retention. Its one named producer numbers two messages at a time, so message n has offset n.
	Produced = "produced"
	// OnceStream and OnceQueue deduplicate, and get the same messages. The stream has a named consumer.
	OnceStream = "once-stream"
	OnceQueue  = "once-queue"
)

const (
	exchange     = "once"
	producerName = "producer"
	consumerName = "consumer"
	perID        = 2
)

// Has reports whether a queue is one of those.
func Has(queue string) bool { return queue == Produced || queue == OnceStream || queue == OnceQueue }

// A Ledger is safe for concurrent use.
type Ledger struct {
	retained int // the bytes that Produced must keep

	mu        sync.Mutex
	seen      map[place]sighting
	produced  history     // how many messages of Produced were confirmed
	sent      int         // how many ids have been sent
	confirmed map[int]int // by id, the first moment
	acked     history     // how many messages the named consumer is done with
	stored    history     // and that the broker has said are on disk
	faults    []error
}

type place struct {
	stream string
	offset int
}

type sighting struct {
	body   string
	moment int
}

// A history is the values of a count, by the moments at which it had them.
type history map[int]int

func (h history) note(moment, count int) { h[moment] = max(h[moment], count) }

func (h history) at(moment int) (most int) {
	for when, count := range h {
		if when <= moment {
			most = max(most, count)
		}
	}
	return most
}

// New returns a ledger in which [Produced] keeps so many bytes.
func New(retained int) *Ledger {
	return &Ledger{retained: retained, seen: map[place]sighting{}, produced: history{}, confirmed: map[int]int{}, acked: history{}, stored: history{}}
}

func (l *Ledger) lock() (unlock func()) {
	l.mu.Lock()
	return l.mu.Unlock
}

// Err returns the first few things that clients were told and that cannot be true.
func (l *Ledger) Err() error {
	defer l.lock()()
	return errors.Join(l.faults[:min(len(l.faults), 3)]...)
}

// Counts says how much work was done.
func (l *Ledger) Counts() (confirmed, seen int) {
	defer l.lock()()
	return l.produced.at(Always) + len(l.confirmed), len(l.seen)
}

// body has the moment at which it is sent, so that a message which takes the place of a lost one differs from it.
func body(n, moment int) []byte {
	return append(fmt.Appendf(nil, "%d %d ", n, moment), bytes.Repeat([]byte{byte('a' + n%26)}, n*n*7%900)...)
}

// numberOf returns -1 for a body that is not intact.
func numberOf(b []byte) int {
	var n, moment int
	if _, err := fmt.Sscan(string(b[:min(len(b), 24)]), &n, &moment); err != nil || !bytes.Equal(b, body(n, moment)) {
		return -1
	}
	return n
}

// The caller of each method below holds l.mu.

func (l *Ledger) fail(format string, args ...any) {
	l.faults = append(l.faults, fmt.Errorf(format, args...))
}

func (l *Ledger) see(at place, body []byte, moment int) {
	before, known := l.seen[at]
	if known && before.body != string(body) {
		l.fail("offset %d of %s was %.12q at %d, and is %.12q at %d", at.offset, at.stream, before.body, before.moment, body, moment)
	}
	if !known || moment < before.moment {
		l.seen[at] = sighting{string(body), moment}
	}
}

// checkResumed is for the offset at which the named consumer goes on.
func (l *Ledger) checkResumed(offset, moment int) error {
	if least, most := l.stored.at(moment), l.acked.at(moment); offset < least || offset > most {
		return fmt.Errorf("the named consumer goes on at offset %d, though it has acked %d messages, and %d of those acks were on disk", offset, most, least)
	}
	return nil
}

func (l *Ledger) firstUnconfirmed() (n int) {
	for ; ; n++ {
		if _, ok := l.confirmed[n]; !ok {
			return n
		}
	}
}
