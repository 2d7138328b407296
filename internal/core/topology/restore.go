package topology

import (
	"cmp"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/quota"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/stream"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
)

// Restore turns the catalog's rows back into virtual hosts. No timer may run
// meanwhile, since it would act on half a topology. [Hosts.Start] follows.
//
// Even with an error it returns the Hosts, for [Hosts.Close].
func Restore(env *Env, d *catalog.Definitions, logs durable.Logs) (*Hosts, error) {
	remembered := &quota.Pool{Limit: env.Limits.Remembered()}
	env.scheduler = queue.NewScheduler(env, env.Clock, remembered)
	env.streams = stream.NewEnv(env.Storage, env.Clock, env.Gate.Background, remembered)
	env.announcer.bound = map[*Exchange]struct{}{}
	env.Alarm.OnChange(env.announceAlarm)
	h := &Hosts{env: env, byName: map[string]*VHost{}}
	r := restorer{logs, map[int64]*VHost{}, map[int64]*Exchange{}, map[int64]*Queue{}}
	for _, row := range d.VHosts {
		r.vhosts[row.ID] = newVHost(env, row.ID, row.Name)
		h.add(r.vhosts[row.ID])
	}
	return h, cmp.Or(
		durable.Restore(d.Parameters, r.parameter), // first, since they have the policies
		durable.Restore(d.Exchanges, r.exchange),
		durable.Restore(d.Queues, r.queue),
		durable.Restore(d.Bindings, r.binding),
	)
}

// Start does what fell due while the broker was stopped. d is what it was restored from.
func (h *Hosts) Start(d *catalog.Definitions) error {
	// The stored times of last use go stale from here on, and after a crash would expire a queue early.
	if slices.ContainsFunc(d.Queues, func(row catalog.Queue) bool { return row.UnusedSince != 0 }) {
		var change catalog.Change
		change.ClearUnusedSince()
		if err := h.env.Storage.CommitUrgently(&change); err != nil {
			return err
		}
	}
	for _, v := range h.All() {
		h.env.Background(v.deleteUnbound)
		for _, q := range v.Queues() {
			q.messages.WakeSoon()
		}
		for _, x := range v.Exchanges() {
			if x.delayed != nil {
				x.delayed.messages.WakeSoon()
			}
		}
	}
	return nil
}

// A restorer has what is restored so far, by id.
type restorer struct {
	logs      durable.Logs
	vhosts    map[int64]*VHost
	exchanges map[int64]*Exchange
	queues    map[int64]*Queue
}

func (r *restorer) parameter(row catalog.Parameter) error {
	if row.VHost == 0 { // it is the broker's, or a user's
		return nil
	}
	v := r.vhosts[row.VHost]
	if v == nil {
		return durable.ErrDangling
	}
	return v.restoreParameter(row)
}

func (r *restorer) exchange(row catalog.Exchange) error {
	v := r.vhosts[row.VHost]
	if v == nil {
		return durable.ErrDangling
	}
	x, err := v.newExchange(spec.Exchange{
		Name: row.Name, Type: row.Type, Durable: row.Durable, AutoDelete: row.AutoDelete, Internal: row.Internal, Arguments: row.Arguments,
	})
	if err != nil {
		return err
	}
	x.id, x.wasBound, r.exchanges[row.ID] = row.ID, row.WasBound, x
	if x.delayed != nil {
		x.delayed.id = row.DelayLog
	}
	x.install(r.logs)
	if row.InGrace {
		x.startGrace()
	}
	return nil
}

// queue restores a queue with no owner, so an exclusive one is unclaimed (X7).
func (r *restorer) queue(row catalog.Queue) error {
	v := r.vhosts[row.VHost]
	if v == nil {
		return durable.ErrDangling
	}
	if row.Name == tablesName {
		v.tables.Store(v.env.Storage.NewTables(row.ID, r.logs))
		return nil
	}
	s := spec.Queue{Name: row.Name, Durable: true, Exclusive: row.OnOwnerExit != "", AutoDelete: row.AutoDeleteWhen != "", Arguments: row.Arguments}
	declared, err := s.Parse(v.name, spec.Lifecycle{AutoDelete: spec.AutoDelete(row.AutoDeleteWhen), OwnerExit: spec.OwnerExit(row.OnOwnerExit)})
	if err != nil {
		return err
	}
	q := v.newQueue(declared, v.policies)
	q.id, r.queues[row.ID] = row.ID, q
	if len(row.TokenHash) > 0 {
		q.token.Store(&ownerToken{row.TokenSalt, row.TokenHash})
	}
	if len(row.EarlierTTLs) > 0 {
		earlier, err := spec.DecodeTTLHistory(row.EarlierTTLs)
		if err != nil {
			return err
		}
		q.applyPolicies(v.policies, earlier)
	}
	q.install(r.logs, cmp.Or(row.UnusedSince, v.env.Clock.Now()))
	if row.InGrace {
		q.startGrace()
	}
	return nil
}

func (r *restorer) binding(row catalog.Binding) error {
	b := newBinding(r.exchanges[row.Source], nil, row.Key, row.Arguments)
	b.id = row.ID
	if q := r.queues[row.ToQueue]; q != nil {
		b.to = &q.endpoint
	} else if x := r.exchanges[row.ToExchange]; x != nil {
		b.to = &x.endpoint
	}
	if b.source == nil || b.to == nil || len(row.Key) > spec.MaxNameSize {
		return durable.ErrDangling
	}
	b.attach()
	return nil
}
