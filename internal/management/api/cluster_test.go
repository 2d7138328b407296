package api

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/members"
	"github.com/leveret-mq/leveret/internal/management/schema"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/memberstest"
)

// A clusterClient asks one member of a cluster that n0 leads.
type clusterClient struct {
	*memberstest.Cluster
	t       *testing.T
	broker  *broker.Broker
	handler http.Handler
	node    string
}

func openCluster(t *testing.T, size int) clusterClient {
	cluster := memberstest.New(size)
	b := cluster.Open(t)
	return clusterClient{cluster, t, b, Handler(b, Config{Listeners: []schema.Listener{{Protocol: "amqp", Port: 5672}}, Metrics: http.NotFoundHandler()}), "n0"}
}

func (c clusterClient) at(node string) clusterClient {
	c.node = node
	return c
}

func (c clusterClient) answers(status int, request, body string, parts ...string) string {
	c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	w := httptest.NewRecorder()
	c.handler.ServeHTTP(w, fromGuest(WithNode(c.t.Context(), c.node), method, path, body))
	if w.Code != status {
		c.t.Fatalf("%s at %s: got %d %s, want %d", request, c.node, w.Code, w.Body, status)
	}
	for _, part := range parts {
		if !strings.Contains(w.Body.String(), part) {
			c.t.Fatalf("%s at %s: %s lacks %s", request, c.node, w.Body, part)
		}
	}
	return w.Body.String()
}

func (c clusterClient) gives(path, want string) {
	c.t.Helper()
	check.Equal(c.t, strings.TrimSpace(c.answers(200, "GET "+path, "")), want)
}

func (c clusterClient) passes(name string) {
	c.t.Helper()
	c.answers(200, "GET health/checks/"+name, "", `"status":"ok"`)
}

func (c clusterClient) fails(name, reason string) {
	c.t.Helper()
	c.answers(503, "GET health/checks/"+name, "", `"status":"failed"`, reason)
}

func TestNodesHaveOnlyTheFiguresThatAreKnownOfThem(t *testing.T) {
	c := openCluster(t, 3)
	c.Stop("n2")
	c.gives("nodes?columns=name,role,running,term,lag,disk_free_alarm,mem_alarm", `[`+
		`{"disk_free_alarm":false,"lag":0,"mem_alarm":false,"name":"n0","role":"leader","running":true,"term":4},`+
		`{"disk_free_alarm":false,"lag":0,"name":"n1","role":"follower","running":true,"term":4},`+
		`{"lag":7,"name":"n2","role":"follower","running":false,"term":4}]`)
	c.gives("nodes?columns=name&sort=uptime&page=1&page_size=1",
		`{"items":[{"name":"n2"}],"filtered_count":3,"item_count":1,"page":1,"page_count":3,"page_size":1,"total_count":3}`)
	c.answers(200, "GET nodes/n0", "", `"uptime":36`, `"os_pid"`)
	c.answers(200, "GET nodes/n2", "", `"ready":false,"problem":"offline"`)
	c.answers(404, "GET nodes/n3", "")
}

func TestQueuesAndVirtualHostsNameTheirMembers(t *testing.T) {
	c := openCluster(t, 3).at("n1")
	c.Stop("n2")
	c.answers(201, "PUT queues/%2F/classic", `{"durable":true,"node":"n1"}`)
	c.answers(201, "PUT queues/%2F/five", `{"durable":true,"arguments":{"x-queue-type":"quorum","x-quorum-initial-group-size":5}}`)
	c.answers(201, "PUT queues/%2F/transient", "")
	c.answers(400, "PUT queues/%2F/q", `{"node":"n9"}`, "the members are n0, n1, n2")
	const replicated = `{"leader":"n0","members":["n0","n1","n2"],"node":"n0","online":["n0","n1"]},`
	c.gives("queues?columns=node,leader,members,online", `[`+replicated+replicated+`{"node":"n0"}]`)
	c.gives("vhosts?columns=cluster_state", `[{"cluster_state":{"n0":"running","n1":"running","n2":"nodedown"}}]`)
	c.gives("overview?columns=node,cluster.leader", `{"cluster":{"leader":"n0"},"node":"n1"}`)
}

