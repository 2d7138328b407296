package stream_test

import (
	"net/netip"
	"testing"

	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

// survives checks that what was confirmed before a fault is there after it, at the same offsets, and is not stored twice.
func (w *world) survives(fault func()) {
	w.t.Helper()
	c := w.signIn("guest")
	c.answers(wire.OK, &wire.DeclarePublisher{Name: "p", Stream: "s"})
	check.OK(w.t, c.Send(&wire.StoreOffset{Name: "c", Stream: "s", Offset: 1}))
	c.publish(0, entry(1, "1"), entry(2, "2"), entry(3, "3"))
	c.receivesConfirmsThrough(3)
	check.OK(w.t, w.env.Close())

	fault()
	if f, err := c.ReadFrame(); err == nil { // a Close would keep RabbitMQ's Java client from connecting again
		w.t.Fatalf("the broker sent %s", f.Key)
	}
	w.env = w.connect(w.options("guest", "guest"))
	w.producer(stream.NewProducerOptions().SetProducerName("p")).sendMessages(numbered(2, 3)...)
	w.consumer(from(offset.First())).gets("0:1 1:2 2:3 3:4")
	w.awaitOffset(1)
}

func TestARestart(t *testing.T) {
	w, b := startOwn(t)
	w.survives(b.Restart)
}

func TestAKill(t *testing.T) {
	onlyLeveret(t)
	node := leverettest.StartCluster(t, 1, leverettest.ServeStream(t)).Nodes[0]
	at(t, &node.Broker).setUp().survives(func() {
		node.Crash()
		node.Restart()
		node.AwaitReady()
	})
}

func TestAFailoverAsAFollowersClientSeesIt(t *testing.T) {
	onlyLeveret(t)
	cluster := leverettest.StartCluster(t, 3, leverettest.ServeStream(t))
	leader, follower := cluster.Leader(), cluster.Followers()[0]
	w := at(t, &follower.Broker).setUp()
	metadata, err := w.env.StreamMetaData("s")
	check.OK(t, err)
	check.Equal(t, metadata.Leader.Host+":"+metadata.Leader.Port, follower.StreamAddr())
	w.survives(func() {
		leader.Crash()
		cluster.Leader()
	})
}

func TestTheAdvertisedAddress(t *testing.T) {
	onlyLeveret(t)
	w := at(t, leverettest.Start(t, leverettest.ServeStream(t), func(c *leveret.Config) {
		c.StreamAdvertise = "tls://secure.example:1, plain://mq.example:5552"
	}))
	c := w.signIn("guest")
	c.answers(wire.OK, &wire.Create{Stream: "s"})
	c.receives(&wire.MetadataResponse{
		Nodes:   []wire.Node{{Host: "mq.example", Port: 5552}},
		Streams: []wire.StreamMetadata{{Stream: "missing", Code: wire.StreamDoesNotExist, Leader: wire.NoNode}, {Stream: "s", Code: wire.OK}},
	}, &wire.Metadata{Streams: []string{"s", "missing"}})

	// Behind a load balancer, the client connects again until the address in Open's response is that of the metadata.
	at := netip.MustParseAddrPort(w.stream)
	w.env = w.connect(w.options("guest", "guest").SetAddressResolver(stream.AddressResolver{Host: at.Addr().String(), Port: int(at.Port())}))
	w.producer(nil).send("a")

	for address, cause := range map[string]string{
		"mq": "is not HOST:PORT", ":5552": "could connect to", "0.0.0.0:5552": "could connect to", "mq:0": "could connect to",
		"a:1,tls://b:2": "a second address",
	} {
		check.Mentions(t, check.Err(leveret.Start(leveret.Config{DataDir: t.TempDir(), StreamAdvertise: address})), "StreamAdvertise", cause)
	}
}
