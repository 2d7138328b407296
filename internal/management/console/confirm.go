package console

import (
	"strconv"
	"strings"
)

// This file has the three ways in which a form is sent back before it changes anything:
//
//	confirm      what it sets is likely a slip
//	checkEdit    what it edits has changed since it was shown
//	checkStakes  it would destroy more than it showed

// A question is the answer to a form whose warnings have not been heeded.
type question struct{ warnings []string }

func (q *question) Error() string { return strings.Join(q.warnings, " ") }

// id changes with the warnings, so that heeding one lets no other pass.
func (q *question) id() string { return rowID(q.warnings...) }

func (q *question) outcome() outcome {
	return outcome{Tone: "warn", Text: "Nothing has been changed yet.", Details: q.warnings, Heed: q.id()}
}

// confirm returns nil if there are no warnings, or the user has seen just these and goes ahead.
func (v *visit) confirm(warnings []string) error {
	if q := (&question{warnings}); len(warnings) > 0 && v.get("heeded") != q.id() {
		return q
	}
	return nil
}

// edits returns the hidden field of a form that shows an object. state is the object in words, or "" if there is none.
func edits(state string) []pair { return []pair{{"was", stateID(state)}} }

func stateID(state string) string {
	if state == "" {
		return ""
	}
	return rowID(state)
}

// checkEdit refuses to bring back an object that has been deleted, and warns of replacing what the form did not show.
func (v *visit) checkEdit(what, state string) (warnings []string, err error) {
	switch was := v.get("was"); {
	case !v.has("was") || was == stateID(state):
		return nil, nil
	case state == "":
		return nil, invalid("%s has been deleted since this form was opened, so nothing was saved", what)
	case was == "":
		return []string{sentence(what + " exists already, with " + state + ". Saving replaces that")}, nil
	}
	return []string{sentence(what + " has been changed since this form was opened, and now has " + state + ". Saving replaces that")}, nil
}

// A stake is how many of something a form would destroy.
type stake struct {
	noun  string
	count int
}

func (s stake) field() string { return "shown-" + s.noun }

// An outgrownError sends the user to the same form, with new figures.
type outgrownError struct{ changes []string }

func (e *outgrownError) Error() string {
	return "Nothing was done, because there is more to lose than the form showed: " + strings.Join(e.changes, "; ") + ". Confirm again."
}

// showStakes shows a form that checkStakes will check. A busy queue would outgrow every one, so the second offers a way out.
func (v *visit) showStakes(section string, f form, stakes []stake) error {
	for _, s := range stakes {
		f.Hidden = append(f.Hidden, pair{s.field(), strconv.Itoa(s.count)})
	}
	if v.has("again") {
		f.Groups = fields(checkbox("regardless", "Go ahead even if more arrive", "For when the figures never stand still.", false))
	}
	return v.showForm(section, f)
}

// shown returns the count that the form showed, if the user relies on it.
func (v *visit) shown(s stake) (n int, ok bool) {
	n, err := strconv.Atoi(v.get(s.field()))
	return n, err == nil && !v.checked("regardless")
}

func (v *visit) checkStakes(stakes []stake) error {
	var changes []string
	for _, s := range stakes {
		if shown, ok := v.shown(s); ok && s.count > shown {
			changes = append(changes, plural(s.count, s.noun)+", not "+count(shown))
		}
	}
	if changes == nil {
		return nil
	}
	return &outgrownError{changes}
}

func (v *visit) askAgain(e *outgrownError) error {
	query := v.r.URL.Query()
	query.Set("again", "true")
	v.session.notice.Store(&outcome{Tone: "warn", Text: e.Error()})
	return v.redirect(v.r.URL.Path + "?" + query.Encode())
}
