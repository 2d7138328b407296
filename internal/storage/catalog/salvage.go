package catalog

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// salvageLog reads a database with all of its log. Rows have checksums of their own,
// so a damaged page is used too, and what it has lost is sought in its last sound version.
func salvageLog(database, log []byte, revision int64) *reading {
	frames, mended := committedFrames(log, len(database), false), committedFrames(log, len(database), true)
	if len(frames)+len(mended) == 0 {
		return &reading{}
	}
	readWith := func(frames []frame) *reading { return readCopy(applyFrames(database, frames), nil, revision) }
	latest := readWith(frames)
	if latest.intact() {
		return latest
	}
	// A damaged header puts its page in another's place, or hides a commit.
	if r := readWith(mended); r.intact() {
		return r
	}
	older := readWith(slices.DeleteFunc(frames, func(f frame) bool { return f.damaged }))
	// A damaged page can even pass for a newer format, or make SQLite report an I/O error.
	if latest.err != nil || !latest.layoutVerified && older.layoutVerified {
		return older
	}
	// Not users, permissions or parameters: an old one could let someone back in, or drop messages.
	// For the same reason, no grace: it may have been broken since.
	for i := range older.Exchanges {
		older.Exchanges[i].InGrace = false
	}
	for i := range older.Queues {
		older.Queues[i].InGrace = false
	}
	latest.VHosts = append(latest.VHosts, older.VHosts...)
	latest.Exchanges = append(latest.Exchanges, older.Exchanges...)
	latest.Queues = append(latest.Queues, older.Queues...)
	latest.Bindings = append(latest.Bindings, older.Bindings...)
	latest.Audit = append(latest.Audit, older.Audit...)
	return latest
}

// salvageTables reads a database with the tables' definitions of a new one, since
// one bad byte in them hides every row. It returns failed if that does not help.
func salvageTables(failed *reading, database []byte, revision int64) *reading {
	if len(database) == 0 {
		return failed
	}
	// The page that names the format may be the damaged one, so each is tried.
	for format := int64(formatVersion); format >= 1; format-- {
		frames, err := schemaFrames(format)
		if err != nil {
			return &reading{err: err}
		}
		r := readCopy(applyFrames(database, frames), nil, revision)
		if r.err == nil && r.layoutVerified {
			r.damage = append(failed.damage[:1], r.damage...)
			return r
		}
	}
	return failed
}

// schemaFrames returns the pages that define the tables. They are all the pages
// of an empty catalog but the roots of its tables and indexes, and none ever moves.
func schemaFrames(format int64) (frames []frame, err error) {
	err = inScratch(func(scratch vfs.FS) error {
		db, err := connect(scratch, "&_pragma=journal_mode(OFF)")
		if err != nil {
			return err
		}
		var roots string
		_, err = db.Exec("BEGIN;" + schemas[format] + "COMMIT")
		if err == nil {
			err = db.QueryRow("SELECT group_concat(rootpage, ' ') FROM sqlite_schema").Scan(&roots)
		}
		if err := errors.Join(err, db.Close()); err != nil {
			return err
		}
		empty, err := vfs.ReadFile(scratch, FileName)
		for i, page := range slices.Collect(slices.Chunk(empty, pageSize)) {
			if !slices.Contains(strings.Fields(roots), strconv.Itoa(i+1)) {
				frames = append(frames, frame{number: uint32(i + 1), page: page})
			}
		}
		return err
	})
	return frames, err
}

// supersedes reports whether r is a later state of the catalog than other, or more of it.
func (r *reading) supersedes(other *reading) bool {
	if r.layoutVerified || other.layoutVerified {
		return r.layoutVerified && (!other.layoutVerified || r.state.revision >= other.state.revision)
	}
	return len(r.VHosts)+len(r.Users)+len(r.Queues) > len(other.VHosts)+len(other.Users)+len(other.Queues)
}
