package salvage

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"

	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// A Tally is what became of one queue's messages.
type Tally struct{ Saved, Lost int }

// A Report is all that can be read of a damaged store. Unlike the live store,
// it takes memory for each message.
type Report struct {
	Damage []*format.DamageError
	Files  []string         // the names of those that hold the damage
	Queues map[uint64]Tally // by id, those with a message that is saved or lost
	LastID uint64           // the highest id of a queue that was seen, wanted or not
	// UnknownLoss says that more may be lost than the tallies show: some bytes
	// were too damaged to tell which queue they belonged to.
	UnknownLoss bool
	// MayRedeliver says that settled messages may be among the saved, because the
	// record of their settlement is lost.
	MayRedeliver bool
	// LostState says that some stored offsets are lost, or ids by which duplicates are known.
	LostState bool

	disk   vfs.FS
	wanted func(queue uint64) bool

	lanes     map[laneKey]*lane
	lastOrder int // see [candidate.order]

	manifest       format.Header // zero if the manifest's header is unreadable
	manifestUsable bool          // all of it is intact, so only the extents that it lists count

	// For the repair.
	redeliveredBelow map[uint64]uint64 // by queue; see [format.Listing]
	lastSegment      uint64            // the highest id in use
	lastGeneration   uint64            // the newest of the journal, which the repair retires
	guessedSeeds     map[uint64]uint32 // by id, of the segments that need a new header
}

// Survey reads what it can of the wanted queues in a closed store. It changes nothing.
func Survey(disk vfs.FS, wanted func(queue uint64) bool) (*Report, error) {
	r := &Report{
		Queues:           map[uint64]Tally{},
		disk:             disk,
		wanted:           wanted,
		lanes:            map[laneKey]*lane{},
		redeliveredBelow: map[uint64]uint64{},
		guessedSeeds:     map[uint64]uint32{},
	}
	// Oldest first, because the order of reading decides which record is the later.
	if err := r.surveySegments(); err != nil {
		return nil, err
	}
	if err := r.surveyJournal(); err != nil {
		return nil, err
	}
	for key, ln := range r.lanes {
		lost := ln.resolve()
		if key.lane&format.State != 0 {
			r.LostState = r.LostState || lost > 0
			continue
		}
		tally := r.Queues[key.queue]
		tally.Saved += len(ln.candidates)
		tally.Lost += lost
		if tally != (Tally{}) {
			r.Queues[key.queue] = tally
		}
		if key.lane == format.StreamLane {
			ln.closeGap()
		}
	}
	return r, nil
}

func (r *Report) addDamage(name string, offset int64, cause error) {
	r.Damage = append(r.Damage, format.Damage(r.disk, name, offset, cause))
	if !slices.Contains(r.Files, name) {
		r.Files = append(r.Files, name)
	}
}

// tolerate adds err to the report if it is damage, and returns it if it is not.
func (r *Report) tolerate(name string, err error) error {
	if damage, ok := errors.AsType[*format.DamageError](err); ok {
		r.addDamage(name, damage.Offset, damage.Cause)
		return nil
	}
	return err
}

// A file is the bytes of one of the store's files, with zeros for those that the disk cannot read.
type file struct {
	name     string
	data     []byte        // nil if the file is missing
	header   format.Header // zero unless headerOK, apart from what has been guessed
	headerOK bool
}

// readFile reads a whole file. Its absence or a bad header goes in the report, and is no error.
func (r *Report) readFile(name string, kind format.Kind) (*file, error) {
	data, err := vfs.Rescue(r.disk, name)
	if errors.Is(err, fs.ErrNotExist) {
		r.addDamage(name, 0, format.ErrMissing)
		return &file{name: name}, nil
	}
	if err != nil {
		return nil, err
	}
	h, err := format.ReadHeader(bytes.NewReader(data), r.disk.Path(name), kind)
	f := &file{name: name, data: data, header: h, headerOK: err == nil}
	return f, r.tolerate(name, err)
}

// listFiles is [format.NumberedFiles] for a directory that may be missing.
func (r *Report) listFiles(dir string) ([]string, error) {
	names, err := format.NumberedFiles(r.disk, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return names, nil
	}
	return names, err
}
