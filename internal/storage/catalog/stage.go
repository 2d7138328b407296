package catalog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"

	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// An export is a revision, the change that fills an empty catalog, and a checksum.
const (
	revisionSize  = 8
	exportSumSize = 4
)

// Export returns a copy of the catalog for [Stage]. It verifies as much as
// [Open] does, so that damage does not spread to another node.
func (c *Catalog) Export() ([]byte, error) { return c.ExportWith(func() {}) }

// ExportWith is Export that calls atThatMoment while the catalog is as the copy has it.
func (c *Catalog) ExportWith(atThatMoment func()) ([]byte, error) {
	r, err := c.readVerified(atThatMoment)
	if err != nil {
		return nil, err
	}
	change, _ := r.puts()
	b := change.Append(le.AppendUint64(nil, uint64(r.state.revision)))
	return le.AppendUint32(b, crc32.Checksum(b, castagnoli)), nil
}

func (c *Catalog) readVerified(first func()) (*reading, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	first()
	if c.failed != nil {
		return nil, c.failed
	}
	r := read(c.db, c.state.revision)
	return r, r.failure(c.disk)
}

func parseExport(b []byte) (change *Change, revision int64, err error) {
	end := len(b) - exportSumSize
	if end < revisionSize || le.Uint32(b[end:]) != crc32.Checksum(b[:end], castagnoli) {
		return nil, 0, errors.New("it does not match its checksum")
	}
	change, err = ParseChange(b[revisionSize:end])
	return change, int64(le.Uint64(b)), err
}

// Stage durably puts an exported catalog beside the live one, in place of any that
// is staged. It does not touch the live one, which may be open, damaged or absent.
func Stage(disk vfs.FS, exported []byte) error { return StageAmended(disk, exported, nil) }

// An Amendment adds to a change what is to differ from the rows that it is given.
type Amendment func(*Definitions, *Change) error

// StageAmended is Stage for a catalog that must never be found without the amendment, which may be nil.
func StageAmended(disk vfs.FS, exported []byte, amend Amendment) error {
	if err := Unstage(disk); err != nil {
		return err
	}
	database, err := buildExported(disk, exported, amend)
	if err != nil {
		return fmt.Errorf("could not use the copy of the catalog: %w", err)
	}
	return vfs.Install(disk, stagedName, database)
}

// buildExported returns the bytes of a verified database. It works in memory,
// so that the staged catalog is one file, which is there whole or not at all.
func buildExported(disk vfs.FS, exported []byte, amend Amendment) (database []byte, err error) {
	change, revision, err := parseExport(exported)
	if err != nil {
		return nil, err
	}
	db, err := connectURI(newMemoryURI() + settings)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	draft := &Catalog{disk: disk, db: db}
	if _, err := draft.transact(createTables{}, change, setRevision(revision)); err != nil {
		return nil, err
	}
	r := read(db, revision)
	if !r.intact() {
		return nil, errors.Join(append(r.damage, r.err)...)
	}
	if amend != nil {
		var amendment Change
		if err := amend(&r.Definitions, &amendment); err != nil {
			return nil, err
		}
		if _, err := draft.transact(&amendment, setRevision(revision)); err != nil {
			return nil, err
		}
	}
	return serialize(db)
}

// A serializer is a connection of SQLite's driver.
type serializer interface{ Serialize() ([]byte, error) }

// serialize returns the file of a database in memory, set to use a write-ahead log.
func serialize(db *sql.DB) (database []byte, err error) {
	conn, err := db.Conn(context.Background())
	if err != nil {
		return nil, err
	}
	err = conn.Raw(func(driverConn any) (err error) {
		database, err = driverConn.(serializer).Serialize()
		return err
	})
	if err := errors.Join(err, conn.Close()); err != nil {
		return nil, err
	}
	// A database in memory cannot have that mode, which is only these two bytes:
	// https://www.sqlite.org/fileformat2.html#file_format_version_numbers.
	const writeVersionAt, readVersionAt, walVersion = 18, 19, 2
	database[writeVersionAt], database[readVersionAt] = walVersion, walVersion
	return database, nil
}

// Unstage durably removes the staged catalog, if there is one. It does not undo a [Switch] that has begun.
func Unstage(disk vfs.FS) error {
	if err := errors.Join(vfs.Discard(disk, stagedName), vfs.Discard(disk, stagedName+vfs.DraftSuffix)); err != nil {
		return err
	}
	return vfs.SyncNames(disk, ".")
}

// Switch durably replaces a closed catalog with the staged one, if there is one. If it is
// interrupted, [Open] finds the old catalog or the new, or refuses until Switch is
// repeated. Its last steps are those of [Rebuild], so it completes those too.
func Switch(disk vfs.FS) error {
	// From here on Open refuses the old database, which is about to lose its log.
	if err := disk.Rename(stagedName, rebuiltName); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Even with nothing staged: the last process may have died before it synced a rename.
	if err := vfs.SyncNames(disk, "."); err != nil {
		return err
	}
	begun, err := vfs.Exists(disk, rebuiltName)
	if err != nil || !begun {
		return err
	}
	return adoptRebuilt(disk)
}
