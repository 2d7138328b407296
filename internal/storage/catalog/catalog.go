// Package catalog keeps the durable definitions, as rows in SQLite. It calls
// vfs, and holds no rules. Its locks are taken after any other: the Catalog's,
// and then that of its IDs.
package catalog

import (
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"sync"

	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

const (
	// FileName is the database's name in the data directory.
	FileName = "catalog.db"

	logName     = FileName + "-wal"
	stampName   = FileName + "-stamp"
	stagedName  = FileName + "-staged"
	rebuiltName = FileName + "-rebuilt" // while there is one, the other files are being removed

	formatVersion = 2
	// With synchronous=FULL, the write-ahead log is synced at each commit. On macOS
	// only F_FULLFSYNC empties the drive's cache, and SQLite must be asked to use it.
	settings = "&_pragma=busy_timeout(5000)&_pragma=foreign_keys(1)&_pragma=synchronous(FULL)&_pragma=temp_store(MEMORY)" +
		"&_pragma=fullfsync(1)&_pragma=checkpoint_fullfsync(1)"
	// A change of this many rows is an import, for which two more syncs are little.
	importRows = 100
)

//go:embed schema.sql
var schema string

// schemas has the statements that make an empty catalog of each format.
var schemas = map[int64]string{
	1:             schema1 + "PRAGMA user_version = 1;",
	formatVersion: schema + fmt.Sprintf("PRAGMA user_version = %d;", formatVersion),
}

// ErrInDoubt is wrapped by the error of a change that may or may not be on
// disk. The catalog takes no more changes after one.
var ErrInDoubt = errors.New("the catalog takes no changes until the broker restarts")

// A DamageError reports a catalog that is not what was written.
type DamageError struct {
	Path  string
	Cause error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged: %v; see 'leveret check --help'", e.Path, e.Cause)
}

func (e *DamageError) Unwrap() error { return e.Cause }

var errHalfRebuilt = errors.New("a repair, or the switch to another node's copy, was interrupted")

func newerFormat(version int64) error {
	return fmt.Errorf("it has format %d, and this version reads up to %d: written by a newer version of Leveret", version, formatVersion)
}

// A Catalog is safe for concurrent use.
type Catalog struct {
	disk  vfs.FS
	db    *sql.DB
	stamp vfs.File // never ahead of state.revision
	ids   IDs      // never behind state.last

	mu     sync.Mutex
	state  state // as of the last commit
	failed error // set by a commit in doubt, and never cleared
}

// A Seed returns the rows to add to a new catalog.
type Seed func(*IDs) (*Change, error)

// Open verifies and opens the catalog, and returns all that it holds. A new one
// is made with the seed's rows, atomically; with no seed, there must be one. One
// of format 1 is migrated, atomically too. One that is refused is left as it was.
func Open(disk vfs.FS, seed Seed) (*Catalog, *Definitions, error) {
	revision, err := readStamp(disk)
	if err != nil {
		return nil, nil, err
	}
	if revision > 0 {
		seed = nil
	}
	r, err := precheck(disk, revision, seed != nil)
	if err != nil {
		return nil, nil, err
	}
	db, err := connect(disk, "")
	if err != nil {
		return nil, nil, err
	}
	c := &Catalog{disk: disk, db: db}
	if r == nil || r.format != formatVersion {
		r = c.readOrCreate(revision, seed)
	} else {
		_, err := readLayout(db.QueryRow) // only so that the connection is made now, and not by the first commit
		r.note(err)
	}
	err = r.failure(disk)
	if err == nil {
		c.stamp, err = openStamp(disk)
	}
	if err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	c.state = r.state
	c.ids.raise(r.state.last)
	c.writeStamp()
	return c, &r.Definitions, nil
}

// readOrCreate reads the catalog, and reads it again if it had to be made or migrated.
func (c *Catalog) readOrCreate(revision int64, seed Seed) *reading {
	r := read(c.db, revision)
	switch {
	case seed != nil && r.empty():
		r.err = c.create(seed)
	case r.intact() && r.format == 1:
		r.err = c.migrate(r)
	default:
		return r
	}
	if r.err != nil {
		return r
	}
	return read(c.db, revision)
}

func connect(disk vfs.FS, options string) (*sql.DB, error) {
	uri, err := disk.DatabaseURI(FileName)
	if err != nil {
		return nil, err
	}
	return connectURI(uri + settings + options)
}

func connectURI(uri string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", uri)
	if err == nil {
		db.SetMaxOpenConns(1)
	}
	return db, err
}

func (c *Catalog) create(seed Seed) error {
	change, err := seed(&c.ids)
	if err != nil {
		return err
	}
	if _, err := c.db.Exec("PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	if _, err := c.transact(createTables{}, change); err != nil {
		return err
	}
	if err := c.disk.SyncDir("."); err != nil {
		return err
	}
	c.emptyLog() // or damage to the log could take the tables themselves, and so every row
	return nil
}

// IDs returns the source of ids for new rows.
func (c *Catalog) IDs() *IDs { return &c.ids }

// Commit makes all of a change or none of it, and returns once it is synced. An
// empty change writes nothing. An error for lack of room satisfies [vfs.IsFull].
func (c *Catalog) Commit(change *Change) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failed != nil || change.Empty() {
		return c.failed
	}
	return c.commit(change)
}

func (c *Catalog) commit(operations ...operation) error {
	rows, err := c.transact(operations...)
	// A write that failed with room to spare may have met a quota that has eased since.
	if vfs.IsFull(err) || isFailedWrite(err) {
		c.checkpoint() // the log then starts over, in room that it has already
		rows, err = c.transact(operations...)
	}
	if errors.Is(err, ErrInDoubt) {
		c.failed = err
	}
	if err != nil {
		return err
	}
	c.writeStamp()
	if rows >= importRows {
		c.checkpoint() // so that one damaged page of the log cannot cost many of them
	}
	return nil
}

// checkpoint copies the log to the database, as far as readers and the disk allow.
func (c *Catalog) checkpoint() {
	_, _ = c.db.Exec("PRAGMA wal_checkpoint(PASSIVE)") // the log keeps what was not copied
}

// emptyLog is a checkpoint that also gives the log's room back.
func (c *Catalog) emptyLog() {
	_, _ = c.db.Exec("PRAGMA wal_checkpoint(TRUNCATE)") // if it fails, the log stays whole
}

func (c *Catalog) writeStamp() {
	_, _ = c.stamp.WriteAt(stampOf(c.state.revision), 0) // a stamp that lags is still true
}

// Close closes the database.
func (c *Catalog) Close() error { return errors.Join(c.db.Close(), c.stamp.Sync(), c.stamp.Close()) }
