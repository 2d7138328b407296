package events

import (
	"iter"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// A list is one sort of record. Each has its own room, so that no number of one sort pushes out another.
type list int

const (
	ofAccess    list = iota // users and their rights
	ofSettings              // all else that is changed in a plan, and a cluster's members
	ofOperators             // what is done to queues, connections and backups over HTTP
	ofClients               // purges and deletions over the other protocols
	lists
)

var listSizes = [lists]int{ofAccess: 4096, ofSettings: 2048, ofOperators: 2048, ofClients: 2048}

func listOf(e *Event) list {
	switch {
	case e.Kind == spec.KindUser, e.Kind == spec.KindPermission, e.Kind == spec.KindTopicPermission:
		return ofAccess
	case e.Kind == spec.KindConnection, e.Kind == spec.KindBackup, e.Action == Exported:
		return ofOperators
	case e.Kind != spec.KindQueue && e.Kind != spec.KindExchange, e.Name == spec.EventExchange.Name:
		return ofSettings
	case e.IsOperator():
		return ofOperators
	}
	return ofClients
}

// A share is the records of one user that are alike. A full list takes its room from its
// largest share, so a loop ends up pushing out only its own records.
type share struct {
	user   string
	kind   spec.Kind
	action Action
	rule   Rule
	digits int // of the number of messages, so that small purges leave a large one alone
}

func shareOf(e *Event) share {
	s := share{user: e.User, kind: e.Kind, action: e.Action, rule: e.Rule}
	if e.Messages > 0 {
		s.digits = len(strconv.Itoa(e.Messages))
	}
	return s
}

// runGap is the pause that ends a run.
const runGap = time.Minute

// A run is one action that one user repeats on one object, such as the steps of a move. It is one record.
type run struct {
	object
	action              Action
	user, host, details string
	via                 spec.Via
}

func runOf(e *Event) (_ run, repeatable bool) {
	if e.Action != Purged && e.Action != Moved && e.Action != Taken && e.Action != Exported {
		return run{}, false
	}
	host, _, _ := net.SplitHostPort(e.Address) // each request may come from a new port
	return run{e.object(), e.Action, e.User, host, e.Details, e.Via}, true
}

// A record is an event's place in the trail.
type record struct {
	event   *Event // replaced as its run goes on
	number  int64  // its key in the catalog
	written bool   // the catalog may have it
}

func (r *record) row() catalog.AuditRecord {
	e := r.event
	return catalog.AuditRecord{Event: rowOf(e, r.number), Details: e.Details, Count: int64(e.Count), Since: e.Since.UnixNano()}
}

func (r *record) write(change *catalog.Change) {
	r.written = true
	change.PutAuditRecord(r.row())
}

// A trail is the audit records that are kept. It is under Log.mu.
type trail struct {
	shares     [lists]map[share][]*record // each oldest first
	lengths    [lists]int
	runs       map[run]*record // the latest of each
	lastNumber int64
	unsaved    map[int64]*record // by number; nil for one that the catalog is to lose
}

func newTrail() *trail {
	t := &trail{runs: map[run]*record{}, unsaved: map[int64]*record{}}
	for i := range t.shares {
		t.shares[i] = map[share][]*record{}
	}
	return t
}

func (t *trail) newRecord(e *Event) *record {
	t.lastNumber++
	return &record{event: e, number: t.lastNumber}
}

// fold returns nil unless e goes on with a run. Then it adds the run's totals to e, and
// returns the run's record, which now holds e and must be put again.
func (t *trail) fold(e *Event) *record {
	key, _ := runOf(e)
	r := t.runs[key]
	if r == nil || e.Time.Sub(r.event.Time) > runGap {
		return nil
	}
	t.remove(r)
	e.Count, e.Messages, e.Since = r.event.Count+1, r.event.Messages+e.Messages, r.event.Since
	r.event = e
	return r
}

// put adds a record, and returns the event that had to make room for it, or nil.
func (t *trail) put(r *record) (evicted *Event) {
	l, s := listOf(r.event), shareOf(r.event)
	t.shares[l][s] = append(t.shares[l][s], r)
	t.lengths[l]++
	if key, repeatable := runOf(r.event); repeatable {
		t.runs[key] = r
	}
	if t.lengths[l] <= listSizes[l] {
		return nil
	}
	oldest := t.largestShare(l)[0]
	t.remove(oldest)
	if oldest.written {
		t.unsaved[oldest.number] = nil
	} else {
		delete(t.unsaved, oldest.number)
	}
	return oldest.event
}

// largestShare breaks a tie by age.
func (t *trail) largestShare(l list) (largest []*record) {
	for _, records := range t.shares[l] {
		if len(records) > len(largest) || len(records) == len(largest) && records[0].number < largest[0].number {
			largest = records
		}
	}
	return largest
}

func (t *trail) remove(r *record) {
	l, s := listOf(r.event), shareOf(r.event)
	switch records := t.shares[l][s]; {
	case len(records) == 1:
		delete(t.shares[l], s)
	case records[0] == r: // as in an eviction, which need not shift the rest
		records[0] = nil
		t.shares[l][s] = records[1:]
	default:
		i := slices.Index(records, r)
		t.shares[l][s] = slices.Delete(records, i, i+1)
	}
	t.lengths[l]--
	if key, _ := runOf(r.event); t.runs[key] == r {
		delete(t.runs, key)
	}
}

// events yields them in no order.
func (t *trail) events() iter.Seq[*Event] {
	return func(yield func(*Event) bool) {
		for _, shares := range t.shares {
			for _, records := range shares {
				for _, r := range records {
					if !yield(r.event) {
						return
					}
				}
			}
		}
	}
}

// takeUnsaved adds to a change what the catalog lacks. If the commit fails, the result goes to putBack.
func (t *trail) takeUnsaved(change *catalog.Change) (taken map[int64]*record) {
	taken, t.unsaved = t.unsaved, map[int64]*record{}
	for _, number := range slices.Sorted(maps.Keys(taken)) {
		if r := taken[number]; r != nil {
			r.write(change)
		} else {
			change.RemoveAuditRecord(number)
		}
	}
	return taken
}

func (t *trail) putBack(taken map[int64]*record) {
	maps.Copy(taken, t.unsaved) // which is newer
	t.unsaved = taken
}
