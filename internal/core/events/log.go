package events

import (
	"cmp"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/shutdown"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

const (
	// ringSize is how many events are kept of stored objects, and again of the
	// others. So a churn of temporary queues cannot push out the loss of a durable one.
	ringSize = 4096
	// saveDelay spares each change a second sync. A crash loses the events of about that long.
	saveDelay = time.Second
	// retryDelay is the pause before audit records that could not be saved are tried again.
	retryDelay = 5 * time.Second
)

// A ring is the latest events of one sort. Event number n is in slot n % ringSize.
type ring struct {
	slots []*Event // nil until the first event
	next  int64    // the next event's number
}

// An object is what an event is about.
type object struct {
	vhost int64 // 0 for a virtual host itself
	kind  spec.Kind
	name  string
}

func (e *Event) object() object {
	if e.Kind == spec.KindVHost {
		return object{0, e.Kind, e.Name}
	}
	return object{e.VHostID, e.Kind, e.Name}
}

// A Log is the latest events, and the audit trail. An event never changes once it is in the log.
//
// The events of stored objects are in one of three states:
//
//	all saved     saved == stored.next
//	save due      timer is set, and will call Save
//	save failed   neither; they go with the next event's save, or at the close
type Log struct {
	storage  *durable.Storage
	gate     *shutdown.Gate
	logger   *slog.Logger
	reporter reporter

	saving chan struct{} // holds a token during a save; a mutex would stop simulated time during a commit

	mu                sync.Mutex
	stored, transient ring
	trail             *trail
	deletions         map[object]*Event // the objects whose latest event is their deletion
	lastID            uint64
	saved             int64       // stored events before this number are in the catalog
	urgentID, savedID uint64      // the last record that an operator's answer waits for, and the last id as of the last save
	timer             *time.Timer // nil unless a save is due
}

// NewLog returns a log with the events and the audit records that the catalog had.
func NewLog(storage *durable.Storage, gate *shutdown.Gate, logger *slog.Logger, rows *catalog.Definitions) *Log {
	l := &Log{
		storage: storage, gate: gate, logger: logger, reporter: reporter{logger: logger, runs: map[run]*Event{}},
		saving: make(chan struct{}, 1), trail: newTrail(), deletions: map[object]*Event{},
	}
	for _, row := range rows.Events {
		l.stored.next = row.Number
		l.put(&l.stored, eventOf(row))
	}
	l.saved = l.stored.next
	for _, row := range rows.Audit {
		l.restoreRecord(row)
	}
	// The trail reaches further back than the ring, which may have lost that a deleted queue was declared again.
	var complete Filter
	if len(rows.Events) >= ringSize {
		complete.After = uint64(rows.Events[0].ID)
	}
	for _, e := range slices.Backward(l.NewestFirst(complete)) {
		l.note(e)
	}
	return l
}

// idAfter follows the clock, so that an id which a crash has lost is not given again.
func idAfter(last uint64, now time.Time) uint64 { return max(last+1, uint64(now.UnixMicro())) }

func (l *Log) put(r *ring, e *Event) {
	if r.slots == nil {
		r.slots = make([]*Event, ringSize)
	}
	slot := &r.slots[r.next%ringSize]
	if old := *slot; old != nil {
		l.forget(old)
	}
	*slot = e
	r.next++
	l.note(e)
}

// note follows an event's coming, and forget its going.
func (l *Log) note(e *Event) {
	l.lastID = max(l.lastID, e.ID)
	if e.Action == Deleted {
		l.deletions[e.object()] = e
	} else if !e.Audited || e.Action == Created { // or an object that a restart took would be blamed on an older deletion
		delete(l.deletions, e.object())
	}
}

func (l *Log) forget(e *Event) {
	if l.deletions[e.object()] == e {
		delete(l.deletions, e.object())
	}
}

// Add gives an event its time and id, and logs it. stored says whether its object is in the catalog.
func (l *Log) Add(e Event, stored bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e.Time = time.Now()
	e.ID = idAfter(l.lastID, e.Time)
	if !stored && !l.outdatesSavedDeletion(&e) {
		l.put(&l.transient, &e)
		return
	}
	l.put(&l.stored, &e)
	l.saveAfter(saveDelay)
}

// outdatesSavedDeletion reports whether e makes an object again whose deletion survives a restart. Then
// e must survive too, or that deletion would pass for the cause when a restart takes the new object.
func (l *Log) outdatesSavedDeletion(e *Event) bool {
	deletion := l.deletions[e.object()]
	return e.Action == Created && deletion != nil && (deletion.Audited || slices.Contains(l.stored.slots, deletion))
}

func (l *Log) saveAfter(delay time.Duration) {
	if l.timer == nil {
		l.timer = time.AfterFunc(delay, func() { l.gate.Background(l.Save) })
	}
}

// WhyMissing returns the end of a 404's text for an object that was deleted lately, or "".
func (l *Log) WhyMissing(vhost int64, kind spec.Kind, name string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.deletions[object{vhost, kind, name}]; e != nil {
		return "; deleted at " + Timestamp(e.Time) + " because " + e.Reason()
	}
	return ""
}

// NewestFirst returns all the events that a filter admits, whatever its limit. The caller does not change them.
func (l *Log) NewestFirst(filter Filter) []*Event {
	l.mu.Lock()
	all := slices.AppendSeq(slices.Concat(l.stored.slots, l.transient.slots), l.trail.events())
	l.mu.Unlock()
	all = slices.DeleteFunc(all, func(e *Event) bool { return e == nil || !filter.Admits(e) })
	slices.SortFunc(all, func(a, b *Event) int { return cmp.Compare(b.ID, a.ID) })
	return all
}

// Close saves and logs what is still waiting for that.
func (l *Log) Close() {
	l.Save()
	l.stopTimer()
	l.reporter.summarise()
}

// Save commits the audit records, and the events of stored objects, that are not in the catalog yet.
func (l *Log) Save() {
	l.saving <- struct{}{}
	defer func() { <-l.saving }()
	l.stopTimer() // first, so that an event that misses this save sets it again
	if l.storage.HasRoomToSpare() {
		err := l.commitUnsaved()
		if err == nil || durable.Deposed(err) {
			return
		}
		l.logger.Warn("could not save the latest events", "error", err)
	}
	if l.storage.Err() != nil { // only a restart cures a failed disk
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.trail.unsaved) > 0 {
		l.saveAfter(retryDelay)
	}
}

func (l *Log) commitUnsaved() error {
	l.mu.Lock()
	change, through := l.unsaved()
	records, lastID := l.trail.takeUnsaved(change), l.lastID
	l.mu.Unlock()
	err := l.storage.Commit(change)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.trail.putBack(records)
		return err
	}
	l.saved, l.savedID = through, lastID
	return nil
}

