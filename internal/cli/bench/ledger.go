package bench

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
)

// maxSkipped bounds how many overtaken messages a ledger remembers.
const maxSkipped = 1 << 20

// A ledger checks that each message arrives once at each of its queues.
type ledger struct {
	publishers int
	ordered    bool // a queue has one consumer, so a publisher's messages come in order

	mu         sync.Mutex
	next       []uint64               // for each series, one more than the highest sequence seen
	skipped    map[messageID]struct{} // overtaken by a later message, and yet to arrive
	arrived    int64                  // without duplicates
	duplicates int64
	late       int64         // arrived after a later one
	last       time.Duration // of the latest arrival, on the trial's clock
}

// A messageID identifies a message within a series: one publisher's messages in one queue.
type messageID struct {
	series   int
	sequence uint64
}

func newLedger(s Shape) *ledger {
	queues := s.Queues
	if s.broadcasts() {
		queues = s.Consumers
	}
	return &ledger{publishers: s.Publishers, ordered: s.Consumers == queues,
		next: make([]uint64, queues*s.Publishers), skipped: map[messageID]struct{}{}}
}

// record counts what a queue delivered.
func (l *ledger) record(queue int, now time.Duration, batch []stamp) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range batch {
		if int(s.publisher) >= l.publishers {
			return errors.New("a message arrived that was not sent, or was changed on its way")
		}
		at := messageID{queue*l.publishers + int(s.publisher), s.sequence}
		next := &l.next[at.series]
		if s.sequence < *next {
			if _, ok := l.skipped[at]; !ok {
				l.duplicates++
				continue
			}
			delete(l.skipped, at)
			l.late++
		} else {
			if n := s.sequence - *next + uint64(len(l.skipped)); n > maxSkipped {
				return fmt.Errorf("at least %d messages are missing, or one was changed on its way", n)
			}
			for ; *next < s.sequence; *next++ {
				l.skipped[messageID{at.series, *next}] = struct{}{}
			}
			*next++
		}
		l.arrived++
		l.last = now
	}
	return nil
}

// passed counts the messages that there is no reason to wait for: those that
// arrived and, where order is promised, those that a later one has overtaken.
func (l *ledger) passed() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ordered {
		return l.arrived + int64(len(l.skipped))
	}
	return l.arrived
}

// lastArrival is on the trial's clock.
func (l *ledger) lastArrival() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last
}

// verify says what is wrong, given how many deliveries were expected.
func (l *ledger) verify(expected int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var faults []string
	count := func(n int64, what string) {
		if n > 0 {
			faults = append(faults, fmt.Sprintf("%d %s", n, what))
		}
	}
	count(max(expected-l.arrived, int64(len(l.skipped))), "did not arrive")
	count(l.duplicates, "arrived twice")
	count(l.arrived-expected, "arrived that nobody sent")
	if l.ordered {
		count(l.late, "arrived out of order")
	}
	if faults == nil {
		return nil
	}
	return fmt.Errorf("of %d messages, %s", expected, strings.Join(faults, " and "))
}
