package catalog_test

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/storage/catalog"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

var endings = []string{"stopped", "killed"}

// installFormat1 gives a disk the catalog of a release that was stopped or killed.
func installFormat1(t *testing.T, disk vfs.FS, ending string) {
	t.Helper()
	archive, err := zip.OpenReader("../../../tests/upgrade/testdata/3fd8b43-" + ending + ".zip")
	check.OK(t, err)
	defer archive.Close()
	for _, name := range catalog.Files() {
		contents, err := fs.ReadFile(archive, name)
		if !errors.Is(err, fs.ErrNotExist) { // a clean stop leaves no log
			check.OK(t, errors.Join(err, vfs.Install(disk, name, contents)))
		}
	}
}

func format1(t *testing.T, ending string) *sim.Disk {
	disk := sim.New()
	installFormat1(t, disk, ending)
	return disk
}

// formatOf returns the user_version in the header of catalog.db.
func formatOf(disk *sim.Disk) uint32 { return binary.BigEndian.Uint32(disk.Files()["catalog.db"][60:]) }

func TestMigrationMovesStateIntoColumns(t *testing.T) {
	for _, ending := range endings {
		disk, err := vfs.OpenDisk(t.TempDir())
		check.OK(t, err)
		installFormat1(t, disk, ending)
		c, d, err := catalog.Open(disk, nil)
		check.OK(t, err)

		delayLogs := map[string]int64{}
		for _, x := range d.Exchanges {
			check.Equal(t, []bool{x.Durable, x.InGrace}, []bool{true, false})
			if x.DelayLog != 0 {
				delayLogs[x.Name] = x.DelayLog
			}
		}
		check.Equal(t, delayLogs, map[string]int64{"later": 19})
		check.Equal(t, []int64{d.LastQueueID, c.IDs().NewLogID()}, []int64{19, 20})
		check.Equal(t, c.IDs().NewID() > d.Bindings[len(d.Bindings)-1].ID, true)
		for _, q := range d.Queues {
			check.Equal(t, q.InGrace, q.Name == "long-grace" || q.Name == "brief-grace")
			want := []any{"", 0, 0}
			if q.Name == "parked" {
				want = []any{"park", 16, 32}
			}
			check.Equal(t, []any{q.OnOwnerExit, len(q.TokenSalt), len(q.TokenHash)}, want)
		}
		check.Equal(t, []int{len(d.VHosts), len(d.Exchanges), len(d.Queues), len(d.Users)}, []int{2, 15, 17, 2})
		var components []string
		for _, p := range d.Parameters {
			components = append(components, p.Component)
		}
		check.Equal(t, components, []string{"global", "vhost-options", "policy"})

		i := slices.IndexFunc(d.Events, func(e catalog.Event) bool { return e.Action == "deleted" })
		e := d.Events[i]
		check.Equal(t, []any{e.Number, e.VHostID, e.VHost, e.Kind, e.Name, e.User, e.Messages},
			[]any{int64(i), int64(1), "/", "queue", "deleted", "guest", int64(1)})
		check.Equal(t, []bool{e.Rule != "", e.Connection != "", e.ID == time.Unix(0, e.Time).UnixMicro()}, []bool{true, true, true})

		check.OK(t, errors.Join(commit(c, addQueue("new")), c.Close()))
		c, d, err = catalog.Open(disk, nil)
		check.OK(t, err)
		check.Equal(t, []any{len(d.Queues), d.LastQueueID}, []any{18, int64(21)})
		check.OK(t, c.Close())
	}
}

func TestPowerCutDuringMigrationLosesNothing(t *testing.T) {
	for _, ending := range endings {
		disk := format1(t, ending)
		start := disk.Now()
		want := mustLoad(t, disk)
		formats := map[uint32]bool{}
		for cut := range disk.Cuts() {
			// Most operations write one more page, so a sample of those will do.
			if cut.After < start || cut.Last.Kind == sim.Write && cut.After%5 != 0 {
				continue
			}
			for _, after := range []*sim.Disk{cut.Kill(), cut.PowerCut(uint64(cut.After))} {
				formats[formatOf(after)] = true
				check.Equal(t, mustLoad(t, after), want)
			}
		}
		check.Equal(t, slices.Sorted(maps.Keys(formats)), []uint32{1, 2})
	}
}

