package events

import (
	"cmp"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// This file is the ways into the audit trail. trail.go says what stays in it, and report.go what is logged.
//
//	Stage   a change to the catalog has its records in the same commit
//	Audit   anything else is saved a moment later, or by SaveUrgent
//	Append  the broker is stopped

// maxDetails bounds a record's details, in bytes.
const maxDetails = 1024

// Clip cuts a text to a size in bytes, and marks the cut.
func Clip(text string, size int) string {
	const mark = "…"
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size-len(mark)], "") + mark
}

// asRecord fills in what every audit record has, and bounds its size.
func asRecord(e Event, now time.Time) *Event {
	e.Audited, e.Rule, e.Count, e.Time, e.Since = true, cmp.Or(e.Rule, ByAsking), 1, now, now
	e.Name, e.User, e.Details = Clip(e.Name, spec.MaxNameSize), Clip(e.User, spec.MaxNameSize), Clip(e.Details, maxDetails)
	return &e
}

// Audit records what has been done. It does not wait for the disk, so any lock may be held.
func (l *Log) Audit(done Event) {
	l.mu.Lock()
	e := asRecord(done, time.Now())
	e.ID = idAfter(l.lastID, e.Time)
	r := l.trail.fold(e)
	if r == nil {
		r = l.trail.newRecord(e)
	}
	l.trail.unsaved[r.number] = r
	l.putRecord(r)
	// The later steps of a move, and repeated gets, are spared a sync each.
	if listOf(e) != ofClients && (e.Count == 1 || e.Action == Purged) {
		l.urgentID = e.ID
	}
	l.saveAfter(saveDelay)
	l.mu.Unlock()
	l.reporter.report(e)
}

// SaveUrgent returns once the records of what operators have done are saved, if the disk allows. The caller holds no lock.
func (l *Log) SaveUrgent() {
	l.mu.Lock()
	due := l.urgentID > l.savedID
	l.mu.Unlock()
	if due {
		l.Save()
	}
}

// Stage adds the records of a change to that change. If it is committed, the caller then calls keep.
func (l *Log) Stage(change *catalog.Change, done ...Event) (keep func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	staged, id, now := make([]*record, len(done)), l.lastID, time.Now()
	for i := range done {
		e := asRecord(done[i], now)
		id = idAfter(id, now)
		e.ID = id
		staged[i] = l.trail.newRecord(e)
		staged[i].write(change)
	}
	return func() {
		for _, r := range staged {
			l.reporter.report(l.keep(r))
		}
	}
}

func (l *Log) keep(r *record) *Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	// If an event came during the commit, a reader may be past this id, and would never see the record.
	if r.event.ID <= l.lastID {
		r.event.ID = l.lastID + 1
		l.trail.unsaved[r.number] = r
	}
	l.putRecord(r)
	if len(l.trail.unsaved) > 0 {
		l.saveAfter(saveDelay)
	}
	return r.event
}

func (l *Log) putRecord(r *record) {
	l.note(r.event)
	if evicted := l.trail.put(r); evicted != nil {
		l.forget(evicted)
	}
}

// Append adds a record to a change to the catalog of a stopped broker, which holds rows. The next start logs it.
func Append(change *catalog.Change, rows *catalog.Definitions, done Event) {
	var last catalog.Event
	for _, row := range rows.Audit {
		last.Number, last.ID = max(last.Number, row.Number), max(last.ID, row.ID)
	}
	for _, row := range rows.Events {
		last.ID = max(last.ID, row.ID)
	}
	r := record{event: asRecord(done, time.Now()), number: last.Number + 1}
	r.event.ID = idAfter(uint64(last.ID), r.event.Time)
	row := r.row()
	row.Unlogged = true
	change.PutAuditRecord(row)
}

// restoreRecord reads a row back. An eviction is repeated if a crash came before it was saved.
func (l *Log) restoreRecord(row catalog.AuditRecord) {
	e := eventOf(row.Event)
	e.Audited, e.Details, e.Count, e.Since = true, row.Details, int(row.Count), time.Unix(0, row.Since)
	r := &record{event: e, number: row.Number, written: true}
	l.trail.lastNumber, l.lastID = max(l.trail.lastNumber, row.Number), max(l.lastID, e.ID)
	if row.Unlogged {
		l.reporter.report(e)
		l.trail.unsaved[r.number] = r
	}
	l.trail.put(r)
}
