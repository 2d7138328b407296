package admin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// This file keeps the parameters of shovels and federation. runner.go is what their runner needs.

// A storedBridge is a parameter with its progress. Only the progress changes, under both of the Admin's locks.
type storedBridge struct {
	*bridges.Parameter
	vhostID  int64
	progress bridges.Progress
}

// A bridgeRow is the value of its row in the catalog.
type bridgeRow struct {
	Value    json.RawMessage  `json:"value"`
	Owner    bridges.Owner    `json:"owner"`
	Progress bridges.Progress `json:"progress,omitzero"`
	Stopped  bool             `json:"stopped,omitempty"`
}

func (b *storedBridge) row() catalog.Parameter {
	return catalog.Parameter{VHost: b.vhostID, Component: b.Component, Name: b.Name}
}

func (b *storedBridge) put(change *catalog.Change, progress bridges.Progress) error {
	return durable.PutParameter(change, b.row(), bridgeRow{b.Secret, b.Owner, progress, b.Stopped})
}

func (a *Admin) restoreBridges(d *catalog.Definitions) error {
	return eachBridge(d, func(b *storedBridge) error {
		a.lastBridgeID++
		b.ID = a.lastBridgeID
		a.keepBridge(b.Key, b)
		return nil
	})
}

func eachBridge(d *catalog.Definitions, visit func(*storedBridge) error) error {
	vhosts := map[int64]string{}
	for _, row := range d.VHosts {
		vhosts[row.ID] = row.Name
	}
	return durable.Restore(d.Parameters, func(row catalog.Parameter) error {
		if !spec.IsBridgeComponent(row.Component) {
			return nil
		}
		var stored bridgeRow
		if err := json.Unmarshal([]byte(row.Value), &stored); err != nil {
			return err
		}
		key := bridges.Key{VHost: vhosts[row.VHost], Component: row.Component, Name: row.Name}
		p, err := bridges.Parse(key, stored.Value, nil)
		if err != nil {
			return err
		}
		p.Owner, p.Stopped = stored.Owner, stored.Stopped
		return visit(&storedBridge{p, row.VHost, stored.Progress})
	})
}

// keepBridge takes nil for one that is gone.
func (a *Admin) keepBridge(key bridges.Key, b *storedBridge) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case b == nil:
		delete(a.bridges[key.VHost], key)
	case a.bridges[key.VHost] == nil:
		a.bridges[key.VHost] = map[bridges.Key]*storedBridge{key: b}
	default:
		a.bridges[key.VHost][key] = b
	}
}

func (a *Admin) forgetBridges(vhost string) {
	a.mu.Lock()
	delete(a.bridges, vhost)
	a.mu.Unlock()
	a.Bridges().Changed(vhost)
}

func (a *Admin) storedBridge(key bridges.Key) *storedBridge {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.bridges[key.VHost][key]
}

// BridgeParameter returns one, or nil.
func (a *Admin) BridgeParameter(key bridges.Key) *bridges.Parameter {
	if b := a.storedBridge(key); b != nil {
		return b.Parameter
	}
	return nil
}

// BridgeParameters returns a virtual host's shovels, upstreams and sets, in order.
func (a *Admin) BridgeParameters(vhost string) (all []*bridges.Parameter) {
	a.mu.RLock()
	for _, b := range a.bridges[vhost] {
		all = append(all, b.Parameter)
	}
	a.mu.RUnlock()
	slices.SortFunc(all, func(p, q *bridges.Parameter) int {
		return cmp.Or(cmp.Compare(p.Component, q.Component), cmp.Compare(p.Name, q.Name))
	})
	return all
}

// bridge returns one as it will be after the steps so far, or nil.
func (p *plan) bridge(key bridges.Key) *storedBridge {
	if b, planned := p.bridges[key]; planned {
		return b
	}
	return p.admin.storedBridge(key)
}

// SetBridge sets a parameter for a policymaker or an administrator.
func (a *Admin) SetBridge(by *auth.User, d bridges.Definition) error {
	return a.run(func(p *plan) error { return p.putBridge(d, !by.Is(auth.Administrator)) })
}

// putBridge is limited for a policymaker.
func (p *plan) putBridge(d bridges.Definition, limited bool) error {
	maker := p.admin.actor.User
	return p.inVHost(d.VHost, func(draft *topology.Draft) error {
		before := p.bridge(d.Key)
		var lender *bridges.Parameter // of passwords
		if before != nil && (!limited || before.Owner.User == maker) {
			lender = before.Parameter
		}
		next, err := bridges.Parse(d.Key, d.Value, lender)
		if err == nil && limited {
			err = p.checkPolicymaker(next, before, d.Owner)
		}
		if err != nil {
			return err
		}
		if next.Owner, err = p.ownerOf(next, d.Owner); err != nil {
			return err
		}
		// Setting it does not start it, or the definitions that a node imports at its start would.
		next.Stopped = before != nil && before.Stopped && next.IsRemote()
		b := &storedBridge{Parameter: next, vhostID: draft.VHostID()}
		if before != nil && string(before.Secret) == string(next.Secret) { // so a tool may apply its settings again and again
			b.ID, b.progress = before.ID, before.progress
		} else {
			p.admin.lastBridgeID++
			b.ID = p.admin.lastBridgeID
			if before != nil && next.Shovel != nil && next.Shovel.ReadsAs(before.Shovel) {
				b.progress.Offset, b.progress.Mark = before.progress.Offset, before.progress.Mark
			}
		}
		p.announceBridge(b)
		if before != nil && before.ID == b.ID && before.Owner == b.Owner {
			return nil
		}
		p.record(events.Set, spec.KindParameter, d.VHost, d.Name, instead(describeBridge(b), describeBridge(before)))
		return p.storeBridge(b)
	})
}

