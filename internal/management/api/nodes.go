package api

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/leveret-mq/leveret/internal/base/version"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/members"
	"github.com/leveret-mq/leveret/internal/management/metrics"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// nodeType is RabbitMQ's word for a node that stores its data.
const nodeType = "disc"

// nodeName returns the name of the node that runs the broker.
func nodeName(b *broker.Broker) string {
	if b.Cluster != nil {
		return b.Cluster.Status().Node
	}
	return members.SingleNodeName()
}

// replicas are the nodes that hold what is durable, and those of them that are online.
type replicas struct{ all, online []string }

func (s *server) replicas() (r replicas) {
	if s.broker.Cluster == nil {
		return replicas{[]string{s.node()}, []string{s.node()}}
	}
	for _, m := range s.broker.Cluster.Status().Members {
		r.all = append(r.all, m.Name)
		if m.Online {
			r.online = append(r.online, m.Name)
		}
	}
	return r
}

// states is a virtual host's cluster_state.
func (r replicas) states() map[string]string {
	states := map[string]string{}
	for _, name := range r.all {
		states[name] = "nodedown"
	}
	for _, name := range r.online {
		states[name] = "running"
	}
	return states
}

func (s *server) newNodeState(started time.Time, diskFree int64, diskAlarm bool) *schema.NodeState {
	return &schema.NodeState{
		Uptime: max(time.Since(started).Milliseconds(), 0), DiskFree: diskFree, DiskFreeLimit: s.broker.Limits().DiskFree, DiskFreeAlarm: diskAlarm,
		ExchangeTypes: exchangeTypes(), RabbitMQVersion: version.RabbitMQ, RatesMode: "basic",
	}
}

// newProcessState returns nil for a member that has not told. A limit that does not exist
// is the largest number, since monitors need one, and divide by it.
func newProcessState(p members.Process) *schema.ProcessState {
	if p.PID == 0 {
		return nil
	}
	return &schema.ProcessState{
		OSPid: strconv.Itoa(p.PID), Processors: p.Processors, RunQueue: p.Runnable, ProcUsed: p.Goroutines, ProcTotal: math.MaxInt32,
		FDUsed: p.OpenFiles, FDTotal: cmp.Or(p.MaxFiles, math.MaxInt32), MemUsed: p.Live, MemLimit: cmp.Or(p.Watermark, math.MaxInt64),
	}
}

func (s *server) ownProcess() members.Process { return metrics.ReadProcess(s.broker.Limits().Memory) }

func (s *server) describeOwnNode() schema.Node {
	status := s.broker.Admin.Status()
	row := schema.Node{
		Name: s.node(), Type: nodeType, Running: true, Churn: new(newChurn(&status.Churn)),
		NodeState: s.newNodeState(status.Started, status.DiskFree, status.DiskAlarm), ProcessState: newProcessState(s.ownProcess()),
	}
	row.MemAlarm = status.MemoryAlarm
	return row
}

// isLowOnDisk goes by the leader's limit, which is the one that the member would most likely lead with.
func (s *server) isLowOnDisk(m members.Member) bool {
	return m.Reporting() && m.DiskFree < s.broker.Limits().DiskFree
}

func (s *server) describeMember(m members.Member, term uint64) schema.Node {
	row := schema.Node{Name: m.Name, Type: nodeType, Running: m.Online}
	switch {
	case m.Name == s.node():
		row = s.describeOwnNode()
	case m.Reporting():
		row.NodeState, row.ProcessState = s.newNodeState(m.Started, m.DiskFree, s.isLowOnDisk(m)), newProcessState(m.Process)
	}
	if m.Reporting() { // a leader's broker is only as old as its term
		row.Uptime = max(time.Since(m.Started).Milliseconds(), 0)
	}
	row.Term, row.Membership = term, new(newMembership(m))
	return row
}

func (s *server) describeNodes() (rows []schema.Node) {
	if s.broker.Cluster == nil {
		return []schema.Node{s.describeOwnNode()}
	}
	status := s.broker.Cluster.Status()
	for _, m := range status.Members {
		rows = append(rows, s.describeMember(m, status.Term))
	}
	return rows
}

func (s *server) listNodes(r *request) error {
	return list(r, s.describeNodes(), func(n schema.Node) string { return n.Name })
}

func (s *server) getNode(r *request) error {
	rows := s.describeNodes()
	i := slices.IndexFunc(rows, func(n schema.Node) bool { return n.Name == r.PathValue("name") })
	if i < 0 {
		return errNotFound
	}
	return r.reply(rows[i])
}

func (s *server) getNodeMemory(r *request) error {
	if r.PathValue("name") == s.node() {
		return r.reply(schema.NodeMemory{Memory: newMemoryUse(s.ownProcess())})
	}
	m, found := s.clusterStatus().Find(r.PathValue("name"))
	switch {
	case !found:
		return errNotFound
	case !m.Reporting() || m.Process.PID == 0: // after an error, Telegraf would not record that the node is down
		return r.reply(schema.NodeMemory{})
	}
	return r.reply(schema.NodeMemory{Memory: newMemoryUse(m.Process)})
}

func newMemoryUse(p members.Process) *schema.MemoryUse {
	return &schema.MemoryUse{
		InUse: p.Live, Unused: max(p.Allocated-p.Live, 0), Unallocated: max(p.Resident-p.Allocated, 0),
		Total: schema.MemoryTotals{InUse: p.Live, Allocated: p.Allocated, Resident: p.Resident}, Strategy: "erlang",
	}
}
