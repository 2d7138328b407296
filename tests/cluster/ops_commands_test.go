package cluster_test

import (
	"bytes"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/cli"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

// commandOutput runs the command line. Any white space in its output becomes one blank.
func commandOutput(line string, more ...string) (status int, text string) {
	var out bytes.Buffer
	status = cli.Run(append(strings.Fields(line), more...), &out, &out)
	return status, strings.Join(strings.Fields(out.String()), " ")
}

// An operator runs commands, each with the same flag.
type operator struct {
	t    *testing.T
	flag string
}

func operatorAt(t *testing.T, n *leverettest.Node) operator {
	return operator{t, "--url=http://" + n.HTTPAddr()}
}

func operatorIn(t *testing.T, dir string) operator { return operator{t, "--data-dir=" + dir} }

func (o operator) exits(want int, line string, says ...string) {
	o.t.Helper()
	status, text := commandOutput(line, o.flag)
	if status != want {
		o.t.Fatalf("leveret %s: got status %d, want %d: %s", line, status, want, text)
	}
	check.Mentions(o.t, errors.New(text), says...)
}

func (o operator) comesToRead(line, part string) {
	o.t.Helper()
	check.Eventually(o.t, "leveret "+line+" says "+part, func() bool {
		_, text := commandOutput(line, o.flag)
		return strings.Contains(text, part)
	})
}

func TestAnOperatorMovesTheLeadAndChangesTheMembers(t *testing.T) {
	t.Parallel()
	c := leverettest.StartCluster(t, 3)
	next, other := c.Followers()[0], c.Followers()[1]
	o := operatorAt(t, other)
	o.comesToRead("cluster status", "Spare voters 1")

	o.exits(0, "cluster transfer "+next.Name(), next.Name()+" is the leader, in term")
	check.Equal(t, c.Leader(), next)

	o.exits(0, "cluster add n3=127.0.0.1:1", "leveret serve --node n3 --peers n0=", ",n3=127.0.0.1:1 ")
	o.exits(0, "cluster status", "n3 127.0.0.1:1 learner offline", "Problem n3: it was added")
	o.exits(1, "cluster transfer n3", "n3 cannot take the lead")
	o.exits(0, "cluster remove n3", "removed n3")
	o.exits(1, "cluster remove n3", "no member 'n3'")

	o.comesToRead("cluster status", "Spare voters 1")
	o.exits(0, "cluster remove "+next.Name(), "was the leader, and has handed over", "removed "+next.Name())
	o.exits(0, "status", "a majority is 2 of 2")
	o.comesToRead("events --kind member", "removed member '"+next.Name()+"'")
}

func TestOperatorsSeeAClusterLoseItsSpareAndThenItsMajority(t *testing.T) {
	t.Parallel()
	c := leverettest.StartCluster(t, 3)
	leader, asked, lost := c.Leader(), c.Followers()[0], c.Followers()[1]
	o, v := operatorAt(t, asked), visit(t, asked)
	const critical = "GET /api/health/checks/node-is-quorum-critical"
	o.comesToRead("cluster status", "Spare voters 1")
	v.gets(http.StatusOK, critical, "")

	amqptest.Dial(t, asked.AMQPURL()).Queue("q", nil)
	v.reads("/api/connections", `"node":"`+asked.Name()+`"`)
	v.reads("/api/channels", `"node":"`+asked.Name()+`"`)
	v.reads("/api/queues", `"leader":"`+leader.Name()+`","members":["n0","n1","n2"]`)
	v.reads("/api/health/checks/port-listener/"+strings.TrimPrefix(asked.AMQPAddr(), "127.0.0.1:"), `"ok"`)

	lost.Crash()
	o.comesToRead("status", "Member "+lost.Name()+" follower, offline")
	check.Mentions(t, errors.New(v.gets(http.StatusServiceUnavailable, critical, "")), "if "+asked.Name()+" were shut down")
	visit(t, leader).reads("/metrics", "leveret_cluster_spare_voters 0", `leveret_cluster_member_online{member="`+lost.Name()+`"} 0`, "rabbitmq_queues 1")
	o.comesToRead("events --kind member", "offline member '"+lost.Name()+"'")

	leader.Crash()
	o.comesToRead("status", "cannot reach a majority")
	v.reads("/metrics", "leveret_cluster_has_leader 0")
}

func TestRecoverMakesASingleNodeOfASurvivorOnlyWhenTold(t *testing.T) {
	t.Parallel()
	c := leverettest.StartCluster(t, 3)
	leader := c.Leader()
	client := amqptest.Dial(t, leader.AMQPURL())
	client.Queue("q", nil)
	for _, body := range []string{"first", "second"} {
		client.Send("", "q", amqp.Publishing{Body: []byte(body), DeliveryMode: amqp.Persistent})
	}
	o := operatorIn(t, leader.DataDir())
	o.exits(1, "cluster recover --yes", "is locked")
	for _, n := range c.Nodes {
		n.Crash()
	}

	o.exits(0, "check", "Node "+leader.Name(), "Members n0, n1, n2", "Last index", "no damage")
	o.exits(1, "check --repair", "cluster's member", "Empty it")
	o.exits(1, "reset-password guest", "cluster's member", "leveret user password", "--definitions")
	o.exits(1, "cluster recover", "Last term", "had not received is lost", "never confirmed may appear", "nothing was changed")
	check.Mentions(t, check.Err(leveret.Start(leveret.Config{DataDir: leader.DataDir()})), "belongs to a member of a cluster")

	o.exits(0, "cluster recover --yes", "recovered", "found a new cluster", "run this node alone")
	o.exits(0, "check", "no damage: 1 queue, 2 messages")
	o.exits(1, "cluster recover --yes", "nothing to recover")
	anew := leverettest.StartCluster(t, 3, func(config *leveret.Config) {
		if config.Node == "n1" {
			config.DataDir = leader.DataDir()
		}
	})
	amqptest.Dial(t, anew.Nodes[2].AMQPURL()).Holds("q", "first* second*") // marked as redelivered, as after any crash
}

func TestCheckReadsAMembersMessages(t *testing.T) {
	t.Parallel()
	single := leverettest.Start(t) // whose stop puts its messages in a segment
	client := amqptest.Dial(t, single.AMQPURL())
	client.Queue("q", nil)
	client.Fill("q", "first second")
	single.Stop()
	leverettest.StartCluster(t, 1, func(config *leveret.Config) { config.DataDir = single.DataDir() }).Nodes[0].Stop()

	o := operatorIn(t, single.DataDir())
	o.exits(0, "check", "no damage: this is the directory of a cluster's member")
	segment := filepath.Join(single.DataDir(), "segments", "000000000001")
	contents, err := os.ReadFile(segment)
	check.OK(t, err)
	check.OK(t, os.WriteFile(segment, bytes.Replace(contents, []byte("second"), []byte("secone"), 1), 0o600))
	o.exits(1, "check", "Damaged "+segment+" at offset", "it fetches a new copy")
	o.exits(1, "cluster recover", "This copy is damaged")
}
