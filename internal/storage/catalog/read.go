package catalog

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// errEmpty is the damage of a database with nothing in it, which a new one is too.
var errEmpty = errors.New("it is missing or holds no catalog")

// A reading is all the rows that can be trusted, and why the others cannot.
type reading struct {
	Definitions // in the present format, whichever was read
	db          *sql.DB
	format      int64
	state       state
	damage      []error
	err         error // of the disk, not of what is on it

	layoutVerified bool // the state was read, and the tables are defined as it says
}

func (r *reading) intact() bool { return r.err == nil && len(r.damage) == 0 }

func (r *reading) empty() bool { return len(r.damage) > 0 && errors.Is(r.damage[0], errEmpty) }

// failure returns why the catalog cannot be used, or nil.
func (r *reading) failure(disk vfs.FS) error {
	if r.err != nil {
		return fmt.Errorf("%s: %w", disk.Path(FileName), r.err)
	}
	if len(r.damage) > 0 {
		return &DamageError{disk.Path(FileName), r.damage[0]}
	}
	return nil
}

// read loads and verifies a catalog that should have reached the given revision.
func read(db *sql.DB, revision int64) *reading {
	r := &reading{db: db}
	err := db.QueryRow("PRAGMA user_version").Scan(&r.format)
	switch {
	case err != nil:
		r.note(err)
		return r
	case r.format > formatVersion:
		r.err = newerFormat(r.format)
		return r
	case r.format < 1:
		r.note(errEmpty)
		return r
	}
	// Each table has an index, so this also finds a row that has dropped out of one.
	var result string
	err = db.QueryRow("PRAGMA integrity_check(1)").Scan(&result)
	if err == nil && result != "ok" {
		err = fmt.Errorf("SQLite reports %q", result)
	}
	r.note(err)
	r.loadRows(revision)
	return r
}

// loadRows reads every table, and verifies each row, the layout and the revision.
func (r *reading) loadRows(revision int64) {
	r.loadAccess()
	r.Bindings, r.Parameters = load[Binding](r), load[Parameter](r)
	var states []state
	if r.format == 1 {
		states = r.loadFormat1()
	} else {
		r.Exchanges, r.Queues = load[Exchange](r), load[Queue](r)
		r.Events, r.Audit = load[Event](r), load[AuditRecord](r)
		states = load[state](r)
	}
	slices.SortFunc(r.Events, func(a, b Event) int { return cmp.Compare(a.Number, b.Number) })
	slices.SortFunc(r.Audit, func(a, b AuditRecord) int { return cmp.Compare(a.Number, b.Number) })
	if len(states) != 1 {
		r.note(errors.New("table state has lost its row"))
		return
	}
	r.state = states[0]
	r.lastID, r.LastQueueID = r.state.last.id, r.state.last.logID
	r.Clock, r.ProvisionalGuest = r.state.clock, r.state.provisionalGuest

	layout, err := readLayout(r.db.QueryRow)
	if err == nil && layout != r.state.layout {
		err = errors.New("its tables are not defined as they were")
	}
	r.note(err)
	r.layoutVerified = err == nil
	if r.state.revision < revision {
		r.note(fmt.Errorf("it is at revision %d, and had reached %d: it is an older copy, or %s is lost or damaged", r.state.revision, revision, logName))
	}
}

// Load returns all that the catalog holds. It verifies each row, and to be quick
// leaves out SQLite's check of the pages, which [Open] has run.
func (c *Catalog) Load() (*Definitions, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failed != nil {
		return nil, c.failed
	}
	r := &reading{db: c.db, format: formatVersion}
	r.loadRows(c.state.revision)
	if err := r.failure(c.disk); err != nil {
		return nil, err
	}
	return &r.Definitions, nil
}

// LoadAccess reads only the virtual hosts, the users and their permissions.
func (c *Catalog) LoadAccess() (*Definitions, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := &reading{db: c.db}
	r.loadAccess()
	return &r.Definitions, errors.Join(append(r.damage, r.err)...)
}

func (r *reading) loadAccess() {
	r.VHosts, r.Users = load[VHost](r), load[User](r)
	r.Permissions, r.TopicPermissions = load[Permission](r), load[TopicPermission](r)
}

func readLayout(query func(string, ...any) *sql.Row) (int64, error) {
	var statements string
	err := query("SELECT ifnull(group_concat(sql, ';' ORDER BY name), '') FROM sqlite_schema WHERE name NOT GLOB 'sqlite_*'").Scan(&statements)
	return checksum([]any{&statements}), err
}

// note records an error, if there is one, as the disk's fault or as damage.
func (r *reading) note(err error) {
	if err == nil {
		return
	}
	switch codeOf(err) & 0xff {
	case sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_NOMEM, sqlite3.SQLITE_PERM:
		r.err = markFull(err)
	default:
		r.damage = append(r.damage, err)
	}
}

// load returns the rows of a table that match their checksums, and notes the others.
func load[Row any, P interface {
	*Row
	row
}](r *reading) (good []Row) {
	var scanned Row
	var rowID, sum int64
	table, fields := P(&scanned).columns()
	// A list that grew as it was read would take up to three times the room, when a start has least to spare.
	var count int
	_ = r.db.QueryRow("SELECT count(*) FROM " + table.name).Scan(&count) // the next query names any failure
	good = slices.Grow(good, count)
	rows, err := r.db.Query(table.selectAll)
	if err != nil {
		r.note(err)
		return nil
	}
	into := append(append([]any{&rowID}, fields...), &sum)
	for rows.Next() {
		err := rows.Scan(into...)
		if err == nil && sum == checksum(fields) {
			good = append(good, scanned)
		} else {
			r.note(fmt.Errorf("row %d of table %s does not match its checksum", rowID, table.name))
		}
	}
	r.note(errors.Join(rows.Err(), rows.Close()))
	return good
}
