package sim

import (
	"errors"
	"io/fs"
	"path"

	sqlitevfs "modernc.org/sqlite/vfs"

	"github.com/leveret-mq/leveret/internal/vfs"
)

// DatabaseURI implements [vfs.FS]. SQLite's I/O goes through the disk too. A
// VFS in Go has no shared memory, so the write-ahead log needs an exclusive lock.
func (d *Disk) DatabaseURI(name string) (uri string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sqlite == nil {
		d.sqliteName, d.sqlite, err = sqlitevfs.Register(database{d})
	}
	return "file:" + name + "?vfs=" + d.sqliteName + "&_pragma=locking_mode(EXCLUSIVE)", err
}

// Close unregisters the disk from SQLite. Its databases must be closed.
func (d *Disk) Close() error {
	d.mu.Lock()
	registered := d.sqlite
	d.sqlite = nil
	d.mu.Unlock()
	if registered == nil {
		return nil
	}
	return registered.Close()
}

// A database is the disk as SQLite sees it. It syncs what SQLite's own unix VFS does, and no more.
type database struct{ disk *Disk }

func (db database) Open(name string, flags sqlitevfs.OpenFlag) (sqlitevfs.File, sqlitevfs.OpenFlag, error) {
	create := flags&sqlitevfs.OpenCreate != 0
	f, err := db.disk.Open(name)
	if create && errors.Is(err, fs.ErrNotExist) {
		f, err = db.disk.Create(name)
	}
	if err != nil {
		return nil, 0, err
	}
	return &databaseFile{f, db.disk, name, create && flags&sqlitevfs.OpenMainDB == 0}, flags, nil
}

func (db database) Delete(name string, syncDir bool) error {
	if err := db.disk.Remove(name); err != nil || !syncDir {
		return err
	}
	return db.disk.SyncDir(path.Dir(name))
}

func (db database) Access(name string, _ sqlitevfs.AccessFlag) (bool, error) {
	db.disk.mu.Lock()
	defer db.disk.mu.Unlock()
	_, exists := db.disk.state.cached[name]
	return exists, nil
}

func (database) FullPathname(name string) (string, error) { return name, nil }

type databaseFile struct {
	vfs.File
	disk       *Disk
	name       string
	newJournal bool // its first sync takes in its name
}

func (f *databaseFile) WriteAt(b []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(b, offset)
	if vfs.IsFull(err) {
		err = sqlitevfs.ErrFull
	}
	return n, err
}

func (f *databaseFile) Sync(sqlitevfs.SyncFlag) error {
	if err := f.File.Sync(); err != nil || !f.newJournal {
		return err
	}
	f.newJournal = false
	return f.disk.SyncDir(path.Dir(f.name))
}
