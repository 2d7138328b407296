package store

import (
	"bytes"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func (r *rig) beginBackup() *Backup {
	r.t.Helper()
	b, err := r.BeginBackup(nil)
	check.OK(r.t, err)
	b.Cut()
	check.OK(r.t, b.AwaitCommit(nil))
	return b
}

// finishBackup returns the disk that it restores to.
func finishBackup(b *Backup) (*sim.Disk, error) {
	defer b.Close()
	disk := sim.New()
	err := format.MakeDirs(disk)
	for _, f := range b.Segments {
		var file bytes.Buffer
		err = errors.Join(err, b.CopySegment(f, &file), vfs.Install(disk, format.SegmentName(f.ID), file.Bytes()))
	}
	return disk, errors.Join(err, InstallBackup(disk, b.Manifest, b.Tail))
}

func (r *rig) fill() {
	const count = 200
	for n := range count {
		r.publish(text(n, 1000), Durable, 1)
	}
	r.commit()
	r.rest()
}

func (r *rig) restartOnBackup(b *Backup) {
	r.t.Helper()
	disk, err := finishBackup(b)
	check.OK(r.t, err)
	r.restartOn(disk)
}

func TestBackupKeepsMessagesThatMoveWhileItBegins(t *testing.T) {
	simulate(t, 3, small, func(t *testing.T, r *rig) {
		r.fill()
		moveFive := sync.OnceFunc(func() {
			for n := range 5 {
				r.append(text(n, 1000), Durable, 2, 3)
			}
			r.mustPop(1, Durable, 5)
		})
		r.disk.Intercept(func(op sim.Op) error {
			if op.Kind == sim.Sync && strings.HasPrefix(op.Name, format.SegmentDir) {
				moveFive()
			}
			return nil
		})
		r.restartOnBackup(r.beginBackup())
		check.Equal(t, r.drain(1), upTo(200)[5:])
		check.Equal(t, r.drain(2), upTo(5))
		check.Equal(t, r.drain(3), upTo(5))
	})
}

func TestBackupKeepsItsSegmentsOnlyUntilTheyAreCopied(t *testing.T) {
	simulate(t, 1, small, func(t *testing.T, r *rig) {
		r.fill()
		b := r.beginBackup()
		check.Equal(t, check.Err(r.BeginBackup(nil)), ErrBackupRunning)
		held := r.sizeOf(format.SegmentDir)
		r.fill()
		r.drain(1)
		r.rest()
		check.Equal(t, r.sizeOf(format.SegmentDir), held)
		disk, err := finishBackup(b)
		check.OK(t, err)
		r.rest()
		check.Equal(t, r.sizeOf(format.SegmentDir), 0)
		r.restartOn(disk)
		check.Equal(t, r.drain(1), upTo(200))
	})
}

func TestStalledBackupGivesWayWhenTheDiskIsShort(t *testing.T) {
	options := small
	options.LowSpace = 1 << 20
	simulate(t, 1, options, func(t *testing.T, r *rig) {
		r.fill()
		b := r.beginBackup()
		r.drain(1)
		r.rest()
		r.disk.SetFree(options.LowSpace)
		r.rest()
		check.Equal(t, r.sizeOf(format.SegmentDir), 0)
		check.Equal(t, errors.Is(check.Err(finishBackup(b)), ErrBackupInTheWay), true)
	})
}

// A backup ends a generation early, or finds it empty.
func TestPowerCutsAroundBackupsLoseNothing(t *testing.T) {
	simulate(t, 1, small, func(t *testing.T, r *rig) {
		var committedAt []int
		for n := range 4 {
			r.beginBackup().Close()
			r.beginBackup().Close()
			r.publish(text(n, 100), Durable, 1)
			r.commit()
			committedAt = append(committedAt, r.disk.Now())
		}
		r.abandon()
		for cut := range r.disk.Cuts() {
			if cut.After < committedAt[0] {
				continue
			}
			r.restartOn(cut.PowerCut(uint64(cut.After)))
			got := r.drain(1)
			check.Equal(t, got, upTo(len(got)))
			if len(got) < len(committedAt) && committedAt[len(got)] <= cut.After {
				t.Fatalf("a cut at %d lost message %d", cut.After, len(got))
			}
		}
	})
}
