package console

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/api"
)

// searchesPerRequest keeps each request of a long search short: a step reads about 32 MiB.
const searchesPerRequest = 4

// A searchState is how far a search has come. It shows a page of matches, and goes on to count the rest.
type searchState struct {
	Cursor                      string
	Examined, Found, Unreadable int
	Damage                      string
	Newest                      uint64 // the highest number among the matches
	PageEnd                     string // the cursor after those that are shown
}

func (s *searchState) note(step queue.Searched) {
	s.Cursor = api.FormatPlace(step.Next)
	s.Examined += step.Examined
	s.Found += len(step.Matches)
	s.Unreadable += step.Unreadable
	if step.Cause != nil {
		s.Damage = cmp.Or(s.Damage, step.Cause.Error())
	}
	for _, m := range step.Matches {
		s.Newest = max(s.Newest, m.Handle.Seq)
	}
}

// A searchSummary is what a search came to, or where it was stopped.
type searchSummary struct {
	Text, Damage string
	GoOn         *progress // of one that was stopped
	// The addresses of the actions on all the matches, if those are known.
	Download, Move, Republish, Delete string
}

// find takes the next steps of the search.
func (p *messagesPage) find() error {
	v := p.visit
	s := searchState{Cursor: v.get("cursor")}
	resumeErr := resume(v, &s)
	search, err := p.Conditions.search(s.Cursor)
	if err := cmp.Or(resumeErr, err); err != nil {
		return err
	}
	back, finished := p.Link("messages", p.Conditions.pairs()...), false
	for step := 0; step < searchesPerRequest && !finished && !v.stopping(); step++ {
		listing := s.Found < messagesPerPage
		search.Count = topology.MaxPage
		if listing {
			search.Count = messagesPerPage - s.Found
		}
		found, err := p.search(&search)
		if err != nil {
			return err
		}
		if listing {
			p.list(found.Matches, s.Found, back)
			s.PageEnd = api.FormatPlace(found.Next)
		}
		s.note(found)
		// Only the first page counts all the matches. A later one needs to know only that there are more.
		finished = s.Cursor == "" || v.has("cursor") && s.Found > messagesPerPage
	}
	if s.Found > messagesPerPage {
		p.Next = p.Link("messages", p.Conditions.pairs("cursor", s.PageEnd, "skipped", strconv.Itoa(p.Skipped+messagesPerPage))...)
	}
	if finished || v.stopping() {
		p.Summary = p.summarise(&s)
	} else {
		p.Progress = nextStep(v, p.progressOf(&s, "Found "+plural(s.Found, "message")+" so far."), s)
	}
	return nil
}

func (p *messagesPage) list(matches []queue.Match, before int, back string) {
	for i, m := range matches {
		row := p.describeMatch(m, inList, back)
		row.Number = p.Skipped + before + i + 1
		p.Messages = append(p.Messages, row)
	}
}

func (p *messagesPage) progressOf(s *searchState, text string) progress {
	total := max(p.queue.Stats().Messages, s.Examined) // some may have left since
	looked := fmt.Sprintf("Looked at %s of %s.", count(s.Examined), count(total))
	return progress{Done: s.Examined, Total: total, Text: text + " " + looked, IfCutOff: "The search was cut off, and has stopped. " + looked}
}

func (p *messagesPage) summarise(s *searchState) *searchSummary {
	v := p.visit
	sum := &searchSummary{Text: fmt.Sprintf("Found %s among %s.", plural(s.Found, "message"), count(s.Examined))}
	if s.Unreadable > 0 {
		sum.Damage = plural(s.Unreadable, "message") + " could not be read, and so not searched: " + s.Damage
	}
	switch {
	case v.stopping():
		sum.GoOn = nextStep(v, p.progressOf(s, "Stopped. Found "+plural(s.Found, "message")+" so far."), s)
		sum.Text = sum.GoOn.Text
	case v.has("cursor"):
		sum.Text = "The matches after the first " + count(p.Skipped) + "."
	case s.Found > 0 && p.Conditions.Given() != nil:
		action := func(verb string, allowed bool) string {
			return badge(allowed, p.Link("messages/"+verb, p.Conditions.pairs("matches", strconv.Itoa(s.Found), "newest", strconv.FormatUint(s.Newest, 10))...))
		}
		sum.Download, sum.Move = action("download", true), action("move", p.MayMove)
		sum.Republish, sum.Delete = action("republish", p.MayRepublish), action("delete", p.MayDelete)
	}
	return sum
}
