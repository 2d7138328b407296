package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/management/definitions"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
)

// A migrationPlan is what the first step does.
type migrationPlan struct {
	Found    []definitions.Count  `json:"found"`
	Refused  []definitions.Effect `json:"refused"`
	Warnings []definitions.Remark `json:"warnings"`
	Linked   int                  `json:"linked"`
	Streams  int                  `json:"streams"`

	links  []json.RawMessage
	absent map[definitions.QueueName]bool
}

func (m *migration) link() error {
	file, err := m.readDefinitions()
	if err != nil {
		return err
	}
	plan, err := m.plan(file)
	if err != nil {
		return err
	}
	m.report(plan)
	if err := m.checkSourceAccess(); err != nil {
		return err
	}
	if len(plan.Refused) > 0 && !m.SkipRefused {
		err := fmt.Errorf("nothing was changed; to go on without these %d, add --skip-refused", len(plan.Refused))
		if m.here.JSON {
			return cmp.Or(writeJSON(m.here.stdout, plan, "  "), err)
		}
		return err
	}
	outcome := fmt.Sprintf("%s, and %%s %s and %%s %s", summary(definitions.Report{Found: plan.Found}), counted(plan.Linked, "queue"), counted(plan.Streams, "stream"))
	if m.DryRun {
		return m.here.result(plan, "would import the definitions"+outcome, "link", "copy")
	}

	// One import, after which the operator's own password may be another.
	hasOperator := file.has("users", func(i item) bool { return i.Name == m.here.User })
	file = m.withMigrationUser(file.without("parameters", isBridge), func(string) bool { return true }).with("parameters", plan.links...)
	report, err := m.here.importFile("definitions", file)
	if err != nil {
		return err
	}
	if hasOperator {
		m.here.say("note: user %s now has the password and permissions that it has at the source", fault.Quote(m.here.User))
	}
	m.actAsMigrationUser()
	problems := m.copyStreams(plan.absent)
	for _, r := range report.Refused {
		if strings.HasPrefix(r.What, bridges.ComponentShovel+" ") {
			problems = append(problems, r.String())
		}
	}
	broken, err := m.awaitLinks()
	if err != nil {
		return err
	}
	if problems = append(problems, broken...); problems != nil {
		m.sayAll("problem", problems)
		return errors.New("the definitions are imported, but not all is linked or copied; put that right, and run this again")
	}
	defer m.here.say("now move the consumers here, then the publishers, and then run this with --finish")
	return m.here.result(plan, "imported the definitions"+outcome, "linked", "copied")
}

func (m *migration) sayAll(heading string, lines []string) {
	for _, line := range lines {
		m.here.say("%s: %s", heading, line)
	}
}

func (m *migration) plan(file definitionsFile) (*migrationPlan, error) {
	report, err := m.here.importFile("definitions-dry-run", file)
	if err != nil {
		return nil, err
	}
	governed := make([]definitions.SourceQueue, len(m.queues))
	for i, q := range m.queues {
		governed[i] = definitions.SourceQueue{VHost: q.VHost, Name: q.Name, Policy: q.Policy, OperatorPolicy: q.OperatorPolicy}
	}
	p := &migrationPlan{Found: report.Found, Warnings: report.Warnings, absent: map[definitions.QueueName]bool{}}
	if p.Refused, err = definitions.Effects(mustJSON(file), report.Refused, governed); err != nil {
		return nil, err
	}
	for _, e := range p.Refused {
		for _, q := range e.Queues {
			p.absent[q] = p.absent[q] || e.Absent
		}
	}
	warn := func(what, reason string) {
		p.Warnings = append(p.Warnings, definitions.Remark{What: what, Reason: reason})
	}
	defined := map[definitions.QueueName]bool{}
	file.each("queues", func(i item, _ json.RawMessage) { defined[definitions.QueueName{VHost: i.VHost, Name: i.Name}] = true })
	for _, q := range m.queues {
		switch {
		case p.absent[q.key()]:
		case !defined[q.key()]:
			p.absent[q.key()] = true
			warn(nameQueue(q.key()), "it is temporary, so it is not carried over")
		case q.isStream():
			p.Streams++
		case q.canBeLinked():
			p.links = append(p.links, m.linkFor(&q))
		default:
			warn(nameQueue(q.key()), "it is auto-delete, so it is not linked; --finish moves what it then holds")
		}
	}
	p.Linked = len(p.links)
	file.each("parameters", func(i item, _ json.RawMessage) {
		if isBridge(i) && i.Component != bridges.ComponentSet {
			warn(fmt.Sprintf("%s %s in vhost %s", i.Component, fault.Quote(i.Name), fault.Quote(i.VHost)),
				"--finish imports it, so that it does not run at both brokers")
		}
	})
	return p, nil
}

