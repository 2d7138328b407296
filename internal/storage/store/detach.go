package store

import (
	"errors"

	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// A Detachment makes a closed replica the store of a single node, by writing the entries that it
// still needs as a journal. That takes no intact segment or manifest, so a repair can follow.
type Detachment struct {
	// After is the index of the last entry that is not needed. It is 0 if the manifest is damaged.
	After uint64
	// Done says that the store is a single node's already.
	Done bool

	journalDraft
	listings []format.Listing
}

// BeginDetachment changes nothing.
func BeginDetachment(disk vfs.FS) (*Detachment, error) {
	manifest := format.NewManifest(disk)
	listings, err := manifest.Load()
	d := &Detachment{journalDraft: newJournalDraft(disk, manifest.Retired()), listings: listings}
	if err == nil {
		d.After = manifest.Progress().Retired
		d.Done = d.After == 0
	}
	if format.IsDamage(err) {
		err = nil
	}
	return d, errors.Join(err, manifest.Close())
}

// Finish completes the journal, and then takes the raft log's index out of the manifest.
func (d *Detachment) Finish() error {
	if err := d.finish(); err != nil || d.After == 0 {
		return err
	}
	return format.InstallManifest(d.disk, d.listings, d.retired, false)
}
