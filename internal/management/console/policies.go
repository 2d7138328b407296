package console

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

type policyRow struct {
	spec.Policy
	Warnings     []string
	Edit, Delete string // empty unless the user may
}

func policyRoute(operator bool) string {
	if operator {
		return apiOperatorPolicy
	}
	return apiPolicy
}

func (v *visit) policies() error {
	vhosts, err := v.scope()
	if err != nil {
		return err
	}
	var all []spec.Policy
	for _, vh := range vhosts {
		all = append(all, vh.Policies()...)
	}
	l := v.newScopedList()
	rows := pageOf(l, entriesOf(all, func(p spec.Policy) (entry[spec.Policy], bool) {
		return entry[spec.Policy]{p, oneIf(l.Sort == "priority") * float64(p.Priority), p.Name, p.VHost}, l.findsPolicy(&p)
	}), func(p spec.Policy) policyRow {
		row, query := policyRow{Policy: p}, []string{"vhost", p.VHost, "name", p.Name}
		if compiled, err := p.Compile(); err == nil {
			row.Warnings = policyWarnings(vhosts[slices.IndexFunc(vhosts, func(vh *topology.VHost) bool { return vh.Name() == p.VHost })], compiled)
		}
		if p.Operator {
			query = append(query, "operator", "true")
		}
		if v.may("PUT " + policyRoute(p.Operator)) {
			row.Edit, row.Delete = link("policy/edit", query...), link("policy/delete", query...)
		}
		return row
	})
	return v.show(page{template: "policies", Title: "Policies", Section: "policies", Data: table[policyRow]{l, rows, v.may("PUT " + apiPolicy)}})
}

func (v *visit) findPolicy() (spec.Policy, error) {
	vh, err := v.vhost()
	if err != nil {
		return spec.Policy{}, err
	}
	for _, p := range vh.Policies() {
		if p.Name == v.get("name") && p.Operator == v.checked("operator") {
			return p, nil
		}
	}
	return spec.Policy{}, notFound("policy", v.get("name"))
}

// policyState returns "" for the zero policy.
func policyState(p spec.Policy) string {
	if p.Name == "" {
		return ""
	}
	return fmt.Sprintf("pattern %s for %s, priority %d, %s", quote(p.Pattern), p.ApplyTo, p.Priority, strings.ReplaceAll(pairsText(p.Definition), "\n", ", "))
}

func (v *visit) policyForm() (err error) {
	f := form{Title: "New policy", Submit: "Save policy", Back: link("policies"),
		Intro: "A policy gives settings to the queues or exchanges whose names match, now and later. Where an argument sets the same limit, the lower holds. " +
			"The keys auto-delete-when and on-owner-exit reach only new queues."}
	p, vhost, editing := spec.Policy{ApplyTo: "queues"}, v.vhostInput(v.visibleVHosts()), v.editing("name")
	if editing {
		p, err = v.findPolicy()
		if err != nil {
			return err
		}
		f.Title, f.Hidden, vhost = "Edit policy", edits(policyState(p)), vhost.fixed()
	}
	f.Groups = fields(
		input{Name: "name", Label: "Name", Value: p.Name, Required: true, Fixed: editing},
		vhost,
		input{Name: "pattern", Label: "Pattern", Value: p.Pattern, Help: `A regular expression, such as ^orders\. An empty one matches every name.`},
		input{Name: "apply-to", Label: "Applies to", Type: "select", Value: p.ApplyTo, Choices: choices("queues", "exchanges", "all", "classic_queues", "quorum_queues", "streams")},
		input{Name: "priority", Label: "Priority", Type: "number", Value: strconv.FormatInt(p.Priority, 10), Help: "Of the policies that match, only the highest holds."},
	)
	if !editing && v.may("PUT "+apiOperatorPolicy) {
		f.Groups[0].Inputs = append(f.Groups[0].Inputs,
			checkbox("operator", "Operator policy", "Holds beside a queue's own policy and caps its limits. Only an administrator can change it.", false))
	}
	options := optionFields(policyOptions(), p.Definition)
	options[0].Open = options[0].Open || !editing
	f.Groups = append(f.Groups, options...)
	return v.showForm("policies", f)
}

func (v *visit) putPolicy() error {
	route, name := "PUT "+policyRoute(v.checked("operator")), v.get("name")
	vh, vhostErr := v.vhost()
	definition, optionsErr := v.readOptions(policyOptions())
	priority, priorityErr := wholeNumber("priority", cmp.Or(v.get("priority"), "0"))
	existing, missing := v.findPolicy()
	warnings, editErr := v.checkEdit("policy "+quote(name), policyState(existing))
	if err := cmp.Or(v.as.Require(route), vhostErr, editErr, optionsErr, priorityErr, refuseExisting(missing == nil && !v.editing("name"), "policy", name)); err != nil {
		return err
	}
	p, err := spec.Policy{Name: name, Operator: v.checked("operator"), Pattern: v.get("pattern"), ApplyTo: v.get("apply-to"), Priority: priority, Definition: definition}.Compile()
	if err != nil {
		return err
	}
	warnings = slices.Concat(warnings, policyWarnings(vh, p), cutShortWarnings(vh.CutShortBy(p)))
	if err := v.confirm(warnings); err != nil {
		return err
	}
	err = v.call(route, schema.PolicyBody{Pattern: p.Pattern, ApplyTo: p.ApplyTo, Priority: schema.Integer(priority), Definition: definition}, vh.Name(), name)
	notice := []string{"Saved policy " + quote(name) + "."}
	for key := range definition.All() {
		if policyReach[string(key)] == onlyNewQueues {
			notice = append(notice, "Its "+string(key)+" reaches only new queues.")
		}
	}
	return v.done(err, link("policies"), "%s", strings.Join(notice, " "))
}

func (v *visit) askDeletePolicy() error {
	p, err := v.findPolicy()
	if err != nil {
		return err
	}
	return v.showForm("policies", form{Title: "Delete policy", Subject: p.Name, Dangerous: true, Submit: "Delete policy", Back: link("policies"),
		Intro: "What it matches loses these settings at once, and falls under the next policy that matches.", Facts: pairsOf(p.Definition)})
}

func (v *visit) deletePolicy() error {
	vh, err := v.vhost()
	route, name := "DELETE "+policyRoute(v.checked("operator")), v.get("name")
	if err := cmp.Or(v.as.Require(route), err); err != nil {
		return err
	}
	if err := v.confirm(cutShortWarnings(vh.CutShortWithout(name, v.checked("operator")))); err != nil {
		return err
	}
	return v.done(v.call(route, nil, vh.Name(), name), link("policies"), "Deleted policy %s.", quote(name))
}
