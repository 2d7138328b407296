package console

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
)

// A result is what has become of the messages that the user wanted moved, deleted or republished.
type result struct {
	verb                       string // as in "Moved"
	wanted, done, gone, stayed int
	reasons                    fault.Tally
}

func (r result) soFar() string {
	return fmt.Sprintf("%s %s of %s", r.verb, count(r.done), plural(r.wanted, "message"))
}

func (r result) progress() progress {
	return progress{
		Done: r.done + r.gone + r.stayed, Total: r.wanted, Text: r.soFar() + ". Leaving this page stops it.",
		IfCutOff: "It was cut off, and has stopped. " + r.soFar() + ", and perhaps some more in the step that got no answer.",
	}
}

// conclude goes on to a page if all went well, and otherwise says in the form what did not.
func (v *visit) conclude(r result, err error, to string) error {
	if err != nil && r.done+r.gone+r.stayed == 0 {
		return err
	}
	o := outcome{Tone: "warn", Text: r.verb + " " + plural(r.done, "message") + "."}
	if v.stopping() {
		o.Text = "Stopped. " + r.soFar() + "."
	}
	if r.gone > 0 {
		o.Text += " " + count(r.gone) + " had left or changed state since the search."
	}
	if r.stayed > 0 {
		o.Text += " " + count(r.stayed) + " could not be " + strings.ToLower(r.verb) + ":"
	}
	for _, why := range r.reasons {
		o.Details = append(o.Details, plural(why.Count, "message")+": "+plainly(why.Reason))
	}
	switch {
	case err != nil:
		o.Tone, o.Details = "bad", append(o.Details, "Then it stopped. "+explain(err))
		return v.tell(http.StatusConflict, o)
	case r.gone+r.stayed > 0:
		return v.tell(http.StatusOK, o)
	}
	return v.done(nil, to, "%s", o.Text)
}