func (p *plan) checkPolicymaker(next *bridges.Parameter, before *storedBridge, owner string) error {
	maker := p.admin.actor.User
	if owner != "" && owner != maker {
		return fault.New(fault.AccessRefused, "only an administrator may make another user the owner of a %s", next.Component)
	}
	if before != nil {
		if err := before.CheckPolicymaker(); err != nil {
			return err
		}
	}
	return cmp.Or(next.CheckPolicymaker(), next.CheckMembers(maker, p.admin.BridgeParameters(next.VHost)))
}

// ownerOf takes the name of the owner that was asked for, or "".
func (p *plan) ownerOf(b *bridges.Parameter, name string) (bridges.Owner, error) {
	switch maker := p.admin.actor.User; {
	case name != "":
		return bridges.Owner{User: name}, p.checkUser(name)
	case maker == "":
		return bridges.Owner{Broker: true}, nil
	case p.user(maker) != nil:
		return bridges.Owner{User: maker}, nil
	case len(b.OwnersVHosts()) > 0:
		return bridges.Owner{}, fault.New(fault.PreconditionFailed,
			"a token's rights end when it expires, so this %s needs a local user as its owner, whom an administrator can name in leveret_owner", b.Component)
	}
	return bridges.Owner{}, nil
}

func (p *plan) storeBridge(b *storedBridge) error {
	p.bridges[b.Key] = b
	p.afterCommit(func() { p.admin.keepBridge(b.Key, b) })
	return b.put(&p.change, b.progress)
}

// DeleteBridge deletes a parameter for a policymaker or an administrator.
func (a *Admin) DeleteBridge(by *auth.User, key bridges.Key) error {
	return a.run(func(p *plan) error {
		b := p.bridge(key)
		if b == nil {
			return fault.New(fault.NotFound, "no %s %s", key.Component, fault.Quote(key.Name))
		}
		if err := b.CheckPolicymaker(); err != nil && !by.Is(auth.Administrator) {
			return err
		}
		return p.removeBridge(b)
	})
}

func (p *plan) removeBridge(b *storedBridge) error {
	return p.inVHost(b.VHost, func(*topology.Draft) error {
		p.change.RemoveParameter(b.row())
		p.record(events.Cleared, spec.KindParameter, b.VHost, b.Name, "was "+describeBridge(b))
		p.announceParameter(b.VHost, b.Component, b.Name, nil)
		p.afterCommit(func() { p.admin.keepBridge(b.Key, nil) })
		return nil
	})
}

// disownBridges keeps a later user of the same name from inheriting a deleted one's bridges.
func (p *plan) disownBridges(user string) {
	for _, vhost := range slices.Sorted(maps.Keys(p.admin.bridges)) { // which changes only under Admin.changes
		for _, b := range p.admin.bridges[vhost] {
			if b.Owner.User != user {
				continue
			}
			orphan := *b.Parameter
			orphan.Owner = bridges.Owner{}
			// The virtual host exists, and the value has been stored before.
			_ = p.inVHost(vhost, func(*topology.Draft) error { return p.storeBridge(&storedBridge{&orphan, b.vhostID, b.progress}) })
		}
	}
}

// SetPolicy is Define for one policy, with the limits on what a policymaker may federate.
func (a *Admin) SetPolicy(by *auth.User, policy spec.Policy) error {
	return a.run(func(p *plan) error {
		return p.inVHost(policy.VHost, func(d *topology.Draft) error {
			before := d.Policy(policy.Name, policy.Operator)
			if err := p.putPolicy(policy); err != nil {
				return err
			}
			after := d.Policy(policy.Name, policy.Operator)
			f := spec.FederationOf(after.Definition)
			unchanged := before != nil && spec.FederationOf(before.Definition) == f &&
				before.Pattern == after.Pattern && before.ApplyTo == after.ApplyTo && before.Priority == after.Priority
			if f == (spec.Federation{}) || unchanged || by.Is(auth.Administrator) {
				return nil
			}
			return bridges.CheckPolicy(f, by.Name, a.BridgeParameters(policy.VHost))
		})
	})
}

func describeBridge(b *storedBridge) string {
	switch {
	case b == nil:
		return ""
	case b.Owner.User != "":
		return fmt.Sprintf("%s of user %s %s", b.Component, quote(b.Owner.User), b.Shown)
	}
	return fmt.Sprintf("%s %s", b.Component, b.Shown)
}

func (p *plan) announceBridge(b *storedBridge) {
	p.announceParameter(b.VHost, b.Component, b.Name, func() field.Value { return fieldOf(b.Shown) })
}

// FederationName is what this broker is called in AMQP's handshake, and so in federation's lists of hops and
// the names of its queues. Brokers that shared one would take each other's messages, so the default is unique.
func (a *Admin) FederationName() string {
	a.mu.RLock()
	_, named := a.globals[GlobalClusterName]
	a.mu.RUnlock()
	id := strings.TrimPrefix(a.ID(), "leveret-id-")
	if named || id == "" {
		return a.ClusterName()
	}
	return a.ClusterName() + "@" + id[:min(len(id), 8)]
}
