package format

import (
	"errors"
	"io"

	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// typicalListingSize is for guessing how much of a manifest is stale.
const typicalListingSize = 32

// A Manifest is the file that lists the extents that count, and what is left in
// each. It shows all that happened up to the last retired generation of the
// journal, and may show some of what happened later.
//
// The file is a series of changes, of which the last for each extent holds.
// Changes are appended and synced, and only then does the header's length take
// them in. So a crash leaves no torn tail, and any record that fails its checksum is damage.
//
// A Manifest is for one goroutine at a time.
type Manifest struct {
	disk          vfs.FS
	file          vfs.File // nil before the first use, and after a compaction that failed
	header        Header   // as it is in the file
	progress      Progress
	compactedSize int64 // the file's length when it held nothing stale
}

// NewManifest returns the manifest of a data directory, without touching the disk.
func NewManifest(disk vfs.FS) *Manifest { return &Manifest{disk: disk} }

// InstallManifest writes a whole manifest, durably and atomically, in place of any other.
func InstallManifest(disk vfs.FS, listings []Listing, retired uint64, clean bool) error {
	return vfs.InstallWith(disk, ManifestName, func(draft io.WriterAt) error {
		w := newManifestWriter(draft, retired, clean)
		for i := range listings {
			if err := w.add(&listings[i]); err != nil {
				return err
			}
		}
		return w.finish()
	})
}

// Retired returns the last generation of the journal that recovery does not need.
func (m *Manifest) Retired() uint64 { return m.header.ID }

// Clean reports whether the last update was that of a stop in good order.
func (m *Manifest) Clean() bool { return m.header.Clean }

// Load opens the file, and returns what [ParseManifest] does.
func (m *Manifest) Load() ([]Listing, error) {
	if err := m.ensureOpen(); err != nil {
		return nil, err
	}
	listings, err := m.reader().sorted()
	m.compactedSize = int64(len(listings)) * typicalListingSize
	return listings, err
}

func (m *Manifest) reader() manifestReader {
	return manifestReader{m.file, m.header, m.disk.Path(ManifestName), &m.progress}
}

// Update adds changes, which are records from [Listing.Append] and [AppendDrop],
// and sets the retired generation and the clean flag. After a crash the file
// shows all of that or none of it.
func (m *Manifest) Update(changes []byte, retired uint64, clean bool) error {
	if err := m.ensureOpen(); err != nil {
		return err
	}
	h := m.header
	if len(changes) > 0 {
		SetChecksums(changes, h.Seed)
		if _, err := m.file.WriteAt(changes, h.End); err != nil {
			return err
		}
		if err := vfs.Final(m.file.Sync()); err != nil {
			return err
		}
	}
	h.ID, h.Clean = retired, clean
	h.End += int64(len(changes))
	if err := h.Overwrite(m.file); err != nil {
		return err
	}
	m.header = h
	return vfs.Final(m.file.Sync())
}

// Progress returns how much of a raft log the manifest shows.
func (m *Manifest) Progress() Progress { return m.progress }

// UpdateReplica is Update for a member of a cluster.
func (m *Manifest) UpdateReplica(changes []byte, retired uint64, p Progress) error {
	err := m.Update(p.Append(changes), retired, false)
	if err == nil {
		m.progress = p
	}
	return err
}

// Bytes returns the part of the file that counts.
func (m *Manifest) Bytes() ([]byte, error) {
	if err := m.ensureOpen(); err != nil {
		return nil, err
	}
	b := make([]byte, m.header.End)
	_, err := m.file.ReadAt(b, 0)
	return b, err
}

// ensureOpen opens the file if need be. It reads the header again, because a
// compaction that failed may have left either the old file or the new one.
func (m *Manifest) ensureOpen() error {
	if m.file != nil {
		return nil
	}
	f, h, err := Open(m.disk, ManifestName, KindManifest)
	if IsDamage(err) { // another try would fail too
		return vfs.Final(err)
	}
	if err != nil {
		return err
	}
	m.file, m.header = f, h
	return nil
}

// Compact rewrites the file without its stale records, if it is more than slack
// bytes over twice its last compacted size. A caller that knows that no extent is
// left passes empty, so that a drained store does not keep a large manifest.
func (m *Manifest) Compact(slack int64, empty bool) error {
	if empty {
		m.compactedSize = 0
	}
	if m.header.End <= 2*m.compactedSize+slack {
		return nil
	}
	if err := m.ensureOpen(); err != nil {
		return err
	}
	err := vfs.InstallWith(m.disk, ManifestName, func(draft io.WriterAt) error {
		w := newManifestWriter(draft, m.header.ID, m.header.Clean)
		if err := m.reader().eachLatest(w.add); err != nil {
			return err
		}
		if m.progress != (Progress{}) {
			w.buffer = m.progress.Append(w.buffer)
		}
		return errors.Join(w.finish(), m.Close()) // Windows renames no file over one that is open
	})
	if err == nil {
		err = m.ensureOpen()
	}
	if err == nil {
		m.compactedSize = m.header.End
	}
	return err
}

// Close closes the file, if it is open.
func (m *Manifest) Close() error {
	if m.file == nil {
		return nil
	}
	f := m.file
	m.file = nil
	return f.Close()
}
