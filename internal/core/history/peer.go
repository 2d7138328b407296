package history

import (
	"slices"
	"sync"
)

// Inventory lists the store's frames, for [Store.Meet] on another member.
func (s *Store) Inventory() (list []byte) {
	frames, _ := s.all()
	for _, fr := range frames {
		list = fr.appendTo(list, 0)
	}
	return list
}

// all returns the frames, coarsest first, and a channel that is closed when there is another.
func (s *Store) all() (frames []*frame, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, files := range slices.Backward(s.files[:]) {
		for _, f := range files {
			frames = append(frames, f.frames...)
		}
	}
	return frames, s.changed
}

// A Peer is another member's store, as far as this one knows it. One goroutine may give while another takes.
type Peer struct {
	store *Store

	mu  sync.Mutex
	has map[head]bool
}

// Meet starts an exchange with a member that has sent its inventory.
func (s *Store) Meet(inventory []byte) *Peer {
	p := &Peer{store: s, has: map[head]bool{}}
	for row := range slices.Chunk(inventory, headSize) {
		p.note(row)
	}
	return p
}

// note records that the peer has the frame that starts with these bytes.
func (p *Peer) note(start []byte) {
	if len(start) < headSize {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if h, _, ok := parseHead(start); ok {
		p.has[h] = true
	}
}

// Take stores a frame from the peer. After an error, the exchange must start again for the frame to come again.
func (p *Peer) Take(frame []byte) error {
	p.note(frame)
	return p.store.add(frame)
}

// Give sends each frame that the peer lacks, and returns a channel that is closed when there may be more.
func (p *Peer) Give(send func(frame []byte) error) (more <-chan struct{}, err error) {
	frames, more := p.store.all()
	in := frameFile{disk: p.store.disk}
	defer in.close()
	for _, fr := range p.lacking(frames) {
		whole, err := in.readWhole(fr)
		if err == nil {
			err = send(whole)
		} else {
			err = p.store.dropIfLost(fr, err)
		}
		if err != nil {
			return nil, err
		}
	}
	return more, nil
}

// lacking returns those of the frames that the peer lacks. From then on it counts as having these frames and no others.
func (p *Peer) lacking(frames []*frame) []*frame {
	p.mu.Lock()
	defer p.mu.Unlock()
	had := p.has
	p.has = make(map[head]bool, len(frames))
	return slices.DeleteFunc(frames, func(fr *frame) bool {
		p.has[fr.head] = true
		return had[fr.head]
	})
}

// readWhole checks all of the frame, or else the peer would refuse it again and again.
func (o *frameFile) readWhole(fr *frame) ([]byte, error) {
	file, err := o.of(fr)
	if err != nil {
		return nil, err
	}
	whole := make([]byte, fr.size())
	if err := readAt(file, whole, fr.offset); err != nil {
		return nil, err
	}
	_, err = parseFrame(whole)
	return whole, err
}
