package stomp_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/issuertest"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
)

func TestARefusedFrameIsToldWhy(t *testing.T) {
	w := start(t, func(c *leveret.Config) { c.MaxConsumers, c.MaxFrameSize, c.MaxTransactionSize = 2, 4096, 1000 })
	const send, subscribe = "SEND|destination:/topic/t|", "SUBSCRIBE|destination:/topic/t|"
	long := strings.Repeat("x", 256)
	w.overAMQP().Queue("plain", nil)
	for frames, want := range map[string]string{
		"HELLO":                                      "Bad frame: 'HELLO' is not a command",
		"MESSAGE":                                    "only a server sends MESSAGE",
		"CONNECT":                                    "signed in already",
		"SEND":                                       "Missing destination",
		"SEND|destination:/nowhere/x":                "Unknown destination: '/nowhere/x'",
		"SEND|destination:/queue/":                   "Invalid destination",
		"SEND|destination:/topic/a/b":                "written %2F",
		"SEND|destination:/exchange//k":              "Invalid destination",
		"SEND|destination:/topic/" + long:            "at most 255 bytes",
		"SEND|destination:/queue/amq.mine":           "access_refused",
		"SEND|destination:/queue/q|x-expires:soon":   "invalid arg 'x-expires'",
		"SEND|destination:/queue/plain|x-expires:10": "inequivalent arg 'x-expires'",
		send + "message-id:1":                        "use 'amqp-message-id'",
		send + "priority:256":                        "'priority' is '256', and must be a whole number from 0 to 255",
		send + "persistent:yes":                      "must be true or false",
		send + "user-id:bob":                         "authenticated user was 'ann'",
		send + "type:" + long:                        "'type' is at most 255 bytes",
		send + "receipt:" + long:                     "'receipt' is at most 255 bytes",
		send + long + ":v":                           "name is at most 255 bytes",
		send + "k:" + strings.Repeat(long, 16):       "more than the limit of 4096 bytes",
		send + strings.Repeat("k:v|", 256) + "k:v":   "more than the limit of 256 headers",
		send + "content-length:99999999999":          "larger than configured max size",
		send + "transaction:t":                       "no transaction 't' is open",

		"SUBSCRIBE|id:s|destination:/temp-queue/t":     "only for the header 'reply-to'",
		"SUBSCRIBE|id:s|destination:/amq/queue/none":   "no queue 'none'",
		"SUBSCRIBE|id:s|destination:/exchange/none/k":  "no exchange 'none'",
		subscribe + "ack:never":                        "must be auto, client or client-individual",
		subscribe + "prefetch-count:-1":                "'prefetch-count' is '-1'",
		subscribe + "durable:true":                     "known by its header 'id'",
		subscribe + "id:" + long:                       "at most 253 bytes",
		subscribe + "x-stream-offset:timestamp=noon":   "whole seconds",
		subscribe + "id:1 & " + subscribe + "id:1":     "the subscription '1' exists already",
		"UNSUBSCRIBE|id:s|durable:true":                "subscribe to it first",
		"ACK":                                          "must include the header 'id'",
		"ACK|id:session-of-an-earlier-connection-1":    "not the id of a message that was delivered on this connection",
		"BEGIN|transaction:t & BEGIN|transaction:t":    "open already",
		"BEGIN|transaction:" + strings.Repeat(long, 3): "more than the limit of 1000 bytes",

		subscribe + "id:1 & " + subscribe + "id:2 & " + subscribe + "id:3": "maximum (2) of consumers",
	} {
		c := w.dialTCP().as("ann")
		c.says(strings.Split(frames, " & ")...)
		c.isRefused(want)
	}
	// No subscription that failed has left its queue behind.
	check.Equal(t, strings.TrimSpace(w.api().Gets(http.StatusOK, "GET /api/queues?columns=name", "").Body), `[{"name":"plain"}]`)
}

func TestARefusedConnectIsToldWhy(t *testing.T) {
	w := start(t)
	for connect, want := range map[string]string{
		"SEND|destination:q":                       "must sign in with CONNECT",
		"CONNECT|accept-version:1.2":               "must include the headers 'login' and 'passcode'",
		"CONNECT|accept-version:2.0":               "supported versions are 1.0,1.1,1.2",
		"CONNECT|login:ann|passcode:bob":           "Bad CONNECT: Login was refused",
		"CONNECT|login:ann|passcode:ann|host:mq":   "the header 'host' must name a virtual host",
		"CONNECT|heart-beat:5":                     "two numbers of milliseconds",
		"CONNECT|k:" + strings.Repeat("x", 16<<10): "more than the limit of 16384 bytes",
	} {
		c := w.dialWeb()
		c.says(connect)
		c.isRefused(want)
	}
}

