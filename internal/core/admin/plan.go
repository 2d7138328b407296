package admin

import (
	"maps"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// A plan is an operator's change, which may span the broker. It goes through three states:
//
//	building    each step is checked against what is there and the steps before it
//	committed   all of the steps are in the catalog, as one change
//	applied     they are in memory too; this cannot fail
//
// One that ends while it is building has changed nothing. Throughout, it holds
// Admin.changes, and a draft of each virtual host that it touches.
type plan struct {
	admin *Admin

	drafts     map[string]*topology.Draft
	users      map[string]*UserDefinition // that it adds or changes; nil for one that it deletes
	userQuotas map[string]spec.Quotas     // of all users, as they will be

	grants  grants                        // that it sets
	bridges map[bridges.Key]*storedBridge // likewise

	change      catalog.Change
	records     []events.Event // for the audit trail, which go in the same commit
	memorySteps []func()       // what follows the commit, beside the drafts
}

// run makes a plan and carries it out.
func (a *Admin) run(build func(*plan) error) error { return a.runPlan(false, build) }

// runPlan is run that, for a dry run, stops before the commit.
func (a *Admin) runPlan(dryRun bool, build func(*plan) error) error {
	p := &plan{admin: a, drafts: map[string]*topology.Draft{}, users: map[string]*UserDefinition{}, grants: grants{}, bridges: map[bridges.Key]*storedBridge{}}
	err := a.env.Gate.Request(func() error {
		fx := a.env.NewEffects(&a.actor)
		defer a.env.Events.SaveUrgent() // the record of an event exchange, which a draft makes only as it is installed
		defer fx.Run()                  // under no lock
		a.changes.Lock()
		defer a.changes.Unlock()
		defer p.release()
		p.userQuotas = a.sessions.UserQuotas()
		if err := build(p); err != nil {
			return err
		}
		if err := p.checkAdministrators(); err != nil {
			return err
		}
		if dryRun {
			return nil
		}
		return p.commitAndApply(&fx)
	})
	for _, d := range p.drafts {
		// A new TTL spares the messages that arrived up to this millisecond. Wait until it is
		// over, or one that is published just after the answer would be spared too.
		time.Sleep(a.env.Clock.Until(d.SparedUntil + 1))
	}
	return err
}

func (p *plan) commitAndApply(fx *queue.Effects) error {
	for _, d := range p.drafts {
		d.Finish()
	}
	keepRecords := p.admin.env.Events.Stage(&p.change, p.records...)
	if err := p.admin.env.Storage.Commit(&p.change); err != nil {
		return err
	}
	keepRecords()
	for _, apply := range p.memorySteps {
		apply()
	}
	for _, name := range slices.Sorted(maps.Keys(p.drafts)) {
		p.drafts[name].Install(fx)
		p.admin.Bridges().Changed(name)
	}
	return nil
}

func (p *plan) release() {
	for _, d := range p.drafts {
		d.Release()
	}
}

// afterCommit adds a step that changes what is in memory.
func (p *plan) afterCommit(apply func()) { p.memorySteps = append(p.memorySteps, apply) }

// inVHost plans a step in a virtual host that exists, or that the plan makes.
func (p *plan) inVHost(name string, step func(*topology.Draft) error) error {
	if p.drafts[name] == nil {
		d, err := p.admin.hosts.Draft(name, &p.change)
		if err != nil {
			return err
		}
		p.drafts[name] = d
	}
	return step(p.drafts[name])
}
