package console

import (
	"bytes"
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/base/version"
	"github.com/leveret-mq/leveret/internal/management/api"
	"github.com/leveret-mq/leveret/internal/management/budget"
)

// A page is a template with what it shows.
type page struct {
	template       string
	status         int
	Title, Section string
	// Live pages are fetched again while they are open. The others fetch only the alarms.
	Live    bool
	Scripts []string
	Data    any // each template has a type of its own
}

// A frame is a page with what surrounds it.
type frame struct {
	page
	Static, Version, User string
	Notice                *outcome
	Sections              []section
	Alarms                []alarm
}

// show answers with a whole page, or for htmx with its main part.
func (v *visit) show(p page) error {
	f := frame{page: p, Static: v.assets().static, Version: version.Number}
	if v.session != nil {
		f.User, f.Alarms = v.session.user.Name, v.alarms()
	}
	if v.partial() {
		return v.update(p.template, "main", f)
	}
	if v.session != nil {
		f.Sections = slices.DeleteFunc(sections(), func(s section) bool {
			return !v.may(s.mirrors) || isMQTTSection(s.Path) && !v.broker.MQTT.InUse() || s.Path == clusterSection && v.broker.Cluster == nil
		})
		f.Notice = v.session.notice.Swap(nil)
	}
	notice := f.Notice // the budget does not count the page's data, so f must be garbage while the client reads
	err := v.render(cmp.Or(p.status, http.StatusOK), p.template, "layout", f)
	if err != nil && notice != nil { // it was not shown, so it is for the next try
		v.session.notice.CompareAndSwap(nil, notice)
	}
	return err
}

// update answers an open page, and tells it when to ask again.
func (v *visit) update(template, part string, data any) error {
	if v.session != nil && v.may(apiOverview) {
		wait := v.pace.after(v.r.RequestURI, time.Since(v.began))
		v.w.Header().Set("Leveret-Refresh", strconv.FormatInt(wait.Milliseconds(), 10))
		v.sample() // so that the node's charts go on while another page is open
	}
	return v.render(http.StatusOK, template, part, data)
}

func (v *visit) render(status int, template, part string, data any) error {
	var html bytes.Buffer
	if err := v.assets().pages[template].ExecuteTemplate(&html, part, data); err != nil {
		return err
	}
	v.withhold(&html)
	v.prefixLinks(&html)
	if err := budget.Hold(v.w, html.Cap()); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = html.WriteTo(v.w) // the browser may have gone
	return nil
}

// An outcome is shown inside the form that was sent, which so keeps its input.
type outcome struct {
	Tone, Text string
	Details    []string
	// Heed offers to go ahead despite the warnings with this id. Heeded keeps that choice through a refusal.
	Heed, Heeded string
}

// tell answers a form with an outcome.
func (v *visit) tell(status int, o outcome) error {
	if v.partial() { // htmx shows only what comes with a success
		return v.render(http.StatusOK, "problem", "outcome", o)
	}
	return v.showOutcome(status, o)
}

func (v *visit) showOutcome(status int, o outcome) error {
	title := cmp.Or(map[int]string{http.StatusOK: "Done", http.StatusNotFound: "Not here", http.StatusForbidden: "Not allowed"}[status], "That did not work")
	return v.show(page{template: "problem", status: status, Title: title, Data: struct {
		Title   string
		Outcome outcome
	}{title, o}})
}

func (v *visit) refuse(err error) {
	if outgrown, ok := errors.AsType[*outgrownError](err); ok {
		_ = v.askAgain(outgrown) // a redirect cannot fail
		return
	}
	if q, ok := errors.AsType[*question](err); ok {
		if v.tell(http.StatusConflict, q.outcome()) != nil {
			http.Error(v.w, q.Error(), http.StatusConflict)
		}
		return
	}
	status, reason := api.Explain(err)
	if status == http.StatusUnauthorized { // which would promise a challenge
		status = http.StatusForbidden
	}
	if status == http.StatusInternalServerError && v.r.Context().Err() == nil {
		v.broker.Logger().Error("a request to the console failed", "error", err)
	}
	o := outcome{Tone: "bad", Text: explain(err), Heeded: v.r.PostForm.Get("heeded")}
	if v.r.Method == http.MethodPost {
		err = v.tell(status, o)
	} else {
		err = v.showOutcome(status, o)
	}
	if err != nil {
		http.Error(v.w, reason, status)
	}
}

func explain(err error) string {
	_, reason := api.Explain(err)
	return sentence(plainly(reason))
}

func sentence(reason string) string {
	if reason != "" && 'a' <= reason[0] && reason[0] <= 'z' {
		reason = strings.ToUpper(reason[:1]) + reason[1:]
	}
	return strings.TrimSuffix(reason, ".") + "."
}

func (v *visit) noSuchPage() error { return notFound("page", v.r.URL.Path) }
