package store

import (
	"errors"
	"sync"

	"github.com/leveret-mq/leveret/internal/vfs"
)

const reserveName = "reserve"

// The reserve is a file that holds room for when the disk fills up: enough to
// write the records that are waiting, and so the settlements that free more.
type reserve struct {
	fs   vfs.FS
	size int64

	mu   sync.Mutex
	held bool
	used bool
}

// restore takes the room, if there is plenty. The keeper calls it after a
// round, so a store that never needed a segment has none to free and no reserve.
func (r *reserve) restore() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held {
		return
	}
	if free, err := r.fs.Free(); err != nil || free < 4*r.size {
		return
	}
	f, err := r.fs.Create(reserveName)
	if err != nil {
		return
	}
	_, err = f.WriteAt(make([]byte, r.size), 0)
	if r.held = errors.Join(err, f.Close()) == nil; r.held {
		r.used = false
	} else {
		_ = r.fs.Remove(reserveName)
	}
}

// spend gives the room up, and reports whether there was any.
func (r *reserve) spend() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.held || r.fs.Remove(reserveName) != nil {
		return false
	}
	r.held, r.used = false, true
	return true
}

// spent reports whether the disk filled up and has not had room since.
func (r *reserve) spent() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.used
}
