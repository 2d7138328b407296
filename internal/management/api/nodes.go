package api

import (
	"cmp"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/members"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// nodeType is RabbitMQ's word for a node that stores its data.
const nodeType = "disc"

// nodeName returns the name of the node that runs the broker.
func nodeName(b *broker.Broker) string {
	if b.Cluster != nil {
		return b.Cluster.Status().Node
	}
	host, _ := os.Hostname() // empty if it cannot be told
	return "leveret@" + cmp.Or(host, "localhost")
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

func (s *server) describeOwnNode() schema.Node {
	status, limits := s.broker.Admin.Status(), s.broker.Limits()
	return schema.Node{
		Name: s.node(), Type: nodeType, Running: true,
		NodeState: &schema.NodeState{
			Uptime: time.Since(status.Started).Milliseconds(), DiskFree: status.DiskFree, DiskFreeLimit: limits.DiskFree, DiskFreeAlarm: status.DiskAlarm,
			ExchangeTypes: exchangeTypes(),
		},
		BrokerState: &schema.BrokerState{
			OSPid: strconv.Itoa(os.Getpid()), Processors: runtime.GOMAXPROCS(0),
			MemUsed: status.MemoryUsed, MemLimit: limits.Memory, MemAlarm: status.MemoryAlarm, Churn: newChurn(&status.Churn),
		},
	}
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
		row.NodeState = &schema.NodeState{
			DiskFree: m.DiskFree, DiskFreeLimit: s.broker.Limits().DiskFree, DiskFreeAlarm: s.isLowOnDisk(m), ExchangeTypes: exchangeTypes(),
		}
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

func (s *server) addNodeRoutes() {
	s.route("GET /api/overview", management, s.overview)
	s.route("GET /api/whoami", management, s.whoami)
	s.route("GET /api/events", management, s.listEvents)
	s.route("GET /api/cluster-name", management, s.getClusterName)
	s.route("PUT /api/cluster-name", administrator, s.putClusterName)
	s.route("GET /api/nodes", monitoring, s.listNodes)
	s.route("GET /api/nodes/{name}", monitoring, s.getNode)

	s.route("GET /api/feature-flags", management, s.listFeatureFlags)
	s.route("PUT /api/feature-flags/{name}/enable", administrator, s.enableFeatureFlag)
	s.route("GET /api/deprecated-features", management, s.listDeprecatedFeatures)
	s.route("GET /api/deprecated-features/used", management, s.listUsedDeprecatedFeatures)

}
