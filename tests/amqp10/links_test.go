package amqp10_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/Azure/go-amqp"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func addresses(w *world) {
	w.old.Queue("a/b c", nil)
	w.old.Queue("copy", nil)
	w.old.Bound("a/b c", "amq.direct", "", "k/二")
	w.old.Bound("copy", "amq.direct", "copy")
	bySubject, copied := durable("4"), durable("5")
	bySubject.Properties, copied.Annotations = &amqp.MessageProperties{Subject: new("k/二")}, amqp.Annotations{"x-cc": []any{"copy"}}
	w.send("/queues/a%2Fb%20c", durable("1"))
	w.send("/exchanges/amq.direct", durable("2"))
	w.send("/exchanges/amq.direct/k%2F%E4%BA%8C", durable("3"))
	w.send("/exchange/amq.direct", bySubject)
	w.send("/exchanges/amq.direct", copied)
	w.old.Holds("a/b c", "1 2 3 4 5")
	w.old.Holds("copy", "5")
	check.Equal(w.t, w.offer(w.sender("/exchanges/amq.direct/nowhere"), durable("lost")), "released")

	// Those of version 1 may make a queue.
	topic := w.receiver("/topic/eu.*", nil)
	w.send("/topic/eu.fr", durable("news"))
	topic.gets("news")
	w.send("made", durable("new"))
	w.receiver("/amq/queue/made", nil).gets("new")
}

func anonymousSender(w *world) {
	w.old.Queue("q", nil)
	s := w.sender("")
	for to, want := range map[string]string{"/queues/q": "accepted", "/queues/none": "released", "/exchanges/none": "rejected", "q": "rejected", "": "rejected"} {
		m := durable("a")
		if to != "" {
			m.Properties = &amqp.MessageProperties{To: &to}
		}
		check.Equal(w.t, to+" "+w.offer(s, m), to+" "+want)
	}
	w.old.Holds("q", "a")
}

func refusedLinks(w *world) {
	w.old.Queue("q", nil)
	check.OK(w.t, check.Err(w.old.Open().QueueDeclare("mine", false, false, true, false, nil)))
	check.OK(w.t, w.old.Open().ExchangeDeclare("inner", "fanout", true, false, true, false, nil))
	for address, condition := range map[string]amqp.ErrCond{
		"/queues/none": amqp.ErrCondNotFound, "/exchanges/none": amqp.ErrCondNotFound, "/exchanges/inner": amqp.ErrCondUnauthorizedAccess,
		"/exchanges/a/b/c": amqp.ErrCondInvalidField, "/management": amqp.ErrCondInvalidField,
	} {
		_, err := w.session.NewSender(w.ctx, address, &amqp.SenderOptions{SettlementMode: amqp.SenderSettleModeSettled.Ptr()})
		w.failsWith(err, condition)
	}
	for address, condition := range map[string]amqp.ErrCond{
		"/queues/none": amqp.ErrCondNotFound, "/queues/mine": amqp.ErrCondResourceLocked, "/exchanges/amq.direct": amqp.ErrCondInvalidField,
	} {
		w.failsWith(check.Err(w.session.NewReceiver(w.ctx, address, nil)), condition)
	}

	forged := durable("forged")
	forged.Properties = &amqp.MessageProperties{UserID: []byte("guest\x00")}
	forger := w.sender("/queues/q")
	w.failsWith(forger.Send(w.ctx, forged, nil), amqp.ErrCondUnauthorizedAccess)
	// go-amqp frees a handle before it has answered the broker's detach, so a new link must wait for that.
	_ = forger.Close(w.ctx) // with the same error, or none

	r := w.receiver("/queues/q", nil)
	w.fill("q", "a")
	r.gets("a")
	w.API("DELETE queues/V/q", "")
	w.failsWith(check.Err(r.Receive(w.ctx, nil)), amqp.ErrCondResourceDeleted)
}

func dynamicQueues(w *world) {
	temporary := []string{"temporary-queue"}
	r := w.receiver("", &amqp.ReceiverOptions{DynamicAddress: true, SourceCapabilities: temporary})
	w.send(r.Address(), durable("a"))
	r.gets("a")
	check.OK(w.t, r.Close(w.ctx))
	w.failsWith(check.Err(w.session.NewSender(w.ctx, r.Address(), nil)), amqp.ErrCondNotFound)

	s, err := w.session.NewSender(w.ctx, "", &amqp.SenderOptions{DynamicAddress: true, TargetCapabilities: temporary})
	check.OK(w.t, err)
	check.Equal(w.t, w.offer(s, durable("b")), "accepted")
	w.receiver(s.Address(), nil).gets("b")
	check.OK(w.t, w.session.Close(w.ctx))
	name, _ := url.PathUnescape(strings.TrimPrefix(s.Address(), "/queues/"))
	w.shows(name, "amq.dyn-")
	check.Eventually(w.t, "the queue goes with its session", func() bool {
		status, _ := w.TryAPI("GET queues/V/"+url.PathEscape(name), "")
		return status == http.StatusNotFound
	})
}

