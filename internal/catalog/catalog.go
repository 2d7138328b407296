// Package catalog keeps the durable definitions, as rows in SQLite. It calls
// vfs. It holds no rules, and its one lock is taken after any other.
package catalog

import (
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"sync"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/leveret-mq/leveret/internal/vfs"
)

const (
	// FileName is the database's name in the data directory.
	FileName = "catalog.db"

	formatVersion = 1
	// With synchronous=FULL, the write-ahead log is synced at each commit.
	settings = "&_pragma=busy_timeout(5000)&_pragma=foreign_keys(1)&_pragma=synchronous(FULL)&_pragma=temp_store(MEMORY)"
)

//go:embed schema.sql
var schema string

// ErrInDoubt is wrapped by the error of a change that may or may not be on
// disk. The catalog takes no more changes after one.
var ErrInDoubt = errors.New("the catalog takes no changes until the broker restarts")

// A Catalog is safe for concurrent use.
type Catalog struct {
	db   *sql.DB
	path string

	mu     sync.Mutex
	failed error
}

// Open opens the catalog. A new one is made with what seed adds, atomically;
// with no seed, there must be one.
func Open(fs vfs.FS, seed func(*Tx)) (*Catalog, error) {
	uri, err := fs.DatabaseURI(FileName)
	if err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", uri+settings)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	c := &Catalog{db: db, path: fs.Path(FileName)}
	if err := c.prepare(fs, seed); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", c.path, err), db.Close())
	}
	return c, nil
}

func (c *Catalog) prepare(fs vfs.FS, seed func(*Tx)) error {
	var version int
	if err := c.db.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	switch {
	case version > formatVersion:
		return fmt.Errorf("it has format %d, and this version reads up to %d: written by a newer version of Leveret", version, formatVersion)
	case version == formatVersion:
		return nil
	case seed == nil:
		return errors.New("it holds no catalog")
	}
	if _, err := c.db.Exec("PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	err := c.Change(func(tx *Tx) {
		tx.exec(schema + fmt.Sprintf("PRAGMA user_version = %d;", formatVersion))
		seed(tx)
	})
	if err != nil {
		return err
	}
	return fs.SyncDir(".")
}

// Change makes all of the changes or none, and returns once they are synced.
func (c *Catalog) Change(changes func(*Tx)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failed != nil {
		return c.failed
	}
	sqlTx, err := c.db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = sqlTx.Rollback() }() // fails only if the transaction is over
	tx := &Tx{tx: sqlTx}
	if changes(tx); tx.err != nil {
		return fmt.Errorf("could not change the catalog: %w", tx.err)
	}
	if err = sqlTx.Commit(); err == nil {
		return nil
	}
	if e, ok := errors.AsType[*sqlite.Error](err); ok && e.Code() == sqlite3.SQLITE_FULL {
		return fmt.Errorf("could not change the catalog: %w", err)
	}
	c.failed = fmt.Errorf("%w: %w", ErrInDoubt, err)
	return c.failed
}

// Verify runs SQLite's own check of the file.
func (c *Catalog) Verify() error {
	var result string
	if err := c.db.QueryRow("PRAGMA integrity_check(1)").Scan(&result); err != nil {
		return fmt.Errorf("%s: %w", c.path, err)
	}
	if result != "ok" {
		return fmt.Errorf("%s is damaged: %s", c.path, result)
	}
	return nil
}

// Close closes the database.
func (c *Catalog) Close() error { return c.db.Close() }
