package stream

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/core/spec"
)

// A group is the readers with one name. One of them is active: the oldest or, in a
// super stream, the one whose place among them follows from the partition's.
type group struct {
	members   []*Reader // oldest first
	partition int
	chosen    *Reader // it is active, or has been asked to begin or to stop
	stopping  bool    // it has been asked to stop, and the next waits for its answer
}

func (s *Stream) joinGroup(r *Reader) {
	if s.groups[r.Group] == nil {
		if s.groups == nil {
			s.groups = map[string]*group{}
		}
		s.groups[r.Group] = &group{partition: r.Partition}
	}
	g := s.groups[r.Group]
	g.members = append(g.members, r)
	g.choose()
}

func (s *Stream) leaveGroup(r *Reader) {
	g := s.groups[r.Group]
	if g == nil {
		return
	}
	g.members = slices.DeleteFunc(g.members, func(member *Reader) bool { return member == r })
	if g.chosen == r {
		g.chosen, g.stopping = nil, false
	}
	if len(g.members) == 0 {
		delete(s.groups, r.Group)
	} else {
		g.choose()
	}
}

// Disband comes before all readers are closed, so that none is activated meanwhile.
func (s *Stream) Disband() { s.groups = nil }

func (g *group) choose() {
	next := g.members[g.partition%len(g.members)]
	if g.stopping || g.chosen == next {
		return
	}
	if present := g.chosen; present != nil {
		present.stop()
		if present.Answers { // so that it can store its offset first
			g.stopping = true
			present.ask(false)
			return
		}
	}
	g.chosen = next
	if next.Answers {
		next.ask(true)
		return
	}
	start := next.Start
	if stored, found, _ := next.stream.StoredOffset(next.Group); found { // Open has loaded them
		start = spec.StreamStart{Kind: spec.AtOffset, Offset: stored}
	}
	next.begin(&start)
}

func (r *Reader) ask(active bool) {
	r.unanswered++
	r.Sink.Activate(active)
}

// Answered is the client's answer to [Sink.Activate]. With no start, a reader
// that is to begin goes on from where it stopped, or begins as its spec says.
func (r *Reader) Answered(start *spec.StreamStart) {
	if r.closed || r.unanswered == 0 {
		return
	}
	r.unanswered--
	g := r.stream.groups[r.Group]
	switch {
	case r.unanswered > 0 || g == nil: // only the last question counts
	case g.stopping:
		g.chosen, g.stopping = nil, false
		g.choose()
	case start == nil && r.at.Seq == 0:
		r.begin(&r.Start)
	default:
		r.begin(start)
	}
}
