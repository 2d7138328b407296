package events

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

// What operators and clients do to queues gets only so many lines of the log in a minute.
// A change to access or to a setting always gets its line.
const (
	linesPerShare = 100
	linesPerList  = 1000
	// summaryDelay is how long the totals of a run wait, and the count of the lines that were left out.
	summaryDelay = 10 * time.Second
)

// An allowance is the lines that one list has had in one minute.
type allowance struct {
	until   time.Time
	lines   int
	byShare map[share]int
}

func (a *allowance) take(s share, now time.Time) bool {
	if !now.Before(a.until) {
		*a = allowance{until: now.Add(time.Minute), byShare: map[share]int{}}
	}
	if a.lines == linesPerList || a.byShare[s] == linesPerShare {
		return false
	}
	a.lines++
	a.byShare[s]++
	return true
}

// A reporter writes audit records to the broker's log.
type reporter struct {
	logger *slog.Logger

	mu         sync.Mutex
	allowances [lists]allowance
	runs       map[run]*Event // that have gone on since their last line
	leftOut    int
	timer      *time.Timer // nil unless a summary is due
}

func (r *reporter) report(e *Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key, _ := runOf(e)
	if waiting := r.runs[key]; e.Count > 1 && (waiting != nil || len(r.runs) < linesPerList) {
		if waiting == nil || waiting.ID < e.ID {
			r.runs[key] = e
		}
	} else {
		r.write(e)
	}
	if r.timer == nil && len(r.runs)+r.leftOut > 0 {
		r.timer = time.AfterFunc(summaryDelay, r.summarise)
	}
}

// summarise writes what has been held back.
func (r *reporter) summarise() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range slices.SortedFunc(maps.Values(r.runs), func(a, b *Event) int { return cmp.Compare(a.ID, b.ID) }) {
		r.write(e)
	}
	if r.leftOut > 0 {
		r.logger.Warn("too many audit records to log each; 'leveret events --audit' has the latest", "left_out", r.leftOut)
	}
	if r.timer != nil {
		r.timer.Stop()
	}
	clear(r.runs)
	r.leftOut, r.timer = 0, nil
}

func (r *reporter) write(e *Event) {
	level := slog.LevelInfo
	if l := listOf(e); (l == ofOperators || l == ofClients) && !r.allowances[l].take(shareOf(e), time.Now()) {
		level = slog.LevelDebug
		r.leftOut++
	}
	if ctx := context.Background(); r.logger.Enabled(ctx, level) {
		r.logger.LogAttrs(ctx, level, "audit", attributesOf(e)...)
	}
}

// attributesOf leaves out what is empty.
func attributesOf(e *Event) (all []slog.Attr) {
	text := func(key, value string) {
		if value != "" {
			all = append(all, slog.String(key, value))
		}
	}
	text("action", string(e.Action))
	text("kind", string(e.Kind))
	text("name", e.Name)
	text("vhost", e.VHost)
	if e.Messages > 0 || e.Action == Purged {
		all = append(all, slog.Int("messages", e.Messages))
	}
	if e.Count > 1 {
		all = append(all, slog.Int("count", e.Count), slog.Time("since", e.Since))
	}
	text("details", e.Details)
	text("user", e.User)
	text("via", string(e.Via))
	text("from", e.Address)
	return all
}
