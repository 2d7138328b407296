package console

import (
	"strings"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/management/api"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// A messageAction is done to one message, or to all the matches of a search.
type messageAction struct {
	verb, done, intro string
	inputs            func(*holder) []input
	body              func(v *visit, handles []string) any // of the API's request
}

func messageActions() []messageAction {
	return []messageAction{{
		verb: "Delete", done: "Deleted",
		intro:  "This cannot be undone, and nothing is dead-lettered. An unacked message goes too, whatever its consumer then answers.",
		inputs: func(*holder) []input { return nil },
		body:   func(_ *visit, handles []string) any { return schema.Handles{Handles: handles} },
	}, {
		verb: "Move", done: "Moved",
		intro:  moveIntro + " A delayed message is ready at once in its new queue, and an unacked one stays.",
		inputs: func(h *holder) []input { return []input{targetInput(h.vhost), originInput()} },
		body: func(v *visit, handles []string) any {
			return schema.MoveHandles{Handles: handles, To: v.get("to"), ToOrigin: v.flag("origin")}
		},
	}, {
		verb: "Republish", done: "Republished",
		intro: "A copy is published, with the same body and properties. The message itself stays where it is.",
		inputs: func(h *holder) []input {
			return []input{
				{Name: "exchange", Label: "To exchange", Choices: append(choices(defaultExchange), suggestExchanges(h.vhost)...), Help: "Leave it empty for the message's own."},
				{Name: "key", Label: "With routing key", Help: "Leave it empty for the message's own."},
			}
		},
		body: func(v *visit, handles []string) any {
			return schema.RepublishHandles{Handles: handles, Exchange: v.given("exchange"), Key: v.given("key")}
		},
	}}
}

// given returns a field of the form, or nil if it is empty.
func (v *visit) given(name string) *string {
	if value := v.get(name); value != "" {
		return &value
	}
	return nil
}

func (a messageAction) path() string { return "/" + strings.ToLower(a.verb) }

// ask shows what the action would touch.
func (a messageAction) ask(v *visit) error {
	h, err := v.findHolder()
	if err != nil {
		return err
	}
	f := form{Subject: h.Name, Intro: a.intro, Dangerous: a.verb == "Delete", Back: h.returnPage()}
	if inputs := a.inputs(h); inputs != nil {
		f.Groups = fields(inputs...)
	}
	if v.has("handle") {
		f.Title, f.Submit = a.verb+" a message of", a.verb+" the message"
		f.Facts, err = h.messageFacts()
	} else {
		var all *matches
		all, err = h.matches()
		if err == nil {
			f.Title, f.Submit, f.Facts = a.verb+" the matches in", a.verb+" "+plural(all.counted, "message"), all.facts()
		}
	}
	if err != nil {
		return err
	}
	return v.showForm(h.section(), f)
}

// returnPage is the list in which the action was chosen.
func (h *holder) returnPage() string {
	if h.visit.has("handle") {
		return h.listPage()
	}
	return h.Link("messages", h.visit.conditions().pairs()...)
}

func (h *holder) messageFacts() ([]pair, error) {
	m, err := h.read()
	if err != nil {
		return nil, err
	}
	row := h.describeMatch(m, shownBytes{text: 200, binary: 32}, "")
	facts := []pair{{"State", row.State}, {"Exchange", exchangeLabel(row.Exchange)}, {"Routing key", row.Key}}
	if id := m.Message.Properties().MessageID; len(id) > 0 {
		facts = append(facts, pair{"Message id", field.JSONText(id)})
	}
	var start strings.Builder
	for _, t := range row.Body.Tokens {
		start.WriteString(t.Text)
	}
	return append(facts, pair{"Body, " + size(row.Size), strings.Join(strings.Fields(start.String()), " ") + badge(row.Body.Omitted > 0, "…")}), nil
}

func (m *matches) facts() (facts []pair) {
	for _, c := range m.visit.conditions().Given() {
		facts = append(facts, pair{m.LabelOf(c), c.Value})
	}
	return append(facts, pair{"Matches", plural(m.counted, "message") + ". Any that have come since the search are left alone."})
}

// An actionState is how far an action on all the matches has come.
type actionState struct {
	matchesState
	schema.Handled
}

func (a messageAction) submit(v *visit) error {
	var s actionState
	if err := resume(v, &s); err != nil {
		return err
	}
	h, err := v.findHolder()
	if err != nil {
		return v.conclude(a.result(s.Taken, s.Handled), err, root)
	}
	if v.has("handle") {
		err = a.apply(h, []string{v.get("handle")}, &s.Handled)
		if s.Gone > 0 {
			return api.ErrMessageGone
		}
		return v.conclude(a.result(1, s.Handled), err, h.returnPage())
	}
	all, err := h.matches()
	if err != nil {
		return err
	}
	all.matchesState = s.matchesState
	for first := true; err == nil && !all.finished && !v.stopping(); first = false {
		if !first && v.partial() {
			return v.showProgress(nextStep(v, a.result(all.counted, s.Handled).progress(), actionState{all.matchesState, s.Handled}))
		}
		var handles []string
		handles, err = all.nextHandles()
		if len(handles) > 0 {
			err = a.apply(h, handles, &s.Handled)
		}
	}
	if err == nil && all.finished {
		s.Gone += all.counted - all.Taken
	}
	return v.conclude(a.result(all.counted, s.Handled), err, h.returnPage())
}

func (a messageAction) apply(h *holder, handles []string, sum *schema.Handled) error {
	did, err := ask[schema.Handled](h.visit, messagesRoute("POST", h.Kind, a.path()), a.body(h.visit, handles), h.VHost, h.Name)
	sum.Add(did)
	return err
}

func (a messageAction) result(wanted int, sum schema.Handled) result {
	return result{verb: a.done, wanted: wanted, done: sum.Done, gone: sum.Gone, stayed: sum.Stayed, reasons: sum.Reasons}
}
