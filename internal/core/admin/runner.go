package admin

import (
	"context"

	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// This file is between the parameters of shovels and federation, and what runs them.

// RunBridgesWith sets the runner, which must stop before the broker is closed.
func (a *Admin) RunBridgesWith(r bridges.Runner) { a.runner.Store(&r) }

// Bridges returns the runner. A broker that nothing serves runs no bridge.
func (a *Admin) Bridges() bridges.Runner {
	if r := a.runner.Load(); r != nil {
		return *r
	}
	return noRunner{}
}

type noRunner struct{}

func (noRunner) Changed(string)                               {}
func (noRunner) Statuses() []bridges.Status                   { return nil }
func (noRunner) Restart(_, _ string) bool                     { return false }
func (noRunner) AwaitRemoved(context.Context, string, string) {}

// ShovelProgress returns what was last saved.
func (a *Admin) ShovelProgress(p *bridges.Parameter) bridges.Progress {
	a.mu.RLock()
	defer a.mu.RUnlock()
	if b := a.bridges[p.VHost][p.Key]; b != nil && b.ID == p.ID {
		return b.progress
	}
	return bridges.Progress{}
}

// SaveShovelProgress does nothing if the parameter has been replaced or deleted. It needs
// no plan, and so works while the broker is stopping, when a shovel acks its last messages.
func (a *Admin) SaveShovelProgress(p *bridges.Parameter, progress bridges.Progress) error {
	a.changes.Lock()
	defer a.changes.Unlock()
	b := a.storedBridge(p.Key)
	if b == nil || b.ID != p.ID {
		return nil
	}
	var change catalog.Change
	if err := b.put(&change, progress); err != nil {
		return err
	}
	if err := a.env.Storage.CommitUrgently(&change); err != nil { // the shovel may be what drains a full disk
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	b.progress = progress
	return nil
}

// FinishShovel deletes a shovel that has moved all that it was to, unless it has been replaced.
func (a *Admin) FinishShovel(finished *bridges.Parameter) error {
	return a.By(spec.Actor{Via: spec.ViaShovel}).run(func(p *plan) error {
		if b := p.bridge(finished.Key); b != nil && b.ID == finished.ID {
			return p.removeBridge(b)
		}
		return nil
	})
}
