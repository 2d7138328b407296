package console

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/api"
)

// matches finds again, step by step, the messages that a search counted. It takes no more than that many,
// and none that came later. So an action touches nothing that the user has not agreed to, nor its own copies.
type matches struct {
	*holder
	counted int
	newest  uint64

	matchesState
	finished bool
}

type matchesState struct {
	Cursor string
	Taken  int
}

func (h *holder) matches() (*matches, error) {
	v := h.visit
	counted, countErr := strconv.Atoi(v.get("matches"))
	newest, newestErr := strconv.ParseUint(v.get("newest"), 10, 64)
	if cmp.Or(countErr, newestErr) != nil || counted < 1 || v.conditions().Given() == nil {
		return nil, invalid("this address names no matches of a search; search again")
	}
	return &matches{holder: h, counted: counted, newest: newest}, nil
}

// next takes one step, which finds at most so many.
func (m *matches) next(most int) ([]queue.Match, error) {
	search, err := m.visit.conditions().search(m.Cursor)
	if err != nil {
		return nil, err
	}
	search.Count = min(most, m.counted-m.Taken, topology.MaxPage)
	found, err := m.search(&search)
	if err != nil {
		return nil, err
	}
	earlier := slices.DeleteFunc(found.Matches, func(match queue.Match) bool { return match.Handle.Seq > m.newest })
	m.Cursor = api.FormatPlace(found.Next)
	m.Taken += len(earlier)
	m.finished = m.Cursor == "" || m.Taken >= m.counted
	return earlier, nil
}

// nextHandles returns as many as one request should deal with.
func (m *matches) nextHandles() (handles []string, err error) {
	for step := 0; step < searchesPerRequest && !m.finished && len(handles) < topology.MaxPage; step++ {
		found, err := m.next(topology.MaxPage - len(handles))
		if err != nil {
			return nil, err
		}
		for _, match := range found {
			handles = append(handles, api.FormatHandle(match.Handle))
		}
	}
	return handles, nil
}
