package oauth_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/issuertest"
)

// publishing returns why a publish closes its channel, or nil.
func publishing(c *amqptest.Client, exchange, key string, m amqp.Publishing) error {
	ch := c.Open()
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	_ = ch.Publish(exchange, key, false, false, m) // a refusal comes as the close
	if ch.Qos(0, 0, false) != nil {
		return <-closed
	}
	return ch.Close()
}

func TestScopesAreThePermissions(t *testing.T) {
	w := start(t)
	ann := w.dial(w.token("configure:%2F/{sub}.* read:%2F/{sub}.* write:%2F/{sub}.* write:*/amq.direct write:*/amq.topic/{sub}.* read:*/amq.topic/news.*"))
	ann.Bound("ann.inbox", "amq.topic", "news.#")
	check.Mentions(t, check.Err(ann.Open().QueueDeclare("bob.inbox", true, false, false, false, nil)),
		"configure access to queue 'bob.inbox' in vhost '/' refused for user 'oauth:ann'")
	check.Mentions(t, ann.Open().QueueBind("ann.inbox", "#", "amq.topic", false, nil), "read access to topic '#'")
	check.OK(t, publishing(ann, "amq.direct", "any", amqp.Publishing{}))
	check.OK(t, publishing(ann, "amq.topic", "ann.1", amqp.Publishing{}))
	check.Mentions(t, publishing(ann, "amq.topic", "bob.1", amqp.Publishing{}), "write access to topic 'bob.1'")
	check.Mentions(t, publishing(ann, "", "ann.inbox", amqp.Publishing{}), "write access to exchange 'amq.default'")
	check.Mentions(t, w.tryAMQP(w.token("read:other/* tag:administrator")), "access to vhost '/' refused")

	w.api(bearer(w.token("read:*/*")), "GET overview", "").is(t, http.StatusUnauthorized, "Not management user")
	w.api(bearer(w.token("tag:monitoring")), "GET users", "").is(t, http.StatusUnauthorized, "Not administrator user")
	w.api("bearer  "+w.token("tag:monitoring"), "GET whoami", "").is(t, http.StatusOK, `"name":"oauth:ann"`, `"monitoring"`, `"is_internal_user":false`)
}

func TestTokenUserIsNotTheLocalUserOfItsName(t *testing.T) {
	w := start(t)
	named := func(name, scopes string) string {
		return w.issuer.Token(claims{"sub": name, "scope": issuertest.Scopes(scopes)})
	}
	local, token := w.guest(), named("guest", "tag:management write:*/*")

	t.Log("it has none of that user's tags, connections or limits, and cannot publish in its name")
	w.api(asGuest, "PUT user-limits/guest/max-connections", `{"value": 0}`).is(t, http.StatusNoContent)
	w.api(bearer(token), "GET users", "").is(t, http.StatusUnauthorized)
	check.Equal(t, strings.TrimSpace(w.api(bearer(token), "GET connections", "").body), "[]")
	w.api(bearer(token), "DELETE connections/username/guest", "").is(t, http.StatusUnauthorized)
	w.api(bearer(token), "GET user-limits/guest", "").is(t, http.StatusUnauthorized)
	namesake := amqptest.Dial(t, w.amqpURL("guest", token))
	w.api(bearer(token), "GET connections", "").is(t, http.StatusOK, `"user":"oauth:guest"`)
	check.Mentions(t, publishing(namesake, "amq.direct", "", amqp.Publishing{UserId: "guest"}), "user_id property set to 'guest'")
	check.OK(t, publishing(namesake, "amq.direct", "", amqp.Publishing{UserId: "oauth:guest"}))
	check.OK(t, publishing(w.dial(named("bob", "write:*/*")), "amq.direct", "", amqp.Publishing{UserId: "bob"}))
	local.Queue("still-open", nil)

	t.Log("a virtual host that it makes gives the local user nothing")
	root := bearer(named("guest", issuertest.Everything))
	w.api(root, "PUT vhosts/new", "{}").is(t, http.StatusCreated)
	check.Equal(t, strings.TrimSpace(w.api(root, "GET vhosts/new/permissions", "").body), "[]")
	w.api(root, "PUT queues/new/q", "{}").is(t, http.StatusCreated)

	t.Log("deleting the local user leaves it connected")
	w.api(root, "PUT users/bob", `{"password_hash": "", "tags": ""}`).is(t, http.StatusCreated)
	bob := w.dial(named("bob", "configure:*/*"))
	w.api(root, "DELETE users/bob", "").is(t, http.StatusNoContent)
	bob.Queue("bobs", nil)

	t.Log("and a local user with the prefix in its name keeps that name to itself")
	w.api(root, "PUT users/oauth:eve", `{"password_hash": "", "tags": ""}`).is(t, http.StatusCreated)
	w.api(bearer(named("eve", "tag:management")), "GET whoami", "").is(t, http.StatusUnauthorized)
	w.log.Await(t, "a local user has the name 'oauth:eve'")
}