func (l *Log) stopTimer() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
}

// unsaved returns the change that saves the events before number `through`. The caller holds Log.mu.
func (l *Log) unsaved() (change *catalog.Change, through int64) {
	change, through = new(catalog.Change), l.stored.next
	oldest := max(through-ringSize, 0)
	if l.saved < through {
		change.RemoveEventsBefore(oldest)
	}
	for n := max(l.saved, oldest); n < through; n++ {
		change.PutEvent(rowOf(l.stored.slots[n%ringSize], n))
	}
	return change, through
}

func rowOf(e *Event, number int64) catalog.Event {
	return catalog.Event{
		Number: number, ID: int64(e.ID), Time: e.Time.UnixNano(), VHostID: e.VHostID, VHost: e.VHost, Kind: string(e.Kind), Name: e.Name,
		Action: string(e.Action), Rule: string(e.Rule), Connection: e.Connection, User: e.User, Messages: int64(e.Messages),
		Via: string(e.Via), Address: e.Address,
	}
}

func eventOf(row catalog.Event) *Event {
	return &Event{
		ID: uint64(row.ID), Time: time.Unix(0, row.Time), VHostID: row.VHostID, VHost: row.VHost, Kind: spec.Kind(row.Kind), Name: row.Name,
		Action: Action(row.Action), Rule: Rule(row.Rule), Messages: int(row.Messages),
		Actor: spec.Actor{User: row.User, Via: spec.Via(row.Via), Address: row.Address, Connection: row.Connection},
	}
}