func priority(w *world) {
	w.old.Queue("q", nil)
	low := w.receiver("/queues/q", manual())
	options := manual()
	options.Properties = map[string]any{"rabbitmq:priority": int32(5)}
	high := w.receiver("/queues/q", options)
	check.OK(w.t, low.IssueCredit(5))
	check.OK(w.t, high.IssueCredit(2))
	w.awaitCredit(`"credit":5`, `"credit":2`)
	w.fill("q", "a b c")
	high.gets("a b")
	low.gets("c")
}

// sessionsNow returns what the API says of the sessions of the world's connections of AMQP 1.0.
func (w *world) sessionsNow() (all string) {
	var connections []struct {
		Name, Protocol string
		Container      string `json:"container_id"`
	}
	check.OK(w.t, json.Unmarshal([]byte(w.API("GET vhosts/V/connections", "")), &connections))
	for _, c := range connections {
		if c.Protocol == "AMQP 1-0" && c.Container == "box" {
			all += w.API("GET connections/"+url.PathEscape(c.Name)+"/sessions", "")
		}
	}
	return all
}

// awaitCredit polls, since a flow has no answer.
func (w *world) awaitCredit(texts ...string) (answer string) {
	w.t.Helper()
	check.Eventually(w.t, "the sessions have "+strings.Join(texts, " "), func() bool {
		answer = w.sessionsNow()
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(answer, text) })
	})
	return answer
}

func sessions(w *world) {
	w.old.Queue("s", stream)
	s, err := w.session.NewSender(w.ctx, "", &amqp.SenderOptions{Name: "out"})
	check.OK(w.t, err)
	options := manual(from("first"))
	options.Name = "in"
	r := w.receiver("/queues/s", options)
	check.OK(w.t, r.IssueCredit(7))
	check.Equal(w.t, w.offer(s, &amqp.Message{Value: 1, Properties: &amqp.MessageProperties{To: new("/queues/s")}}), "accepted")
	r.next()
	w.shows(w.awaitCredit(`"credit":6`), `"channel_number":0`, `"next_incoming_id":1`, `"next_outgoing_id":1`, `"outgoing_unsettled_deliveries":1`,
		`"link_name":"out"`, `"target_address":null`, `"snd_settle_mode":"mixed"`, `"unconfirmed_messages":0`, `"delivery_count":1`,
		`"link_name":"in"`, `"source_address":"/queues/s"`, `"queue_name":"s"`, `"send_settled":false`, `"max_message_size":"unlimited"`,
		`"descriptor":"rabbitmq:stream-offset-spec"`, `"value":"first"`)
}

func permissions(w *world) {
	w.old.Queue("q", nil)
	user := w.NewUser()
	for _, credentials := range []amqp.SASLType{amqp.SASLTypePlain(user, user), amqp.SASLTypeExternal("")} {
		conn, err := w.dial(amqp.ConnOptions{SASLType: credentials})
		if err == nil && check.Err(conn.NewSession(w.ctx, nil)) == nil { // a refusal with a reason follows an open
			w.t.Fatal("a client got in with no permission, or with no certificate")
		}
	}
	w.Permit(user, "", "", "")
	w.failsWith(check.Err(w.signIn(user, user).NewSender(w.ctx, "/queues/q", nil)), amqp.ErrCondUnauthorizedAccess)
	w.failsWith(check.Err(w.signIn(user, user).NewReceiver(w.ctx, "/queues/q", nil)), amqp.ErrCondUnauthorizedAccess)
	w.failsWith(check.Err(w.signIn(user, user).NewReceiver(w.ctx, "made", nil)), amqp.ErrCondUnauthorizedAccess)
	dynamic := &amqp.ReceiverOptions{DynamicAddress: true, SourceCapabilities: []string{"temporary-queue"}}
	w.failsWith(check.Err(w.signIn(user, user).NewReceiver(w.ctx, "", dynamic)), amqp.ErrCondUnauthorizedAccess)
}
