package store

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/leveret-mq/leveret/internal/storage/format"

	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// A message that cannot be read is neither delivered nor skipped, so damage stops its
// lane. This file is how an operator learns of that, and gets the lane going again.

// noteRead records how the latest read of p went.
func (p *page) noteRead(err error) {
	l := p.lane.log
	if err == nil {
		delete(l.unreadable, p)
		return
	}
	if !format.IsDamage(err) && !errors.Is(err, syscall.EIO) { // such as a lack of file descriptors
		return
	}
	if l.unreadable == nil {
		l.unreadable = map[*page]error{}
	}
	l.unreadable[p] = err
	if p.lane.durable() {
		l.store.damaged.CompareAndSwap(nil, &err)
	}
}

// Damage returns why some of the log's messages could not be read, or nil.
func (l *QueueLog) Damage() (err error) {
	var first *page
	for p, cause := range l.unreadable {
		if first == nil || p.first < first.first {
			first, err = p, cause
		}
	}
	return err
}

var errOthersHaveThem = errors.New("in a cluster a damaged node gets them back from the others, so start one of those")

// SetAside takes the messages that cannot be read out of the log, and returns how many those
// were. It looks at all that the log has in the files where damage was found, and first
// copies each such file to [format.DamagedDir]. Every intact message keeps its place.
// All of this is durable after [Store.AwaitRound].
func (l *QueueLog) SetAside() (lost int, copies []string, err error) {
	for p := range l.unreadable {
		s := p.extent.segment
		if s.durable && l.store.replicated() {
			return lost, copies, errOthersHaveThem
		}
		data, copied, err := l.store.copyAside(s)
		if err != nil {
			return lost, copies, err
		}
		if copied != "" {
			copies = append(copies, copied)
		}
		before, end := l.Len(), l.streamEnd()
		for _, ln := range l.lanes {
			ln.keepIntact(s, data)
		}
		lost += before - l.Len()
		l.closeGap(end)
	}
	l.store.keeper.runNow() // to bring the manifest up to date
	return lost, copies, nil
}

// copyAside returns what can be read of a segment, and the path of a copy. A missing file has neither.
func (s *Store) copyAside(damaged *segment) (data []byte, path string, err error) {
	data, err = vfs.Rescue(s.disk, damaged.name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil
	}
	if err != nil {
		return nil, "", err
	}
	// The seed tells it from an earlier file with the same number.
	name := fmt.Sprintf("%s/%s-%08x", format.DamagedDir, strings.ReplaceAll(damaged.name, "/", "-"), damaged.seed)
	err = errors.Join(s.disk.MakeDir(format.DamagedDir), s.disk.SyncDir("."))
	if err == nil {
		err = vfs.Install(s.disk, name, data)
	}
	return data, s.disk.Path(name), err
}

// keepIntact replaces each of the lane's damaged pages in a segment, whose bytes are
// data, by a page for each run of its intact records.
func (ln *Lane) keepIntact(s *segment, data []byte) {
	var pages []*page
	for _, p := range ln.pages {
		inSegment := p.extent != nil && p.extent.segment == s
		if inSegment && p.resident && !p.flushing {
			p.flushing = true // so that it is not evicted: memory may have the only good copy
			ln.log.store.keeper.addToRescue(p)
		}
		if !inSegment || p.resident {
			pages = append(pages, p)
			continue
		}
		p.unpackSlots()
		pages = append(pages, p.intactRuns(data)...)
		p.discard()
	}
	ln.pages = pages
	ln.removeEmptyPages()
}

// intactRuns returns new pages for the live messages of p that can be read.
func (p *page) intactRuns(data []byte) (runs []*page) {
	e := p.extent
	end := min(e.end(), int64(len(data)))
	var run *page
	var previous uint64
	for offset := e.offset; offset < end; {
		s, size := p.intactSlot(data[:end], offset)
		if size == 0 || s.seq <= previous {
			run = nil
			offset++
			continue
		}
		if run == nil || len(run.slots) == maxPageSlots || run.extent.length+size > maxPageSize { // p may be a volume
			run = &page{lane: p.lane, first: s.seq, arrival: s.message.Arrival(), closed: true, extent: &extent{segment: e.segment, offset: offset, splitOff: true}}
			runs = append(runs, run)
		}
		s.message = nil
		run.addIntact(s, size, p.expiry)
		previous, offset = s.seq, offset+int64(size)
	}
	runs = slices.DeleteFunc(runs, func(run *page) bool { return run.live == 0 })
	for _, run := range runs {
		run.extent.weight = e.weight * run.extent.count / e.count
		run.evict()
		run.markManifestStale()
	}
	return runs
}

// intactSlot returns p's slot for the record at an offset, and the record's size, or 0 if it is not intact.
func (p *page) intactSlot(data []byte, offset int64) (s slot, size int) {
	seed := p.extent.segment.seed
	if !format.StartsWithRecord(data[offset:], seed) {
		return slot{}, 0
	}
	record, _ := format.ParseRecord(data[offset:], seed)
	var stored format.Stored
	ok := record.ReadStored(offset, &stored)
	m := stored.Message
	if ok && m == nil {
		m, _ = format.ParseOriginal(data[stored.Original.Offset:stored.Original.End()], seed) // nil says that it failed
	}
	if m == nil || stored.Place != p.lane.place(stored.Seq) || stored.Seq < p.first || stored.Seq > p.last {
		return slot{}, 0
	}
	s = slot{seq: stored.Seq, bodySize: uint32(len(m.Body()))}
	if p.slots != nil { // or else it is cold, and all are ready
		s.state = slotSettled
		if known := p.slot(s.seq); known != nil {
			s = *known
		}
	}
	s.message = m
	return s, record.Size
}

func (p *page) addIntact(s slot, size int, expiry int64) {
	p.slots, p.last, p.expiry = append(p.slots, s), s.seq, expiry
	p.extent.length += size
	p.extent.count++
	if s.state != slotSettled {
		p.live++
		p.lane.log.live++
	}
	if s.state == slotReady {
		p.addReady(1, int64(s.bodySize))
	}
}

func (k *keeper) addToRescue(p *page) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.toRescue = append(k.toRescue, p)
}

// rescuePages flushes the resident pages whose extents are in a damaged segment.
func (k *keeper) rescuePages() (err error) {
	k.mu.Lock()
	pages := k.toRescue
	k.toRescue = nil
	k.mu.Unlock()
	for _, durable := range []bool{true, false} {
		f := flusher{keeper: k, durable: durable}
		for _, p := range pages {
			if p.lane.durable() == durable {
				_ = f.flush(p, false) // it is resident, or was rewritten meanwhile
			}
		}
		err = errors.Join(err, f.finishSegment())
	}
	return err
}
