package console

import (
	"encoding/json"
	"maps"
	"net/http"
)

// Long work, such as a search or a move, is a series of short requests. Each answer shows the progress and
// asks for the next step, with the state of the work in it. So the broker keeps nothing in between.

// A progress is how far some work has come.
type progress struct {
	Done, Total int
	Text        string
	IfCutOff    string // is shown in its place if the next step gets no answer

	Changes     bool   // then the next step is a POST from a form
	Next, State string // the address of that step, and what it is sent
}

// resume reads the state that the last step left, if there was one.
func resume[State any](v *visit, state *State) error {
	if v.resuming() && json.Unmarshal([]byte(v.get("progress")), state) != nil {
		return invalid("the progress of this work cannot be read; start it again")
	}
	return nil
}

func (v *visit) resuming() bool { return v.partial() && v.has("progress") }

// stopping reports whether the user has pressed Stop.
func (v *visit) stopping() bool { return v.resuming() && v.has("stop") }

// nextStep makes a progress ask for this request again, with a later state.
func nextStep[State any](v *visit, p progress, state State) *progress {
	fields := maps.Clone(v.r.Form)
	delete(fields, "progress")
	delete(fields, "stop")
	text, _ := json.Marshal(state) // of strings and numbers
	text, _ = json.Marshal(map[string]string{"progress": string(text)})
	p.Changes, p.Next, p.State = v.r.Method == http.MethodPost, v.r.URL.Path+"?"+fields.Encode(), string(text)
	return &p
}

// showProgress answers a form whose work is not finished.
func (v *visit) showProgress(p *progress) error { return v.render(http.StatusOK, "form", "steps", p) }
