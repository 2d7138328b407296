package admin

import (
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// This file keeps a restored broker from other brokers. The original may still run, as in a drill. The
// copy's bridges would then take messages from its sources, and send its destinations old ones again.

// StoppedBridges counts the parameters that a restore has stopped.
type StoppedBridges struct{ Shovels, Upstreams int }

// StopRemote is the [catalog.Amendment] of a backup that is restored.
func (s *StoppedBridges) StopRemote(d *catalog.Definitions, change *catalog.Change) error {
	return eachBridge(d, func(b *storedBridge) error {
		switch {
		case !b.IsRemote():
			return nil
		case b.Shovel != nil:
			s.Shovels++
		default:
			s.Upstreams++
		}
		b.Stopped = true
		return b.put(change, b.progress)
	})
}

// StartBridge lets a shovel or an upstream connect, if a restore has stopped it.
func (a *Admin) StartBridge(key bridges.Key) error {
	return a.run(func(p *plan) error {
		b := p.bridge(key)
		if b == nil {
			return fault.New(fault.NotFound, "no %s %s", key.Component, fault.Quote(key.Name))
		}
		if !b.Stopped {
			return nil
		}
		started := *b.Parameter
		started.Stopped = false
		return p.inVHost(key.VHost, func(*topology.Draft) error {
			p.record(events.Started, spec.KindParameter, key.VHost, key.Name, describeBridge(b))
			return p.storeBridge(&storedBridge{&started, b.vhostID, b.progress})
		})
	})
}
