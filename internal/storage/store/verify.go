package store

import (
	"errors"

	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// Verify reads a closed store as a start would, and then every message in it.
// It returns how many each queue has, or the first fault. It changes nothing.
// After a fault, package salvage can tell what is left.
func Verify(disk vfs.FS, queues Queues) (messages map[uint64]int, err error) {
	if fresh, err := isNew(disk, queues); err != nil || fresh {
		return nil, err
	}
	return verify(newRecovery(disk, queues, Options{}), (*recovery).read)
}

// VerifyReplica is Verify for a cluster's member. Its latest messages are in the raft log, so it counts none.
func VerifyReplica(disk vfs.FS, queues Queues) error {
	_, err := verify(newRecovery(disk, queues, Options{}), (*recovery).readManifest)
	return err
}

func verify(r *recovery, read func(*recovery) error) (messages map[uint64]int, err error) {
	defer func() { err = errors.Join(err, r.closeFiles()) }()
	if err := read(r); err != nil {
		return nil, err
	}
	messages = map[uint64]int{}
	for id, l := range r.logs {
		for _, ln := range l.lanes {
			for _, p := range ln.pages {
				if err := p.check(); err != nil {
					return nil, err
				}
				p.slots, l.justLoaded = nil, nil // frees the messages; the page is not used again
			}
		}
		messages[id] = l.Len()
	}
	return messages, nil
}
