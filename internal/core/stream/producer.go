package stream

import (
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/storage/store"
)

// maxProducerNames is how many a stream remembers. A new one then takes the place of the one that has been quiet the longest.
const maxProducerNames = 4096

// A Producer publishes straight to one stream. If it has a name, each of its publications
// must have a higher id than the last of that name, or it is taken for a duplicate.
type Producer struct {
	Name string
	// Gone says that the stream was deleted. The log is locked.
	Gone func()
}

// A Publication is the messages that one id stands for. There is at least one.
type Publication struct {
	ID       uint64
	Messages []message.Message
}

// Attach comes before a producer's first publication.
func (s *Stream) Attach(p *Producer) error {
	if p.Name != "" {
		if err := s.lastIDs.admit(p.Name); err != nil {
			return err
		}
	}
	if s.producers == nil {
		s.producers = map[*Producer]struct{}{}
	}
	s.producers[p] = struct{}{}
	return nil
}

// Detach undoes Attach.
func (s *Stream) Detach(p *Producer) { delete(s.producers, p) }

// Producers returns how many are attached.
func (s *Stream) Producers() int { return len(s.producers) }

// forgetQuietest makes room for one more name.
func (s *Stream) forgetQuietest() {
	quietest, seq := "", uint64(0)
	for name, r := range s.lastIDs.rows {
		if seq == 0 || r.seq < seq {
			quietest, seq = name, r.seq
		}
	}
	_, _ = s.lastIDs.delete(quietest) // if it cannot be read, the table is one row too long
}

// LastID returns the id of the last publication of a name, or 0.
func (s *Stream) LastID(name string) (uint64, error) {
	id, _, err := s.lastIDs.get(name)
	return id, err
}

// A Sieve takes duplicates out of messages that are about to be appended. It returns
// the others, and any states to store with them. After an error none is appended.
type Sieve func([]*store.Entry) ([]*store.Entry, []store.NewState, error)

// Publish appends the publications that are no duplicates, all or none of them. They
// and the duplicates' originals are safe once the position is committed. sieve may be nil.
func (s *Stream) Publish(p *Producer, publications []Publication, sieve Sieve) (store.Position, error) {
	var last row
	var known bool
	if p.Name != "" {
		if err := s.lastIDs.admit(p.Name); err != nil {
			return 0, err
		}
		last, known = s.lastIDs.rows[p.Name]
	}
	entries := make([]store.Entry, 0, len(publications))
	for _, publication := range publications {
		if duplicate := p.Name != "" && known && publication.ID <= last.value; duplicate {
			continue
		}
		last.value, known = publication.ID, true
		for _, m := range publication.Messages {
			entries = append(entries, store.Entry{Message: m})
		}
	}
	if len(entries) == 0 {
		return s.position, nil
	}
	pointers := make([]*store.Entry, len(entries))
	for i := range entries {
		pointers[i] = &entries[i]
	}
	var states []store.NewState
	var err error
	if sieve != nil {
		pointers, states, err = sieve(pointers)
	}
	if err == nil {
		err = s.appendAs(p.Name, last.value, pointers, states)
	}
	return s.position, err
}

// appendAs stores a name's last id even if the sieve has left no message.
func (s *Stream) appendAs(name string, lastID uint64, entries []*store.Entry, states []store.NewState) (err error) {
	switch {
	case name == "" && len(entries) == 0:
		return nil
	case name == "":
		_, _ = s.Append(entries, states...) // whose error the entries have too
		return entries[0].Refusal
	case len(entries) == 0:
		err = s.lastIDs.put(name, lastID)
	default:
		var seq uint64
		seq, err = s.Append(entries, append([]store.NewState{s.lastIDs.stateOf(name, lastID)}, states...)...)
		if err == nil {
			s.lastIDs.replace(name, row{lastID, seq})
		}
	}
	if len(s.lastIDs.rows) > maxProducerNames {
		s.forgetQuietest()
	}
	return err
}
