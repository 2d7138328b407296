package definitions

import (
	"fmt"
	"log/slog"
)

// warnings gathers a Report's. A member that is ignored for the same reason in
// many places is one warning, so that a comment on each queue hides no other.
type warnings struct {
	list  []warning
	first map[ignoredMember]int // its index in list
}

type warning struct {
	Remark
	more int // other places
}

type ignoredMember struct{ name, why string }

func (w *warnings) add(what, reason string) {
	w.list = append(w.list, warning{Remark: Remark{what, reason}})
}

func (w *warnings) ignore(what, member, why string) { w.addOnce(what, member, "ignored: "+why) }

// addOnce only counts a warning if one has been given for the same member and reason.
func (w *warnings) addOnce(what, member, reason string) {
	key := ignoredMember{member, reason}
	if i, ok := w.first[key]; ok {
		w.list[i].more++
		return
	}
	if w.first == nil {
		w.first = map[ignoredMember]int{}
	}
	w.first[key] = len(w.list)
	w.add(what, reason)
}

func (w *warnings) all() []Remark {
	remarks := make([]Remark, len(w.list))
	for i, each := range w.list {
		remarks[i] = each.Remark
		if each.more > 0 {
			remarks[i].What += fmt.Sprintf(" (and %d more)", each.more)
		}
	}
	return remarks
}

// logWarnings is for the tools that import and ask for no report.
func logWarnings(logger *slog.Logger, remarks []Remark) {
	const most = 100
	for _, r := range remarks[:min(len(remarks), most)] {
		logger.Warn("a definition needs attention", "what", r.What, "reason", r.Reason)
	}
	if len(remarks) > most {
		logger.Warn("more definitions need attention; a dry run lists them all", "count", len(remarks)-most)
	}
}
