package catalog

import (
	"errors"
	"os"
	"slices"

	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// Files are the names under which a catalog keeps anything of value.
func Files() []string { return []string{FileName, logName, stampName} }

// inScratch runs f in a private, temporary directory. SQLite cannot read a
// database that has a log without making files beside it.
func inScratch(f func(scratch vfs.FS) error) error {
	dir, err := os.MkdirTemp("", "leveret-catalog")
	if err != nil {
		return err
	}
	scratch, err := vfs.OpenDisk(dir)
	if err == nil {
		err = f(scratch)
	}
	return errors.Join(err, os.RemoveAll(dir))
}

// keep drops the rows that fail the test or repeat a key, and returns the keys of the rest.
func keep[Row any, Key comparable](rows *[]Row, test func(Row) (Key, bool)) map[Key]bool {
	keys := map[Key]bool{}
	*rows = slices.DeleteFunc(*rows, func(r Row) bool {
		key, ok := test(r)
		if !ok || keys[key] {
			return true
		}
		keys[key] = true
		return false
	})
	return keys
}

// dropDangling also keeps only the first row of those that have one id or one name.
func (d *Definitions) dropDangling() {
	type name struct {
		vhost int64
		name  string
	}
	keep(&d.VHosts, func(r VHost) (string, bool) { return r.Name, true })
	keep(&d.Exchanges, func(r Exchange) (name, bool) { return name{r.VHost, r.Name}, true })
	keep(&d.Queues, func(r Queue) (name, bool) { return name{r.VHost, r.Name}, true })
	vhosts := keep(&d.VHosts, func(r VHost) (int64, bool) { return r.ID, true })
	users := keep(&d.Users, func(r User) (string, bool) { return r.Name, true })
	exchanges := keep(&d.Exchanges, func(r Exchange) (int64, bool) { return r.ID, vhosts[r.VHost] })
	queues := keep(&d.Queues, func(r Queue) (int64, bool) { return r.ID, vhosts[r.VHost] })
	keep(&d.Bindings, func(r Binding) (int64, bool) {
		return r.ID, exchanges[r.Source] && (queues[r.ToQueue] || exchanges[r.ToExchange])
	})
	keep(&d.Permissions, func(r Permission) (Permission, bool) { return r, users[r.User] && vhosts[r.VHost] })
	keep(&d.TopicPermissions, func(r TopicPermission) (TopicPermission, bool) { return r, users[r.User] && vhosts[r.VHost] })
	keep(&d.Events, func(r Event) (int64, bool) { return r.Number, true })
	keep(&d.Audit, func(r AuditRecord) (int64, bool) { return r.Number, true })
	keep(&d.Parameters, func(r Parameter) (Parameter, bool) {
		return r, (r.User == "" || users[r.User]) && (r.VHost == 0 || vhosts[r.VHost])
	})
}

// Rebuild replaces a closed catalog with one of these rows and what complete adds, if it is not nil.
// If it is interrupted, [Examine] finds the old catalog or the new.
func Rebuild(disk vfs.FS, d *Definitions, complete Seed) error {
	err := inScratch(func(scratch vfs.FS) error {
		c, _, err := Open(scratch, func(ids *IDs) (*Change, error) {
			change := d.asChange(ids)
			if complete == nil {
				return change, nil
			}
			completion, err := complete(ids)
			change.add(completion)
			return change, err
		})
		if err != nil {
			return err
		}
		if err := c.Close(); err != nil {
			return err
		}
		contents, err := vfs.ReadFile(scratch, FileName)
		if err != nil {
			return err
		}
		return vfs.Install(disk, rebuiltName, contents)
	})
	if err != nil {
		return err
	}
	return adoptRebuilt(disk)
}

// adoptRebuilt puts the file of rebuiltName, whose name is synced, in the catalog's place.
func adoptRebuilt(disk vfs.FS) error {
	// What belongs to the old database must never be applied to the new one.
	for _, name := range []string{logName, FileName + "-journal", FileName + "-shm", stampName} {
		if err := vfs.Discard(disk, name); err != nil {
			return err
		}
	}
	if err := vfs.SyncNames(disk, "."); err != nil {
		return err
	}
	if err := disk.Rename(rebuiltName, FileName); err != nil {
		return err
	}
	return vfs.SyncNames(disk, ".")
}

// asChange returns the change that fills an empty catalog with d, and raises ids above those in d.
func (d *Definitions) asChange(ids *IDs) *Change {
	own := *d
	own.Exchanges = slices.Clone(d.Exchanges)
	change, last := own.puts()
	ids.raise(last)
	assignDelayLogs(own.Exchanges, ids) // last, when every id in use is known
	return change
}

// puts returns a change that points into d and fills an empty catalog with it, and the highest ids.
func (d *Definitions) puts() (*Change, counters) {
	change, last := new(Change), counters{d.lastID, d.LastQueueID}
	putAll(change, &last, d.VHosts)
	putAll(change, &last, d.Exchanges)
	putAll(change, &last, d.Queues)
	putAll(change, &last, d.Bindings)
	putAll(change, &last, d.Users)
	putAll(change, &last, d.Permissions)
	putAll(change, &last, d.TopicPermissions)
	putAll(change, &last, d.Parameters)
	putAll(change, &last, d.Events)
	putAll(change, &last, d.Audit)
	change.SetClock(d.Clock)
	change.SetProvisionalGuest(d.ProvisionalGuest)
	change.add(raiseCounters(last))
	return change, last
}

// putAll adds puts that point into rows, and raises last to cover their ids.
func putAll[Row any, P interface {
	*Row
	row
}](change *Change, last *counters, rows []Row) {
	for i := range rows {
		r := P(&rows[i])
		change.add(put{r})
		last.cover(r)
	}
}