func TestTopicPermissions(t *testing.T) {
	w := start(t)
	w.api().Gets(http.StatusCreated, "PUT /api/topic-permissions/%2F/bob", `{"exchange":"amq.topic","write":"^out\\.","read":"^in\\."}`)
	for refused, want := range map[string]string{
		"SEND|destination:/topic/in.a":            "write access to topic 'in.a'",
		"SUBSCRIBE|id:2|destination:/topic/out.a": "read access to topic 'out.a'",
	} {
		c := w.dialTCP().as("bob")
		c.does("SEND|destination:/topic/out.a")
		c.does("SUBSCRIBE|id:1|destination:/topic/in.a")
		c.says(refused)
		c.isRefused(want)
	}
}

func TestATokenIsThePasscode(t *testing.T) {
	issuer := issuertest.Start(t)
	w := start(t, func(c *leveret.Config) {
		c.OAuth = leveret.OAuth{Issuer: issuer.URL, ResourceServerID: issuertest.Audience}
	})
	c := w.dialWeb()
	check.OK(t, c.SignIn("", issuer.Token(issuertest.Claims{"scope": issuertest.Scopes("write:*/amq.default")}), "/"))
	c.does("SEND|destination:/amq/queue/q")
	c.says("SEND|destination:/queue/q")
	c.isRefused("configure access to queue 'q'")
}

func TestACertificateInPlaceOfAPassword(t *testing.T) {
	server, secure := nettest.MutualTLS(t, "bob")
	w := start(t, func(c *leveret.Config) {
		c.TLS, c.TrustedProxies, c.WebSocketOrigins = server, "127.0.0.1", "https://app.example,*"
	})
	w.tls = secure
	api := nettest.Call(t, "https://"+w.HTTPAddr())
	api.Transport.TLSClientConfig = secure
	for protocol, c := range w.dialBoth() {
		check.OK(t, c.SignIn("", "", "/"))
		api.Reads(http.StatusOK, "/api/connections?columns=protocol,user,auth_mechanism,ssl",
			fmt.Sprintf(`{"auth_mechanism":"EXTERNAL","protocol":%q,"ssl":true,"user":"bob"}`, protocol))
	}
	api.Reads(http.StatusOK, "/api/overview", `"stomp/ssl"`, `"https/web-stomp"`)

	check.OK(t, w.dialWeb("Origin: https://app.example").SignIn("", "", "/"))
	for _, notItsOwn := range []string{"Origin: https://any.example", "X-Forwarded-For: 192.0.2.1"} {
		check.Mentions(t, w.dialWeb(notItsOwn).SignIn("", "", "/"), "must include the headers")
	}
}

func TestAPreambleNamesTheClient(t *testing.T) {
	w := start(t, func(c *leveret.Config) { c.ProxyProtocol, c.TrustedProxies = "127.0.0.1", "127.0.0.1" })
	c := w.dialTCP()
	check.OK(t, check.Err(io.WriteString(c, "PROXY TCP4 192.0.2.1 192.0.2.2 1000 61613\r\n")))
	c.as("ann")
	w.api().Reads(http.StatusOK, "/api/connections", `"peer_host":"192.0.2.1"`)
}

func TestOperatorsSeeAndCloseConnections(t *testing.T) {
	w := start(t)
	operator, api := w.overAMQP(), w.api()
	api.Gets(http.StatusCreated, "PUT /api/exchanges/%2F/amq.rabbitmq.event", `{"type":"topic","durable":true,"internal":true}`)
	operator.Bound("events", "amq.rabbitmq.event", "connection.created")
	clients := w.dialBoth()
	for protocol, c := range clients {
		c.as("bob").does("SUBSCRIBE|id:mine|destination:/queue/q|ack:client|prefetch-count:7")
		api.Reads(http.StatusOK, "/api/connections", `"protocol":"`+protocol+`"`)
	}
	check.Equal(t, operator.Await("events").Headers["protocol"], "stomp")
	api.Reads(http.StatusOK, "/api/consumers", `"consumer_tag":"T_mine"`, `"prefetch_count":7`)
	api.Reads(http.StatusOK, "/api/overview", `"protocol":"stomp"`, `"protocol":"http/web-stomp"`)
	api.Reads(http.StatusOK, "/api/health/checks/protocol-listener/stomp")
	check.Equal(t, slices.Contains(strings.Split(api.Gets(http.StatusOK, "GET /metrics", "").Body, "\n"), "rabbitmq_connections 3"), true)

	api.Gets(http.StatusNoContent, "DELETE /api/connections/username/bob", "", "X-Reason: enough")
	for _, c := range clients {
		c.isRefused("connection_forced", "enough")
	}
}