func TestFullDiskDuringMigrationLosesNothing(t *testing.T) {
	refused := map[string]bool{}
	for _, ending := range endings {
		want := mustLoad(t, format1(t, ending))
		for free := int64(0); free < 160<<10; free += 20 << 10 {
			disk := format1(t, ending)
			disk.SetFree(free)
			if err := check.Err(load(disk)); err != nil {
				refused[ending] = true
				check.Equal(t, []any{vfs.IsFull(err), formatOf(disk)}, []any{true, uint32(1)})
			}
			disk.SetFree(1 << 20)
			check.Equal(t, mustLoad(t, disk), want)
		}
	}
	check.Equal(t, refused, map[string]bool{"killed": true, "stopped": true})
}

func TestDamagedFormat1IsRepairedAndNotMigrated(t *testing.T) {
	disk := format1(t, "stopped")
	want, database := mustLoad(t, disk.Kill()), disk.Files()["catalog.db"]
	damaged := bytes.ReplaceAll(database, []byte(`"max-length":2`), []byte(`"max-length":3`))
	check.OK(t, vfs.Install(disk, "catalog.db", damaged))
	check.Equal(t, errors.As(check.Err(load(disk)), new(*catalog.DamageError)), true)
	d, damage, err := catalog.Examine(disk)
	check.OK(t, err)
	check.Equal(t, []any{len(damage), bytes.Equal(disk.Files()["catalog.db"], damaged)}, []any{1, true})
	check.OK(t, catalog.Rebuild(disk, d, nil))
	want.Parameters = want.Parameters[:2]
	check.Equal(t, mustLoad(t, disk), want)
}

func TestDamagedLogOfFormat1IsSalvaged(t *testing.T) {
	disk := format1(t, "killed")
	check.Equal(t, repairWithLog(t, disk, flipped(disk.Files()[logName], logHeader+3)), mustLoad(t, disk.Kill()))
}

func TestDamagedTableDefinitionCostsNoRowBeforeOrAfterMigration(t *testing.T) {
	migrated := format1(t, "stopped")
	want := mustLoad(t, migrated)
	for _, disk := range []*sim.Disk{format1(t, "stopped"), migrated} {
		database := disk.Files()["catalog.db"]
		check.OK(t, vfs.Install(disk, "catalog.db", flipped(database, bytes.LastIndex(database, []byte("CREATE TABLE vhosts")))))
		d, damage, err := catalog.Examine(disk)
		check.OK(t, err)
		check.Equal(t, len(damage), 1)
		check.OK(t, catalog.Rebuild(disk, d, nil))
		check.Equal(t, mustLoad(t, disk), want)
	}
}

// The store may hold queues that a damaged catalog has forgotten.
func TestRepairOfFormat1GivesDelayLogsIDsAboveTheStores(t *testing.T) {
	disk := format1(t, "killed")
	d, damage, err := catalog.Examine(disk)
	check.OK(t, err)
	later := slices.IndexFunc(d.Exchanges, func(x catalog.Exchange) bool { return x.Name == "later" })
	check.Equal(t, []any{len(damage), d.LastQueueID, d.Exchanges[later].DelayLog}, []any{0, int64(18), int64(0)})
	d.LastQueueID = 30
	check.OK(t, catalog.Rebuild(disk, d, func(ids *catalog.IDs) (*catalog.Change, error) {
		var c catalog.Change
		addQueue("completion")(&c, ids)
		return &c, nil
	}))
	d = mustLoad(t, disk)
	check.Equal(t, []int64{d.Exchanges[later].DelayLog, d.Queues[len(d.Queues)-1].ID}, []int64{31, 32})
}
