package amqp10_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/cli/transfer"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

// This file is what becomes of a message on its way from one Leveret to another.

// twoSites returns two brokers that each have the queue q.
func twoSites(t *testing.T, sourceArguments amqp091.Table) (from, to *world) {
	from, _ = startOwn(t, leverettest.ServeStream(t))
	to = enter(t, placeOf(leverettest.Start(t)))
	from.old.Queue("q", sourceArguments)
	to.old.Queue("q", nil)
	return from, to
}

func (w *world) uri() string { return "amqp://guest:guest@" + w.amqp }

func (w *world) address() amqpclient.Address {
	return amqpclient.Address{HostPort: w.amqp, VHost: w.VHostName, User: "guest", Password: "guest"}
}

// shovel takes further keys, each after a comma.
func (w *world) shovel(to *world, keys string) {
	w.API("PUT parameters/shovel/V/s", fmt.Sprintf(`{"value":{"src-uri":"amqp://","src-queue":"q","dest-uri":"%s/%s","dest-queue":"q"%s}}`,
		to.uri(), to.VHostName, keys))
}

func (w *world) federate(from *world, keys string) {
	w.API("PUT parameters/federation-upstream/V/u", fmt.Sprintf(`{"value":{"uri":"%s/%%2F"%s}}`, from.uri(), keys))
	w.API("PUT policies/V/f", `{"pattern":"^q$","definition":{"federation-upstream":"u"}}`)
}

func (w *world) copyTo(to *world) {
	job := transfer.Job{From: w.address(), To: to.address(), FromQueue: "q", ToQueue: "q", Progress: func(int, int) {}}
	check.OK(w.t, check.Err(job.Run(w.ctx)))
}

func TestTheBareMessageReachesAnotherLeveret(t *testing.T) {
	t.Parallel()
	const fromFirst = `,"src-consumer-args":{"x-stream-offset":"first"}`
	for name, way := range map[string]struct {
		source amqp091.Table
		carry  func(from, to *world)
		adds   string // an annotation
	}{
		"shovel":           {nil, func(from, to *world) { from.shovel(to, `,"dest-add-forward-headers":true`) }, "x-shovelled"},
		"stream's shovel":  {stream, func(from, to *world) { from.shovel(to, fromFirst) }, "x-stream-offset"},
		"federation":       {nil, func(from, to *world) { to.federate(from, `,"trust-user-id":true`) }, "x-received-from"},
		"queue copy":       {nil, (*world).copyTo, "x-exchange"},
		"copy of a stream": {stream, (*world).copyTo, "x-exchange"},
	} {
		t.Run(name, func(t *testing.T) {
			from, to := twoSites(t, way.source)
			sent := []*amqp.Message{rich(), amqp.NewMessage([]byte("plain")), {Properties: &amqp.MessageProperties{MessageID: uint64(7)}, Value: "二"}}
			from.send("/queues/q", sent...)
			way.carry(from, to)
			r := to.receiver("/queues/q", &amqp.ReceiverOptions{Credit: 10})
			for _, m := range sent {
				got := r.next()
				check.Equal(t, to.bare(got), to.bare(m))
				check.Equal(t, got.Annotations["x-uuid"], m.Annotations["x-uuid"])
				check.Equal(t, got.Annotations[way.adds] != nil, true)
				check.Equal(t, got.Annotations["x-leveret-copy"], nil)
			}
		})
	}
}

func TestWhatALinkChangesShowsInAMQP10Too(t *testing.T) {
	t.Parallel()
	for name, way := range map[string]struct {
		carry  func(from, to *world)
		change func(*amqp.MessageProperties)
	}{
		"a shovel's properties": {
			func(from, to *world) { from.shovel(to, `,"dest-publish-properties":{"message_id":"set"}`) },
			func(p *amqp.MessageProperties) { p.MessageID = "set" },
		},
		"an untrusted user": {func(from, to *world) { to.federate(from, "") }, func(p *amqp.MessageProperties) { p.UserID = nil }},
	} {
		t.Run(name, func(t *testing.T) {
			from, to := twoSites(t, nil)
			m := rich()
			from.send("/queues/q", m)
			way.carry(from, to)
			way.change(m.Properties)
			check.Equal(t, to.bare(to.receiver("/queues/q", nil).next()), to.bare(m))
		})
	}
}

func TestADeadLetterKeepsItsHistoryAtAnotherLeveret(t *testing.T) {
	from, to := twoSites(t, nil)
	from.old.Queue("dying", amqp091.Table{"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "q"})
	from.send("/queues/dying", rich())
	r := from.receiver("/queues/q", manual())
	check.OK(t, r.IssueCredit(1))
	dead := r.next()
	check.OK(t, r.ReleaseMessage(from.ctx, dead))
	from.shovel(to, "")
	got := to.receiver("/queues/q", nil).next().Annotations
	check.Equal(t, got["x-opt-deaths"] != nil && got["x-death"] == nil, true)
	check.Equal(t, got["x-opt-deaths"], dead.Annotations["x-opt-deaths"])
}

func TestSectionsMayBeLargerThanALinksFrames(t *testing.T) {
	from, to := twoSites(t, nil)
	m := &amqp.Message{Properties: &amqp.MessageProperties{Subject: new(strings.Repeat("s", 130_900))}, Value: "v"}
	from.send("/queues/q", m)
	from.API("PUT parameters/shovel/V/s", fmt.Sprintf(`{"value":{"src-uri":"%s/%%2F?frame_max=4096","src-queue":"q",
		"dest-uri":"%s/%s?frame_max=4096","dest-queue":"q","dest-add-forward-headers":true}}`, from.uri(), to.uri(), to.VHostName))
	check.Equal(t, to.bare(to.receiver("/queues/q", nil).next()), to.bare(m))
}

func TestAnInvalidOriginCostsOnlyItsChannel(t *testing.T) {
	w, _ := startOwn(t)
	w.old.Queue("q", nil)
	for origin, want := range map[wire.BasicOrigin]string{
		{Sections: strings.Repeat("x", 200_000)}: "and the limit is",
		{Kind: 3}:                                "must be 0, 1 or 2",
		{Sections: "\x02\x00\x00"}:               "is not that of an AMQP 1.0 message",
		{Sections: "\x01\x00\x02no\x00"}:         "not one of a message's sections",
	} {
		c, err := amqpclient.Dial(w.ctx, w.address(), 1)
		check.OK(t, err)
		c.SendMessage(&wire.BasicPublish{RoutingKey: "q"}, &origin, []byte{0, 0}, []byte("body"))
		check.Mentions(t, check.Err(c.Next(w.ctx)), "PRECONDITION_FAILED", want)
		c.Drop()
	}
	check.Equal(t, w.old.Depth("q"), 0)
}
