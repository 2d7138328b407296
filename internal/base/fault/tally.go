package fault

import "slices"

// maxTallied bounds a tally, since each of a million dead letters can name another queue.
const maxTallied = 10

// A Tally counts refusals by their reasons, in the order in which those first came.
type Tally []Tallied

// Tallied is one reason, and how often it was given.
type Tallied struct {
	Reason string `json:"reason"`
	Count  int    `json:"count"`
}

// Add counts some refusals. Past the first few reasons, the rest are counted together.
func (t *Tally) Add(reason string, count int) {
	at := slices.IndexFunc(*t, func(r Tallied) bool { return r.Reason == reason })
	switch {
	case count == 0:
	case at >= 0:
		(*t)[at].Count += count
	case len(*t) < maxTallied:
		*t = append(*t, Tallied{reason, count})
	case len(*t) == maxTallied:
		*t = append(*t, Tallied{"other reasons", count})
	default:
		(*t)[maxTallied].Count += count
	}
}

// Merge adds a later tally.
func (t *Tally) Merge(later Tally) {
	for _, r := range later {
		t.Add(r.Reason, r.Count)
	}
}

// First returns the first reason, or "".
func (t Tally) First() string {
	if len(t) == 0 {
		return ""
	}
	return t[0].Reason
}