func TestANodeIsQuorumCriticalWhenTheOthersAreNoMajority(t *testing.T) {
	const critical = "node-is-quorum-critical"
	c := openCluster(t, 3)
	c.passes(critical)
	c.answers(201, "PUT cluster/members/n3", `{"address":"a:1"}`)
	c.passes(critical) // a learner does not raise the majority

	// While n2 replaces its disk, the other two must stay.
	c.Change("n2", func(m *members.Member) { m.Role, m.Rejoining, m.Unready = members.Learner, true, "it is a learner" })
	c.fails(critical, "if n0 were shut down: a majority is 2 of 3, which would leave 1 ready")
	c.at("n1").fails(critical, "if n1 were shut down")
	c.at("n2").passes(critical)
	c.at("n3").passes(critical)

	five := openCluster(t, 5)
	five.Stop("n4")
	five.passes(critical)
	five.Change("n3", func(m *members.Member) { m.Unready = "it is catching up" })
	five.fails(critical, "3 of 5")
	five.at("n3").passes(critical)
}

func TestLocalChecksAreAboutTheNodeThatWasAsked(t *testing.T) {
	c := openCluster(t, 3)
	c.Change("n1", func(m *members.Member) { m.Unready = "it is catching up" })
	c.Change("n2", func(m *members.Member) { m.DiskFree = 1 })
	for _, name := range []string{"is-in-service", "ready-to-serve-clients", "virtual-hosts", "metadata-store/initialized", "metadata-store/initialized/with-data"} {
		c.passes(name)
		c.at("n1").fails(name, "n1 is not ready: it is catching up")
	}
	c.at("n1").passes("quorum-queues-without-elected-leaders/vhost/%2F/pattern/.*")
	c.at("n1").passes("local-alarms")
	c.at("n2").fails("local-alarms", `{"node":"n2","resource":"disk"}`)
	c.at("n2").passes("alarms") // publishing goes on
	c.Change("n2", func(m *members.Member) { m.DiskFree, m.Started = 0, time.Time{} })
	c.at("n2").passes("local-alarms") // it has not told its free space yet

	c.answers(204, "DELETE vhosts/%2F", "")
	c.fails("metadata-store/initialized/with-data", "no virtual hosts")
}

func TestMembersAreAddedAndRemoved(t *testing.T) {
	const size = "reached-target-cluster-size"
	c := openCluster(t, 3)
	c.gives("cluster?columns=problems,majority,spare_voters", `{"majority":2,"problems":[],"spare_voters":1}`)
	c.answers(400, "PUT cluster/members/n3", "", "needs an")
	c.answers(400, "PUT cluster/members/n3", `{"host":"a:1"}`, "'host' is not a setting")
	c.answers(201, "PUT cluster/members/n3", `{"address":"a:1"}`)
	c.gives("cluster?columns=problems", `{"problems":["n3: it was added, and does not vote until it has its copy"]}`)
	c.fails(size, "3 of 4 members have joined")
	c.answers(204, "DELETE cluster/members/n3", "")
	c.answers(404, "DELETE cluster/members/n3", "", "no member n3")
	c.Stop("n1")
	c.passes(size)
	c.answers(400, "POST cluster/transfer", `{"to":"n1"}`, "'to' is not a setting")
	c.answers(202, "POST cluster/transfer", "", `{"name":"n2"}`)
}

func TestEventsOfMembersAreForThoseWhoSeeNodes(t *testing.T) {
	c := openCluster(t, 3)
	c.broker.Admin.NoteMember("n2", admin.MemberOffline)
	c.answers(200, "GET events?kind=member", "", `"name":"n2","action":"offline","rule":"silence"`, "no longer hears")
	c.answers(201, "PUT users/root", `{"password":"p","tags":"administrator"}`)
	c.answers(204, "PUT users/guest", `{"password":"guest","tags":"management"}`)
	c.gives("events?kind=member", "[]")
	c.gives("overview?columns=cluster", "{}")
}

func TestAFollowersListenersAndCertificatesAreItsOwn(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of a certificate that expires in 2084
	lender.Close()
	follower := Config{Listeners: []schema.Listener{{Protocol: "amqp", Port: 5673}}, TLS: lender.TLS}
	c := openCluster(t, 3)
	leader := c.handler
	c.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.TLS = new(tls.ConnectionState)
		out := r.Clone(r.Context())
		follower.Describe("n1", r, out)
		leader.ServeHTTP(w, out)
	})
	c.at("n1").gives("overview?columns=listeners.node,listeners.port", `{"listeners":[{"node":"n1","port":5673}]}`)
	c.at("n1").passes("port-listener/5673")
	c.at("n1").passes("certificate-expiration/1/years")
	c.at("n1").fails("certificate-expiration/100/years", "2084")
	c.fails("port-listener/5673", noListener) // the leader goes by its own, whatever a client sends
}