// brief is a life that is over soon, and yet long enough to connect in on a busy machine.
const brief = 3 * time.Second

func TestExpiryClosesAConnectionUnlessItsTokenWasRenewed(t *testing.T) {
	onNodeAndFollower(t, func(t *testing.T, w *world) {
		guest := w.guest()
		guest.Queue("work", nil)
		guest.Fill("work", "a")
		token := w.issuer.Token(claims{"scope": issuertest.Scopes(issuertest.Everything), "exp": brief})
		renewing, lapsing := w.dial(token), w.dial(token)
		check.OK(t, renewing.Conn.UpdateSecret(w.token(issuertest.Everything), "renewal"))
		closed := closeOf(lapsing.Conn)
		deliveries, err := lapsing.Consume("work", "", false, false, false, false, nil)
		check.OK(t, err)
		check.Receive(t, deliveries)

		why := check.Receive(t, closed)
		check.Equal(t, why.Code, amqp.ConnectionForced)
		check.Mentions(t, why, "credential expired")
		check.Equal(t, renewing.Await("work").Redelivered, true)
		w.api(bearer(token), "GET whoami", "").is(t, http.StatusUnauthorized)
	})
}

func TestNewScopesHoldAtOnce(t *testing.T) {
	w := start(t)
	token := w.token(issuertest.Everything)
	ann, other := w.dial(token), w.dial(token)
	ann.Queue("kept", nil)
	ann.Queue("lost", nil)
	kept, lost := ann.Open(), ann.Open()
	closed := lost.NotifyClose(make(chan *amqp.Error, 1))
	deliveries, err := kept.Consume("kept", "", true, false, false, false, nil)
	check.OK(t, err)
	check.OK(t, check.Err(lost.Consume("lost", "", true, false, false, false, nil)))

	check.OK(t, ann.Conn.UpdateSecret(w.token("read:*/kept"), "narrower"))
	check.Mentions(t, check.Receive(t, closed), "read access to queue 'lost'")
	check.Mentions(t, publishing(ann, "", "kept", amqp.Publishing{}), "write access")
	other.Fill("kept", "a")
	check.Equal(t, string(check.Receive(t, deliveries).Body), "a")

	check.OK(t, ann.Conn.UpdateSecret(w.token("write:*/*"), "wider"))
	check.OK(t, publishing(ann, "", "kept", amqp.Publishing{}))
}

func TestBadRenewalClosesAnAMQPConnection(t *testing.T) {
	w := start(t, preferring("name"))
	all := issuertest.Scopes(issuertest.Everything)
	for cause, secret := range map[string]string{
		"the token is another user's":        w.issuer.Token(claims{"scope": all, "name": "bob"}),
		"refused: the token is another user": w.issuer.Token(claims{"scope": all, "name": "ann", "sub": "another ann"}),
		"the token expired":                  w.issuer.Token(claims{"scope": all, "exp": -time.Second}),
		"the token is not a signed JWT":      "guest",
		"access to vhost '/' refused":        w.token("read:other/*"),
	} {
		c := w.dial(w.token(issuertest.Everything))
		closed := closeOf(c.Conn)
		check.Mentions(t, c.Conn.UpdateSecret(secret, ""), "")
		check.Mentions(t, check.Receive(t, closed), "530", cause)
	}
}

func TestLargeTokens(t *testing.T) {
	onNodeAndFollower(t, func(t *testing.T, w *world) {
		token := w.issuer.Token(claims{"scope": issuertest.Scopes(issuertest.Everything), "groups": strings.Repeat("g", 10<<10)})
		check.OK(t, w.tryNative(token))
		w.api(bearer(token), "GET whoami", "").is(t, http.StatusOK)
		conn, err := amqp.DialConfig(w.amqpURL("", token), amqp.Config{FrameSize: 4096})
		check.OK(t, err)
		check.Equal(t, conn.Config.FrameSize, 4096)
		check.OK(t, conn.UpdateSecret(token, "a method of over three frames' size"))
		check.OK(t, conn.Close())
	})
}
