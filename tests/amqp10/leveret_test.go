package amqp10_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/issuertest"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
	"github.com/leveret-mq/leveret/leverettest"
)

// This file is what only Leveret does, or what needs its settings.

func TestLeveretsOwnArguments(t *testing.T) {
	w, _ := startOwn(t)
	w.old.Exchange("later", "x-delayed-message", amqp091.Table{"x-delayed-type": "fanout"})
	w.old.Queue("q", amqp091.Table{"x-deduplication-window": 60_000, "x-delivery-limit": 1, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	w.old.Queue("dead", nil)
	check.OK(t, w.old.QueueBind("q", "", "later", false, nil))
	m := rich()
	m.Annotations["x-delay"], m.Properties.MessageID = int32(5), []byte{0xff} // an id that AMQP 0-9-1 cannot carry
	w.send("/exchanges/later", m, m)

	r := w.receiver("/queues/q", nil)
	got := r.next()
	check.Equal(t, w.bare(got), w.bare(m))
	check.Equal[any](t, got.Annotations["x-delay"], int32(-5))
	for range 3 { // which is no failed delivery
		check.OK(t, r.ReleaseMessage(w.ctx, got))
		got = r.next()
	}
	check.OK(t, r.ModifyMessage(w.ctx, got, &amqp.ModifyMessageOptions{DeliveryFailed: true}))
	check.OK(t, r.ModifyMessage(w.ctx, r.next(), &amqp.ModifyMessageOptions{DeliveryFailed: true}))
	check.Equal[any](t, w.receiver("/queues/dead", nil).next().Annotations["x-last-death-reason"], "delivery_limit")
	check.Eventually(t, "the duplicate is dropped", func() bool { return strings.Contains(w.API("GET queues/V/q", ""), `"messages_deduplicated":1`) })

	m.Annotations["x-delay"] = "soon"
	check.Mentions(t, w.sender("/exchanges/later").Send(w.ctx, m, nil), "x-delay")
}

func TestAWrongFilterIsRefused(t *testing.T) {
	w, _ := startOwn(t)
	w.old.Queue("s", stream)
	w.old.Queue("q", nil)
	check.Mentions(t, check.Err(w.session.NewReceiver(w.ctx, "/queues/s", manual(sql("n >")))), "amqp:invalid-field", "found the end")
	check.Mentions(t, check.Err(w.session.NewReceiver(w.ctx, "/queues/s", manual(from("soon")))), "x-stream-offset")
	check.Mentions(t, check.Err(w.session.NewReceiver(w.ctx, "/queues/q", manual(sql("TRUE")))), "only a stream")
}

func TestALostPermissionCostsOnlyItsLinks(t *testing.T) {
	w, _ := startOwn(t)
	w.old.Queue("q", nil)
	w.old.Queue("kept", nil)
	user := w.NewUser()
	w.Permit(user, ".*", ".*", ".*")
	w.session = w.signIn(user, user)
	s, lost, kept := w.sender("/exchanges/amq.direct"), w.receiver("/queues/q", nil), w.receiver("/queues/kept", nil)
	w.Permit(user, "", "amq.default", "kept")
	w.failsWith(check.Err(lost.Receive(w.ctx, nil)), amqp.ErrCondUnauthorizedAccess)
	w.failsWith(s.Send(w.ctx, durable("a"), nil), amqp.ErrCondUnauthorizedAccess)
	_ = s.Close(w.ctx) // so that its handle is free, as in refusedLinks
	w.fill("kept", "a")
	kept.gets("a")

	check.Mentions(t, check.Err(w.dial(amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})), "mechanism")
}

func TestATokenIsRenewed(t *testing.T) {
	issuer := issuertest.Start(t)
	w, _ := startOwn(t, func(c *leveret.Config) {
		c.OAuth = leveret.OAuth{Issuer: issuer.URL, ResourceServerID: issuertest.Audience}
	})
	token := func(scopes string) string { return issuer.Token(issuertest.Claims{"scope": issuertest.Scopes(scopes)}) }
	w.old.Queue("q", nil)
	w.old.Queue("other", nil)
	w.session = w.signIn("", token("read:*/q"))
	r, request := w.receiver("/queues/q", nil), w.requester()
	w.failsWith(check.Err(w.session.NewReceiver(w.ctx, "/queues/other", nil)), amqp.ErrCondUnauthorizedAccess)

	status, _ := request("PUT", "/auth/tokens", []byte("no token"))
	check.Equal(t, status, "403")
	status, _ = request("PUT", "/auth/tokens", []byte(token("read:*/other")))
	check.Equal(t, status, "204")
	w.failsWith(check.Err(r.Receive(w.ctx, nil)), amqp.ErrCondUnauthorizedAccess)
	w.receiver("/queues/other", nil)
}

func TestTheMetricsCountLinks(t *testing.T) {
	w, _ := startOwn(t)
	w.old.Queue("q", nil)
	w.sender("/queues/q")
	w.receiver("/queues/q", manual())
	metrics := nettest.Call(t, "http://"+w.http).Gets(http.StatusOK, "GET /metrics", "").Body
	w.shows(metrics, "leveret_amqp10_sessions 1", "leveret_amqp10_incoming_links 1", "leveret_amqp10_outgoing_links 1", "leveret_amqp10_consumers_without_credit 1")
}

func TestAFailover(t *testing.T) {
	onlyLeveret(t)
	cluster := leverettest.StartCluster(t, 3)
	leader, followers := cluster.Leader(), cluster.Followers()
	w := (&world{t: t, place: placeOf(&followers[0].Broker), VHost: nettest.InVHost(t, followers[0].HTTPAddr(), "/")}).connect()
	w.old.Queue("q", nil)
	w.send("/queues/q", rich())
	leader.Crash()
	cluster.Leader()
	check.Equal(t, w.bare(w.connect().receiver("/queues/q", nil).next()), w.bare(rich()))
}
