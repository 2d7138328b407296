package api

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

const argQueueType = "x-queue-type"

func newAutoDeleteState(l topology.Life) schema.AutoDeleteState {
	return schema.AutoDeleteState{KeptBy: l.KeptBy, Grace: l.Grace.Milliseconds(), DeleteAt: instant(l.DeleteAt)}
}

// instant is a time as the API shows it.
func instant(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }

func newQueueGauges(g queue.Gauges) schema.QueueGauges {
	row := schema.QueueGauges{
		Bytes: g.All.Bytes, UnackedBytes: g.Unacked.Bytes, PersistentBytes: g.Persistent.Bytes, RAMBytes: g.InMemory.Bytes,
		PagedOutBytes: g.PagedOut.Bytes, DeadLetterBytes: g.DeadLetters.Bytes,
		Persistent: g.Persistent.Messages, RAM: g.InMemory.Messages, ReadyRAM: g.ReadyInMemory, UnackedRAM: g.UnackedInMemory,
		PagedOut: g.PagedOut.Messages, Memory: g.Memory, Capacity: g.Utilisation, Utilisation: g.Utilisation, IdleSince: instant(g.IdleSince),
	}
	if g.HasHeadTimestamp {
		row.HeadTimestamp = new(g.HeadTimestamp)
	}
	if g.HasOldest {
		row.OldestAge = new(g.OldestAge.Milliseconds())
	}
	return row
}

func (s *server) describeQueue(q *topology.Queue, on replicas) schema.Queue {
	d := q.Details()
	row := schema.Queue{
		Name: d.Spec.Name, VHost: d.VHost, Type: d.Type, Node: s.node(), Durable: d.Spec.Durable, AutoDelete: d.Spec.AutoDelete, Exclusive: d.Spec.Exclusive,
		Arguments: d.Spec.Arguments.With(argQueueType, field.String(d.Type)), State: string(d.State), AutoDeleteWhen: d.Lifecycle.AutoDelete,
		HeldSince: instant(d.HeldSince), HasToken: d.HasToken, AutoDeleteState: newAutoDeleteState(q.Life()),
		Policy: d.Governance.Policy, OperatorPolicy: d.Governance.OperatorPolicy, Effective: d.Governance.Definition,
		Consumers: d.Consumers, Depths: newDepths(d.Messages, d.Ready, d.Delayed, d.Trend), ReadyBytes: d.ReadyBytes, PushOnly: d.PushOnly, PullOnly: d.PullOnly,
		DeadLetters: d.DeadLetters, Dropped: d.Dropped.ByName(), Damage: damageText(d.Damage), QueueGauges: newQueueGauges(q.Gauges()),
		Duplicates: d.Duplicates,
	}
	declared := spec.DeclaredQueue{Queue: d.Spec, Lifecycle: d.Lifecycle}
	if q.Rules().Quorum || q.IsStream() || s.broker.Cluster != nil && declared.Stored() { // RabbitMQ has these of any quorum queue or stream
		row.Leader, row.Members, row.Online = row.Node, on.all, on.online
	}
	if d.Stream != nil {
		row.StreamFigures = newStreamFigures(&d, row.Node)
	}
	if d.Spec.Exclusive {
		row.OnOwnerExit = d.Lifecycle.OwnerExit
	}
	if owner := session.OwnerOf(&d); owner != nil {
		row.Owner = new(newPeer(owner.Details()))
	}
	if !idle(&d.Traffic) {
		row.MessageStats = newMessageStats(&d.Traffic, &d.Traffic)
	}
	return row
}

func queuesOf(v *topology.VHost) []*topology.Queue { return topology.ByName(v.Queues()) }

func (s *server) listQueues(r *request, vhosts []*topology.VHost) error {
	samples, err := s.newSampler(r, true)
	if err != nil {
		return err
	}
	on := s.replicas()
	describe := func(q *topology.Queue) schema.Queue { return s.describeQueue(q, on) }
	return streamSampled(r, listing[*topology.Queue, schema.Queue]{gather(vhosts, queuesOf), (*topology.Queue).Name, describe}, samples, samples.addToQueue)
}

func (s *server) getQueue(r *request, v *topology.VHost) error {
	q := v.FindQueue(r.PathValue("name"))
	if q == nil {
		return absent(v, spec.KindQueue, r.PathValue("name"))
	}
	row := schema.QueueDetails{Queue: s.describeQueue(q, s.replicas()), ConsumerDetails: s.describeConsumers(session.ConsumersOf(q))}
	for _, k := range row.ConsumerDetails {
		if k.Exclusive {
			row.ExclusiveTag = &k.Tag
		}
		if k.Activity == singleActive {
			row.SingleActiveTag = &k.Tag
		}
	}
	samples, err := s.newSampler(r, true)
	if err == nil {
		err = samples.addToQueue(q, &row.Queue)
	}
	if err != nil {
		return err
	}
	return r.reply(row)
}

// checkPlacement refuses a node that does not exist. Any member will do, since a queue has no home among them.
func (s *server) checkPlacement(node string) error {
	nodes := s.replicas().all
	switch {
	case node == "" || slices.Contains(nodes, node):
		return nil
	case s.broker.Cluster == nil:
		return badRequest("no node %s: this broker is one node, %s", fault.Quote(node), fault.Quote(s.node()))
	}
	return badRequest("no node %s: the members are %s", fault.Quote(node), strings.Join(nodes, ", "))
}

func (s *server) putQueue(r *request, v *topology.VHost) error {
	var body schema.QueueBody
	if err := r.decode(&body); err != nil {
		return err
	}
	spec := spec.Queue{Name: r.PathValue("name"), Durable: bool(body.Durable), AutoDelete: bool(body.AutoDelete), Arguments: body.Arguments}
	if spec.Name == "" {
		return badRequest("a queue needs a name")
	}
	if err := s.checkPlacement(body.Node); err != nil {
		return err
	}
	created := v.FindQueue(spec.Name) == nil
	return r.stored(created, s.act(r, v, func(c *session.Connection) error {
		_, err := c.In(v).DeclareQueue(spec)
		return err
	}))
}

func (s *server) deleteQueue(r *request, v *topology.VHost) error {
	name := r.PathValue("name")
	ifUnused, unusedErr := r.option("if-unused")
	ifEmpty, emptyErr := r.option("if-empty")
	if err := cmp.Or(unusedErr, emptyErr); err != nil {
		return err
	}
	if v.FindQueue(name) == nil {
		return absent(v, spec.KindQueue, name)
	}
	return r.done(s.act(r, v, func(c *session.Connection) error {
		_, err := c.In(v).DeleteQueue(name, ifUnused, ifEmpty)
		return err
	}))
}

func (s *server) purgeQueue(r *request, v *topology.VHost) error {
	name := r.PathValue("name")
	err := s.act(r, v, func(c *session.Connection) error {
		_, err := c.In(v).Purge(name)
		return err
	})
	if err != nil && fault.Of(err).Kind == fault.NotFound {
		return absent(v, spec.KindQueue, name)
	}
	return r.done(err)
}
