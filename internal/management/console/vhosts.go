package console

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

type vhostRow struct {
	Name    string
	Visible bool
	spec.VHostOptions
	topology.Totals
}

func (v *visit) vhosts() error {
	l, s := v.newList(), v.sample()
	rows := pageOf(l, entriesOf(v.as.WatchedVHosts(), func(vh *topology.VHost) (entry[*topology.VHost], bool) {
		o := vh.Options()
		return entry[*topology.VHost]{object: vh, name: vh.Name()}, l.matches(vh.Name(), o.Description, strings.Join(o.Tags, " "), badge(o.Protected, "protected"))
	}), func(vh *topology.VHost) *vhostRow {
		row := &vhostRow{Name: vh.Name(), Visible: v.as.Sees(vh.Name()), VHostOptions: vh.Options()}
		if one := s.vhosts[vh.Name()]; one != nil {
			row.Totals = one.Totals
		}
		return row
	})
	l.VHosts = nil
	return v.show(page{template: "vhosts", Title: "Virtual hosts", Section: "vhosts", Live: true, Data: table[*vhostRow]{l, rows, v.may(apiPutVHost)}})
}

// editing reports whether the form's address names an object, or is for a new one.
func (v *visit) editing(name string) bool { return v.r.URL.Query().Has(name) }

// vhostState returns "" for nil.
func vhostState(vh *topology.VHost) string {
	if vh == nil {
		return ""
	}
	o := vh.Options()
	state := fmt.Sprintf("description %s, tags %s, default queue type %s", quote(o.Description), quote(strings.Join(o.Tags, ", ")), cmp.Or(o.DefaultQueueType, "classic"))
	if o.Protected {
		state += ", protection from deletion"
	}
	return state
}

func (v *visit) vhostForm() error {
	f := form{Title: "New virtual host", Submit: "Create virtual host", Back: link("vhosts"),
		Intro: "A virtual host has exchanges, queues and permissions of its own. You get every permission in one that you create."}
	var o spec.VHostOptions
	if v.editing("vhost") {
		vh, err := v.vhost()
		if err != nil {
			return err
		}
		o, f.Title, f.Submit, f.Intro = vh.Options(), "Edit virtual host", "Save", ""
		f.Hidden = edits(vhostState(vh))
	}
	f.Groups = fields(
		input{Name: "vhost", Label: "Name", Value: v.get("vhost"), Required: true, Fixed: v.editing("vhost"), Help: "Clients give it at the end of their URL."},
		input{Name: "description", Label: "Description", Value: o.Description},
		input{Name: "tags", Label: "Tags", Value: strings.Join(o.Tags, ", "), Help: "Labels for people and tools, with commas between."},
		input{Name: "type", Label: "Default queue type", Type: "select", Value: o.DefaultQueueType, Choices: choices("classic", "quorum", "stream"),
			Help: "For a durable queue that is declared with none."},
		checkbox("protected", "Protect from deletion", "It cannot be deleted until this is turned off.", o.Protected),
	)
	return v.showForm("vhosts", f)
}

func (v *visit) putVHost() error {
	name := v.get("vhost")
	existing := v.broker.Hosts.Find(name)
	warnings, err := v.checkEdit("virtual host "+quote(name), vhostState(existing))
	if err := cmp.Or(err, refuseExisting(!v.editing("vhost") && existing != nil, "virtual host", name), v.confirm(warnings)); err != nil {
		return err
	}
	err = v.call(apiPutVHost, schema.VHostBody{
		Description: v.get("description"), Tags: schema.SplitTags(v.get("tags")),
		DefaultQueueType: cmp.Or(v.get("type"), "classic"), Protected: new(v.flag("protected")),
	}, name)
	return v.done(err, link("vhosts"), "Saved virtual host %s.", quote(name))
}

func (v *visit) askDeleteVHost() error {
	vh, err := v.vhost()
	if err != nil {
		return err
	}
	t := vh.Totals(nil)
	messages := t.Messages + t.DelayedAtExchanges
	return v.showStakes("vhosts", form{Title: "Delete virtual host", Subject: vh.Name(), Dangerous: true, Back: link("vhosts"),
		Intro:  "All that is in it goes for good, and its connections are closed.",
		Facts:  []pair{{"Queues", count(t.Queues)}, {"Messages", count(messages)}, {"Exchanges", count(t.Exchanges)}},
		Submit: "Delete virtual host and " + plural(messages, "message")}, vhostStakes(t))
}

func vhostStakes(t topology.Totals) []stake {
	return []stake{{"message", t.Messages + t.DelayedAtExchanges}, {"queue", t.Queues}, {"exchange", t.Exchanges}}
}

func (v *visit) deleteVHost() error {
	vh, err := v.vhost()
	if err != nil {
		return err
	}
	if err := v.checkStakes(vhostStakes(vh.Totals(nil))); err != nil {
		return err
	}
	return v.done(v.call(apiDeleteVHost, nil, v.get("vhost")), link("vhosts"), "Deleted virtual host %s.", quote(v.get("vhost")))
}
