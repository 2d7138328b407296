package stream

import "github.com/leveret-mq/leveret/internal/core/spec"

const (
	// A stream's age is looked at no more often than each twentieth of its limit, within these bounds, in milliseconds.
	leastAgePause, mostAgePause = 1000, 60_000
	// commitPause is the wait for messages to be committed before they can be removed.
	commitPause = 100
)

// Retain follows an append. It returns when [Stream.RetainAll] should be called, or 0.
func (s *Stream) Retain(rules *spec.Rules, now int64) (again int64, err error) {
	again, err = s.retainBytes(rules.MaxBytes, now)
	if again == 0 && rules.MaxAge > 0 {
		again = now + rules.MaxAge
		if s.keptLast { // which may be long overdue, and can go now that it has a successor
			again = now + commitPause
		}
	}
	s.keptLast = false
	return again, err
}

func (s *Stream) retainBytes(limit, now int64) (again int64, err error) {
	if limit == spec.Unlimited || s.headroom > 0 {
		return 0, nil
	}
	below, headroom := s.lane.Surplus(limit)
	done, err := s.trim(below)
	if !done {
		return now + commitPause, err
	}
	s.headroom = headroom
	return 0, err
}

// RetainAll removes what is over either limit. It returns when it should be called again, or 0.
func (s *Stream) RetainAll(rules *spec.Rules, now int64) (again int64, err error) {
	s.headroom = 0
	again, err = s.retainBytes(rules.MaxBytes, now)
	if err != nil || rules.MaxAge == 0 {
		return again, err
	}
	below, err := s.lane.SeqAt(now - rules.MaxAge)
	if err == nil {
		_, err = s.trim(below)
	}
	s.keptLast = s.lane.End()-s.lane.Start() <= 1
	if err != nil || again != 0 || s.keptLast {
		return again, err
	}
	oldest, _ := s.lane.Oldest()
	return max(oldest.Arrival+rules.MaxAge+1, now+min(max(rules.MaxAge/20, leastAgePause), mostAgePause)), nil
}

// trim keeps the last committed message and those after it, and reports whether that has left none that should go.
func (s *Stream) trim(below uint64) (done bool, err error) {
	last := s.Visible() - 1
	return below <= last, s.lane.TrimBelow(min(below, last))
}
