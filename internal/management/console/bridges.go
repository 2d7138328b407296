package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/core/bridges"
)

// This file is the pages of shovels and federation. bridgeforms.go has their forms.

const (
	apiShovels       = "GET /api/shovels"
	apiLinks         = "GET /api/federation-links"
	apiParameters    = "GET /api/parameters"
	apiParameter     = "/api/parameters/{component}/{vhost}/{name}"
	apiStart         = "POST " + apiParameter + "/start"
	apiRestartShovel = "DELETE /api/shovels/vhost/{vhost}/{name}/restart"
	apiRestartLink   = "DELETE /api/federation-links/vhost/{vhost}/{id}/{node}/restart"
)

func (c *console) addLinkRoutes() {
	c.mux.HandleFunc("GET "+root+"shovels", c.guard(apiShovels, (*visit).shovels))
	c.mux.HandleFunc("GET "+root+"federation", c.guard(apiLinks, (*visit).federation))
	form := func(path, mirrors string, show, submit handler) {
		c.mux.HandleFunc("GET "+root+path, c.guard(mirrors, show))
		c.mux.HandleFunc("POST "+root+path, c.guard(mirrors, submit))
	}
	for _, f := range []linkForm{shovelForm(), upstreamForm()} {
		form(f.noun+"/edit", "PUT "+apiParameter, f.show, f.put)
		form(f.noun+"/delete", "DELETE "+apiParameter, f.askDelete, f.delete)
		form(f.noun+"/start", apiStart, f.askStart, f.start)
	}
	form("link/restart", apiRestartLink, (*visit).askRestart, (*visit).restart)
}

type linkRow struct {
	bridges.Status
	Start, Restart, Edit, Delete string // empty unless the user may
}

// Tone is that of the state's badge.
func (r linkRow) Tone() string {
	return map[bridges.State]string{bridges.Starting: "info", bridges.Running: "good", bridges.Failed: "bad", bridges.Stopped: "warn"}[r.State]
}

// WhyStopped is empty unless the link is stopped.
func (r linkRow) WhyStopped() string {
	if r.State != bridges.Stopped {
		return ""
	}
	return r.Reason()
}

// Source and Target say what is at each end.
func (r linkRow) Source() string { return describePlace(r.From) }
func (r linkRow) Target() string { return describePlace(r.To) }

func describePlace(p bridges.Place) string {
	text := "each message's own exchange"
	switch {
	case p.Queue != "":
		return "queue " + p.Queue
	case p.Exchange != nil:
		text = "exchange " + exchangeLabel(*p.Exchange)
	}
	if p.Key != nil {
		text += ", key " + quote(*p.Key)
	}
	return text
}

// linkTable lists either shovels or federation links.
func (v *visit) linkTable(shovels bool) (table[linkRow], error) {
	vhosts, err := v.scope()
	if err != nil {
		return table[linkRow]{}, err
	}
	l, covered, editable := v.newScopedList(), vhostNames(vhosts), v.may("PUT "+apiParameter)
	rows := pageOf(l, entriesOf(v.broker.Admin.Bridges().Statuses(), func(b bridges.Status) (entry[bridges.Status], bool) {
		text := strings.ToLower(strings.Join([]string{b.Name, b.Upstream, b.From.URI, b.To.URI, describePlace(b.From), describePlace(b.To), string(b.State)}, " "))
		found := !slices.ContainsFunc(l.words, func(word string) bool { return !strings.Contains(text, word) })
		number := map[string]float64{"rate": b.Moved.Rate, "moved": float64(b.Moved.Total), "pending": float64(b.Pending)}[l.Sort]
		return entry[bridges.Status]{b, number, b.Name, b.VHost + b.ID}, found && shovels == (b.Kind == bridges.KindShovel) && slices.Contains(covered, b.VHost)
	}), func(b bridges.Status) linkRow {
		row := linkRow{Status: b}
		switch stopped := b.State == bridges.Stopped; {
		case !stopped && editable:
			row.Restart = link("link/restart", "vhost", b.VHost, "id", b.ID)
		case stopped && v.may(apiStart) && shovels:
			row.Start = at("shovel/start", b.VHost, b.Name)
		case stopped && v.may(apiStart):
			row.Start = at("upstream/start", b.VHost, b.Upstream)
		}
		if editable && shovels {
			row.Edit, row.Delete = at("shovel/edit", b.VHost, b.Name), at("shovel/delete", b.VHost, b.Name)
		}
		return row
	})
	return table[linkRow]{l, rows, editable}, nil
}

func (v *visit) shovels() error {
	t, err := v.linkTable(true)
	if err != nil {
		return err
	}
	return v.show(page{template: "shovels", Title: "Shovels", Section: "shovels", Live: true, Data: t})
}

type upstreamRow struct {
	VHost, Name, Owner, Value string
	Stopped                   bool
	Start, Edit, Delete       string
}

func (v *visit) federation() error {
	t, err := v.linkTable(false)
	vhosts, scopeErr := v.scope()
	if err := cmp.Or(err, scopeErr); err != nil {
		return err
	}
	var upstreams []upstreamRow
	for _, vh := range vhosts {
		for _, p := range v.broker.Admin.BridgeParameters(vh.Name()) {
			if p.Shovel != nil || !v.may(apiParameters) {
				continue
			}
			row := upstreamRow{VHost: p.VHost, Name: p.Name, Owner: p.Owner.User, Value: string(p.Shown), Stopped: p.Stopped}
			if p.Stopped && v.may(apiStart) {
				row.Start = at("upstream/start", p.VHost, p.Name)
			}
			if p.Upstream != nil {
				row.Edit, row.Delete = at("upstream/edit", p.VHost, p.Name), at("upstream/delete", p.VHost, p.Name)
			}
			upstreams = append(upstreams, row)
		}
	}
	return v.show(page{template: "federation", Title: "Federation", Section: "federation", Live: true, Data: struct {
		table[linkRow]
		Upstreams []upstreamRow
	}{t, upstreams}})
}

// findLink returns a link, and the page that lists it.
func (v *visit) findLink() (_ bridges.Status, section string, _ error) {
	vh, err := v.vhost()
	if err != nil {
		return bridges.Status{}, "", err
	}
	for _, b := range v.broker.Admin.Bridges().Statuses() {
		switch {
		case b.ID != v.get("id") || b.VHost != vh.Name():
		case b.Kind == bridges.KindShovel:
			return b, "shovels", nil
		default:
			return b, "federation", nil
		}
	}
	return bridges.Status{}, "", notFound("link", v.get("id"))
}

func (v *visit) askRestart() error {
	b, section, err := v.findLink()
	if err != nil {
		return err
	}
	return v.showForm(section, form{Title: "Restart link", Subject: b.Name, Submit: "Restart", Back: link(section),
		Intro: "It finishes the messages in its hands, and connects again. Those that its destination has not taken go back to the source.",
		Facts: []pair{{"From", describePlace(b.From)}, {"To", describePlace(b.To)}}})
}

func (v *visit) restart() error {
	b, section, err := v.findLink()
	switch {
	case err != nil:
	case b.Kind == bridges.KindShovel:
		err = v.call(apiRestartShovel, nil, b.VHost, b.Name)
	default:
		err = v.call(apiRestartLink, nil, b.VHost, b.ID, "")
	}
	return v.done(err, link(section), "Restarted the link of %s.", quote(b.Name))
}
