package store

import (
	"errors"
	"slices"

	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// A volumeDraft is a volume that is being written. That takes too long for a round, so it has a goroutine of
// its own, which reads the stream as any reader does. The keeper then puts it in place of the pages that it copied.
type volumeDraft struct {
	lane   *Lane
	seqs   seqRange
	writer *segmentWriter

	// These are the goroutine's until done is closed.
	done   chan struct{}
	blocks []format.Block
	extent *extent
	err    error
}

var errStreamChanged = errors.New("the stream has lost the messages")

// noteStreamPage is told of each page that is listed. A stream is looked at again when it has grown by an eighth of a volume.
func (k *keeper) noteStreamPage(p *page) {
	ln := p.lane
	if ln.id != StreamLane || p.isVolume() {
		return
	}
	enough := uint32(k.store.volumeSize() / 8)
	if ln.newlyFlushed < enough {
		ln.newlyFlushed += uint32(min(p.storedSize(), int64(enough)))
		if ln.newlyFlushed >= enough {
			k.longStreams = append(k.longStreams, ln)
		}
	}
}

// tendVolumes installs the draft if it is finished, and begins the next. A volume only saves memory, so a failure stops nothing.
func (k *keeper) tendVolumes() {
	if d := k.draft; d != nil {
		select {
		case <-d.done:
			k.finishDraft(d)
		default:
			return
		}
	}
	for k.draft == nil && len(k.longStreams) > 0 {
		ln := k.longStreams[0]
		k.longStreams = slices.Delete(k.longStreams, 0, 1)
		room, err := k.store.Room()
		seqs, due := ln.nextVolume()
		if due && (err != nil || room > 2*(k.store.options.LowSpace+k.store.volumeSize())) {
			k.beginDraft(ln, seqs)
		} else {
			ln.newlyFlushed = 0
		}
	}
}

// nextVolume returns the messages of the oldest pages that no volume follows, if as many bytes would stay in pages.
// So a stream whose retention keeps it short is not copied at all.
func (ln *Lane) nextVolume() (seqs seqRange, due bool) {
	ln.log.Lock()
	defer ln.log.Unlock()
	flushed := ln.pages[:len(ln.pages)-len(ln.unflushedPages())]
	start, volumeSize := len(flushed), ln.log.store.volumeSize()
	var size int64
	for ; start > 0 && consecutive(flushed[start-1:min(start+1, len(flushed))]); start-- {
		size += flushed[start-1].storedSize()
	}
	if size < 2*volumeSize || len(ln.log.unreadable) > 0 {
		return seqs, false
	}
	seqs.first, size = flushed[start].first, 0
	for i := start; size < volumeSize; i++ {
		seqs.last, size = flushed[i].last, size+flushed[i].storedSize()
	}
	return seqs, true
}

// consecutive reports whether some neighbours are flushed pages, and no volumes, that leave out no number.
func consecutive(pages []*page) bool {
	for i, p := range pages {
		first, _ := p.firstLive()
		if p.extent == nil || p.isVolume() || p.flushing || p.live != int(p.last-first+1) || i > 0 && first != pages[i-1].last+1 {
			return false
		}
	}
	return true
}

func (k *keeper) beginDraft(ln *Lane, seqs seqRange) {
	d := &volumeDraft{lane: ln, seqs: seqs, writer: newSegmentWriter(k.store, k.nextSegmentID, true, nil), done: make(chan struct{})}
	k.nextSegmentID++
	k.draft = d
	k.store.keeperDone.Go(func() {
		d.err = d.write()
		if d.err != nil {
			d.writer.abandon()
		}
		d.writer.buffer = nil
		close(d.done)
		k.runNow()
	})
}

func (d *volumeDraft) write() error {
	w := d.writer
	d.extent = &extent{segment: w.segment, offset: w.size()}
	read := StreamRead{KeepOpen: true, Borrow: true}
	defer read.Close()
	for at := (StreamPlace{Seq: d.seqs.first}); at.Seq <= d.seqs.last; {
		items, err := d.read(&read, at)
		if err != nil {
			return err
		}
		for _, item := range items {
			d.add(item)
		}
		if len(w.buffer) >= segmentWriteSize {
			if err := w.writeBuffer(); err != nil {
				return err
			}
		}
		at = read.After(len(items))
	}
	e := d.extent
	if e.count == 0 {
		return errStreamChanged
	}
	e.length = int(w.size() - e.offset)
	w.buffer = format.AppendIndex(w.buffer, d.blocks)
	e.indexSize = int32(w.size() - e.end())
	e.weight = e.length + int(e.indexSize)
	return w.finish()
}

func (d *volumeDraft) read(read *StreamRead, at StreamPlace) ([]Item, error) {
	l := d.lane.log
	select {
	case <-l.store.closing:
		return nil, ErrClosed
	default:
	}
	l.Lock()
	more := read.Begin(d.lane, at, d.seqs.last+1, maxPageSize)
	l.Unlock()
	if !more {
		return nil, errStreamChanged
	}
	items, err := read.Run()
	l.Lock()
	defer l.Unlock()
	read.End()
	if err == nil && len(items) > 0 && items[0].Seq != at.Seq && d.extent.count > 0 {
		return nil, errStreamChanged
	}
	return items, err
}

func (d *volumeDraft) add(item Item) {
	w := d.writer
	if len(d.blocks) == 0 || w.size()-d.blocks[len(d.blocks)-1].Offset >= blockSize {
		d.blocks = append(d.blocks, format.Block{Seq: item.Seq, Offset: w.size(), Arrival: item.Message.Arrival()})
	}
	w.buffer = format.AppendMessage(w.buffer, d.lane.place(item.Seq), item.Message)
	d.extent.count++
}

func (k *keeper) finishDraft(d *volumeDraft) {
	k.draft = nil
	if d.err == nil {
		d.err = d.install()
		if d.err != nil {
			d.writer.abandon()
		}
	}
	if d.err == nil {
		k.segments[d.writer.segment.id] = d.writer.segment
		k.longStreams = append(k.longStreams, d.lane)
		return
	}
	d.lane.newlyFlushed = 0
	if vfs.IsFinal(d.err) {
		k.store.Fail(d.err)
	} else if !errors.Is(d.err, errStreamChanged) {
		k.store.logger.Warn("could not copy a stream's older messages to a file of their own", "error", d.err)
	}
}

// install replaces the pages that were copied, or what retention has left of them.
func (d *volumeDraft) install() error {
	ln := d.lane
	ln.log.Lock()
	defer ln.log.Unlock()
	start, end := ln.pageIndex(d.blocks[0].Seq), ln.pageIndex(d.seqs.last+1)
	pages := ln.pages[start:end]
	if len(pages) == 0 || pages[len(pages)-1].last != d.seqs.last || !consecutive(pages) {
		return errStreamChanged
	}
	v := &page{lane: ln, last: d.seqs.last, arrival: d.blocks[0].Arrival, closed: true}
	v.first, _ = pages[0].firstLive()
	if v.first < d.blocks[0].Seq {
		return errStreamChanged
	}
	for _, p := range pages {
		v.live += p.live
		v.addReady(p.ready, p.readyBytes)
		p.discard()
	}
	ln.log.live += v.live
	ln.pages, ln.readyFrom = slices.Replace(ln.pages, start, end, v), 0
	d.extent.assignTo(v)
	v.markManifestStale()
	return nil
}