func (m *migration) report(p *migrationPlan) {
	if m.here.JSON {
		return
	}
	const shown = 20
	for _, e := range p.Refused {
		m.here.say("cannot carry over %s", e.Remark)
		var names []string
		for _, q := range e.Queues[:min(len(e.Queues), shown)] {
			names = append(names, fault.Quote(q.Name))
		}
		if more := len(e.Queues) - shown; more > 0 {
			names = append(names, fmt.Sprintf("and %d more, which --json lists", more))
		}
		if names != nil {
			m.here.say("  that affects %s: %s", counted(len(e.Queues), "queue"), strings.Join(names, ", "))
		}
	}
	for _, warning := range p.Warnings {
		m.here.say("warning: %s", warning)
	}
}

// checkSourceAccess signs in to each virtual host, before anything is changed.
func (m *migration) checkSourceAccess() error {
	for _, vhost := range m.vhosts() {
		c, err := amqpclient.Dial(m.here.ctx, inVHost(m.from, vhost), 1)
		if err != nil {
			return fmt.Errorf("source: %w; user %s needs permissions in each virtual host there that has queues", err, fault.Quote(m.from.User))
		}
		_ = c.Close() // it has changed nothing
	}
	return nil
}

// A migrationLink is one of the command's shovels.
type migrationLink struct {
	VHost, Name, Owner, State, Reason string
	Queue                             string `json:"src_queue"`
	Forwarded                         uint64
	LastError                         string `json:"last_error"`
}

func (l *migrationLink) key() definitions.QueueName {
	return definitions.QueueName{VHost: l.VHost, Name: l.Queue}
}

// links returns those of all virtual hosts.
func (m *migration) links() (links []migrationLink, err error) {
	err = m.here.get(at("shovels"), &links)
	return slices.DeleteFunc(links, func(l migrationLink) bool { return l.Owner != migrationUser }), err
}

func (m *migration) covers(vhost string) bool { return m.here.VHost == "" || m.here.VHost == vhost }

// awaitLinks returns why some of them do not run. The first connections of many may fail, so it waits while more come up.
func (m *migration) awaitLinks() (broken []string, err error) {
	const settle = 3 * time.Second
	wanted := map[definitions.QueueName]bool{}
	for _, q := range m.queues {
		wanted[q.key()] = true
	}
	fewest, improved := len(m.queues)+1, time.Now()
	for {
		links, err := m.links()
		if err != nil {
			return nil, err
		}
		starting := false
		broken = nil
		for _, l := range links {
			if l.State != string(bridges.Running) && wanted[l.key()] {
				starting = starting || l.State == string(bridges.Starting)
				broken = append(broken, fmt.Sprintf("the link of %s does not run: %s", nameQueue(l.key()), cmp.Or(l.Reason, l.LastError)))
			}
		}
		if len(broken) < fewest {
			fewest, improved = len(broken), time.Now()
		}
		if broken == nil || !starting && time.Since(improved) > settle {
			return broken, nil
		}
		time.Sleep(20*time.Millisecond + time.Duration(len(links))*time.Millisecond/4)
	}
}
