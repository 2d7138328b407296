package admin

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// ImportOptions change what Import does.
type ImportOptions struct {
	DryRun      bool // change nothing
	SkipRefused bool // take the rest even if some definitions are refused
}

// A Refusal is a definition that cannot be taken.
type Refusal struct {
	What string // such as "queue 'orders' in vhost '/'"
	Err  error
	// Exists marks a queue or an exchange that is there with other settings. As in
	// RabbitMQ, that one stays and the import goes on, bindings to it included.
	Exists bool
}

// ErrRefused is the error of an import that changed nothing because of its refusals.
var ErrRefused = errors.New("some definitions were refused, so none was taken")

// Import takes all of the definitions or none, and names each that it refuses.
// A queue or an exchange that exists stays as it is; other things are replaced.
func (a *Admin) Import(d *Definitions, options ImportOptions) (refusals []Refusal, err error) {
	err = a.runPlan(options.DryRun, func(p *plan) error {
		refusals = p.putAll(d)
		if !options.SkipRefused && slices.ContainsFunc(refusals, func(r Refusal) bool { return !r.Exists }) {
			return ErrRefused
		}
		p.recordImport(len(refusals))
		return nil
	})
	return refusals, err
}

// Define is Import for one definition, or a few. Any refusal stops it, and it returns the first.
func (a *Admin) Define(d *Definitions) error {
	return a.run(func(p *plan) error {
		refusals := p.putAll(d)
		if len(refusals) > 0 {
			return refusals[0].Err
		}
		return nil
	})
}

type refusalList []Refusal

// addIf adds a refusal if err is not nil. It words the definition only then, since there may be millions.
func (l *refusalList) addIf(err error, format string, names ...string) {
	if err == nil {
		return
	}
	quoted := make([]any, len(names))
	for i, name := range names {
		quoted[i] = fault.Quote(name)
	}
	refusal := Refusal{What: fmt.Sprintf(format, quoted...), Err: err}
	if conflict, ok := errors.AsType[topology.Conflict](err); ok {
		refusal.Err, refusal.Exists = conflict.Err, true
	}
	*l = append(*l, refusal)
}

// putAll plans definitions, each kind after those that it may refer to.
func (p *plan) putAll(d *Definitions) (refusals refusalList) {
	for _, u := range d.Users {
		refusals.addIf(p.putUser(u), "user %s", u.Name)
	}
	for _, v := range d.VHosts {
		refusals.addIf(p.putVHost(v), "vhost %s", v.Name)
	}
	for _, g := range d.Permissions {
		refusals.addIf(p.putPermission(g), "permission of user %s in vhost %s", g.User, g.VHost)
	}
	for _, g := range d.TopicPermissions {
		refusals.addIf(p.putTopicPermission(g), "topic permission of user %s for exchange %s in vhost %s", g.User, g.Exchange, g.VHost)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Globals)) {
		refusals.addIf(p.putGlobal(name, d.Globals[name]), "global parameter %s", name)
	}
	for _, name := range slices.Sorted(maps.Keys(d.UserQuotas)) {
		refusals.addIf(p.addUserQuotas(name, d.UserQuotas[name]), "limits of user %s", name)
	}
	for _, name := range slices.Sorted(maps.Keys(d.VHostQuotas)) {
		refusals.addIf(p.addVHostQuotas(name, d.VHostQuotas[name]), "limits of vhost %s", name)
	}
	for _, policy := range d.Policies {
		refusals.addIf(p.putPolicy(policy), "policy %s in vhost %s", policy.Name, policy.VHost)
	}
	for _, x := range d.Exchanges {
		refusals.addIf(put(p, x.VHost, (*topology.Draft).PutExchange, x.Spec), "exchange %s in vhost %s", x.Spec.Name, x.VHost)
	}
	for _, q := range d.Queues {
		refusals.addIf(put(p, q.VHost, (*topology.Draft).PutQueue, q.Spec), "queue %s in vhost %s", q.Spec.Name, q.VHost)
	}
	for _, b := range d.Bindings {
		refusals.addIf(put(p, b.VHost, (*topology.Draft).PutBinding, b.Spec),
			"binding from %s to %s with key %s in vhost %s", b.Spec.Source, b.Spec.Destination, b.Spec.Key, b.VHost)
	}
	for _, b := range d.Bridges {
		refusals.addIf(p.putBridge(b, false), b.Component+" %s in vhost %s", b.Name, b.VHost)
	}
	return refusals
}

func put[Spec any](p *plan, vhost string, method func(*topology.Draft, Spec) error, s Spec) error {
	return p.inVHost(vhost, func(d *topology.Draft) error { return method(d, s) })
}
