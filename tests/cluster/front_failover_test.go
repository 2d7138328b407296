package cluster_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"testing"

	amqp10 "github.com/Azure/go-amqp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/management/schema"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

func TestNewClientsWaitOutAnElection(t *testing.T) {
	t.Parallel()
	c := leverettest.StartCluster(t, 3)
	leader, followers := c.Leader(), c.Followers()
	before := amqptest.Dial(t, followers[0].AMQPURL())
	before.Queue("q", nil)
	before.Fill("q", "kept")
	closed := closeOf(before.Conn)

	leader.Crash()
	check.Equal(t, check.Receive(t, closed) != nil, true)
	for _, n := range followers { // one will lead, and the other forward
		check.Equal(t, amqptest.Dial(t, n.AMQPURL()).Depth("q"), 1)
		visit(t, n).reads("/api/queues/%2F/q?columns=name", `"q"`)
	}

	address := leader.AMQPURL()
	leader.Wipe()
	leader.Restart()
	leader.AwaitReady()
	check.Equal(t, string(amqptest.Dial(t, address).Await("q").Body), "kept")
}

func TestTheGoClientFailsOverWithItsExclusiveQueue(t *testing.T) {
	t.Parallel()
	c := leverettest.StartCluster(t, 3)
	ctx, cancel := context.WithTimeout(t.Context(), check.Patience)
	defer cancel()
	leader, follower, events := c.Leader(), c.Followers()[0], make(chan client.Event, 100)
	conn, err := client.Dial(ctx, leader.NativeAddr()+","+follower.NativeAddr(), client.Config{Events: events})
	check.OK(t, err)
	defer conn.Close(ctx)
	ch, err := conn.Channel(ctx, "/")
	check.OK(t, err)
	check.OK(t, check.Err(ch.DeclareQueue(ctx, client.Queue{Name: "mine", Durable: true, Exclusive: true})))
	amqptest.Dial(t, follower.AMQPURL()).Fill("mine", "kept")

	leader.Crash()
	for check.Receive(t, events).Kind != client.Reconnected {
	}
	amqptest.Dial(t, follower.AMQPURL()).Answers("405", func(other *amqp.Channel) error { return check.Err(other.QueuePurge("mine", false)) })
	consumer, err := ch.Consume(ctx, "mine", client.ConsumeOptions{Prefetch: 1})
	check.OK(t, err)
	delivery, err := consumer.Next(ctx)
	check.OK(t, err)
	check.Equal(t, string(delivery.Body), "kept")
}

func TestClientsAreToldWhenANodeStops(t *testing.T) {
	t.Parallel()
	c := leverettest.StartCluster(t, 3)
	stopped := c.Followers()[0]
	closed := closeOf(amqptest.Dial(t, stopped.AMQPURL()).Conn)
	stopped.Restart()
	check.Equal(t, check.Receive(t, closed).Code, amqp.ConnectionForced)
	stopped.AwaitReady()

	leader := c.Leader()
	direct, forwarded := closeOf(amqptest.Dial(t, leader.AMQPURL()).Conn), closeOf(amqptest.Dial(t, stopped.AMQPURL()).Conn)
	leader.Stop()
	check.Equal(t, check.Receive(t, direct).Code, amqp.ConnectionForced)
	check.Equal(t, check.Receive(t, forwarded).Code, amqp.ConnectionForced)
	amqptest.Dial(t, stopped.AMQPURL()).Queue("q", nil)
}

func TestATransferIsAnsweredAndWaitsForNoSlowClient(t *testing.T) {
	t.Parallel()
	c := leverettest.StartCluster(t, 3)
	for _, askLeader := range []bool{true, false} {
		leader, next := c.Leader(), c.Followers()[0]
		v := visit(t, next)
		if askLeader {
			v = visit(t, leader)
		}
		for _, n := range c.Nodes { // uploads that never finish, and would have a minute to
			slow, err := net.Dial("tcp", n.HTTPAddr())
			check.OK(t, err)
			defer slow.Close()
			fmt.Fprint(slow, "PUT /api/vhosts/slow HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic Z3Vlc3Q6Z3Vlc3Q=\r\nContent-Length: 9\r\n\r\n{")
		}
		check.Eventually(t, "the leader has heard that the next node is ready", func() bool {
			status, answer, err := v.try("POST /api/cluster/transfer", fmt.Sprintf(`{"name":%q}`, next.Name()))
			check.OK(t, err)
			if status != http.StatusAccepted {
				check.Mentions(t, errors.New(answer), "cannot take the lead now")
			}
			return status == http.StatusAccepted
		})
		check.Eventually(t, "the next node leads", func() bool { return c.Leader() == next })
		v.reads("/api/overview?columns=node", "node")
		amqptest.Dial(t, leader.AMQPURL()).Queue("q", nil)
		leader.AwaitReady()
	}
}

func TestANodeWithoutAMajoritySaysWhy(t *testing.T) {
	t.Parallel()
	c := leverettest.StartCluster(t, 3)
	alone := c.Leader()
	closed := closeOf(amqptest.Dial(t, alone.AMQPURL()).Conn)
	alone.CutOff()

	// Each waits some seconds for an election, so they wait together. The requests begin at once,
	// so that one meets a leader whose lease is over and that has yet to step down.
	v, overHTTP := visit(t, alone), make(chan string, 1)
	go func() {
		for {
			status, answer, _ := v.try("GET /api/whoami", "")
			if status != http.StatusOK {
				overHTTP <- answer
				return
			}
		}
	}()
	check.Equal(t, check.Receive(t, closed).Code, amqp.ConnectionForced)
	overAMQP, overAMQP10, overNative := make(chan error, 1), make(chan error, 1), make(chan error, 1)
	go func() {
		conn, err := amqp10.Dial(t.Context(), alone.AMQPURL(), nil)
		if err == nil { // the reason follows an open
			<-conn.Done()
			err = conn.Err()
		}
		overAMQP10 <- err
	}()
	go func() { overAMQP <- check.Err(amqp.Dial(alone.AMQPURL())) }()
	go func() { overNative <- check.Err(client.Dial(t.Context(), alone.NativeURL(), client.Config{})) }()
	var refusal schema.Error
	check.OK(t, json.Unmarshal([]byte(check.Receive(t, overHTTP)), &refusal))
	check.Equal(t, refusal.Kind, "service_unavailable")
	check.Mentions(t, errors.New(refusal.Reason), "majority")
	check.Mentions(t, check.Receive(t, overAMQP), "320", "majority")
	check.Mentions(t, check.Receive(t, overAMQP10), "amqp:connection:forced", "majority")
	check.Mentions(t, check.Receive(t, overNative), "CONNECTION_FORCED", "majority")
	v.reads("/healthz", "ok")
	check.Mentions(t, errors.New(v.gets(http.StatusServiceUnavailable, "GET /readyz", "")), "majority")

	amqptest.Dial(t, c.Followers()[0].AMQPURL()).Queue("meanwhile", nil)
	alone.Heal()
	alone.AwaitReady()
	v.reads("/api/queues/%2F/meanwhile?columns=name", "meanwhile")
}
