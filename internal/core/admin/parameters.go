package admin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// The components of the catalog's parameters that belong to no virtual host.
const (
	componentGlobal     = "global"
	componentUserQuotas = "user-limits"
)

// The global parameters that mean something to the broker.
const (
	GlobalClusterName = "cluster_name"
	// globalID tells one data directory from another, whatever they are named.
	globalID = "internal_cluster_id"
)

func globalRow(name string) catalog.Parameter {
	return catalog.Parameter{Component: componentGlobal, Name: name}
}

// Globals returns the global parameters: JSON that operators keep in the broker, by name.
func (a *Admin) Globals() map[string]json.RawMessage {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return maps.Clone(a.globals)
}

// ClusterName returns what the operator calls this broker.
func (a *Admin) ClusterName() string {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return clusterName(a.globals[GlobalClusterName])
}

// ClusterNameIn is ClusterName for a node that has the rows and runs no broker.
func ClusterNameIn(rows *catalog.Definitions) string {
	for _, p := range rows.Parameters {
		if p.Component == componentGlobal && p.Name == GlobalClusterName {
			return clusterName([]byte(p.Value))
		}
	}
	return clusterName(nil)
}

func clusterName(parameter []byte) string {
	name := "leveret"
	_ = json.Unmarshal(parameter, &name) // it may not be set
	return name
}

// ID tells this broker from another of the same name.
func (a *Admin) ID() (id string) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	_ = json.Unmarshal(a.globals[globalID], &id) // an operator may have deleted it
	return id
}

func (p *plan) putGlobal(name string, value json.RawMessage) error {
	if err := checkGlobal(name, value); err != nil {
		return err
	}
	value = slices.Clone(value)
	p.recordGlobal(name, value)
	p.announceGlobal(name, value)
	p.afterCommit(func() {
		p.admin.mu.Lock()
		defer p.admin.mu.Unlock()
		p.admin.globals[name] = value
	})
	return durable.PutParameter(&p.change, globalRow(name), value)
}

func checkGlobal(name string, value json.RawMessage) error {
	if name == "" || !json.Valid(value) {
		return fault.New(fault.PreconditionFailed, "a global parameter needs a name and a JSON value")
	}
	var text string
	_ = json.Unmarshal(value, &text) // any other type leaves it empty
	if name == GlobalClusterName && (text == "" || len(text) > spec.MaxNameSize) {
		return fault.New(fault.PreconditionFailed, "the cluster's name is a string of 1 to %d bytes", spec.MaxNameSize)
	}
	return cmp.Or(checkMQTTMapping(name, value), spec.CheckName("global parameter", name))
}

// DeleteGlobal deletes a global parameter.
func (a *Admin) DeleteGlobal(name string) error {
	return a.run(func(p *plan) error {
		if _, ok := a.Globals()[name]; !ok {
			return fault.New(fault.NotFound, "no global parameter %s", fault.Quote(name))
		}
		p.change.RemoveParameter(globalRow(name))
		p.record(events.Cleared, spec.KindParameter, "", name, "")
		p.announceParameter("", componentGlobal, name, nil)
		p.afterCommit(func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			delete(a.globals, name)
		})
		return nil
	})
}

func (a *Admin) restoreParameter(row catalog.Parameter) error {
	switch {
	case row.VHost != 0: // topology's
		return nil
	case row.Component == componentGlobal:
		a.globals[row.Name] = json.RawMessage(row.Value)
		return nil
	case row.Component == componentUserQuotas:
		var quotas spec.Quotas
		err := json.Unmarshal([]byte(row.Value), &quotas)
		a.sessions.SetUserQuotas(row.User, quotas)
		return err
	}
	return fmt.Errorf("%q is no kind of parameter", row.Component)
}
