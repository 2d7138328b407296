package stomp_test

import (
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/frame"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

func TestEachFrameIsOneMessageAndIsTextIfItCanBe(t *testing.T) {
	checkMessages(start(t))
}

func checkMessages(w world) {
	t, other := w.t, w.overAMQP()
	large := strings.Repeat("€", 100_000)
	bodies := []string{"a", "\xff", large, large + "\xe2\x82", "é"}
	other.Queue("kinds", nil)
	for _, body := range bodies {
		other.Send("", "kinds", amqp.Publishing{Body: []byte(body)})
	}
	conn, refusal := w.upgrade(w.WebSocketURL(), "v10.stomp v11.stomp v12.stomp")
	w.over(conn, refusal).as("ann")
	check.Equal(t, conn.Subprotocol(), "v12.stomp")
	// A client's frames need not match its messages.
	for _, part := range []string{"SUBSCRIBE\nid:s\ndestina", "", "tion:/queue/kinds\n\n\x00BEGIN\ntransaction:t\n\n\x00"} {
		check.OK(t, conn.Write(w.patient(), websocket.MessageText, []byte(part)))
	}
	for i, want := range []websocket.MessageType{websocket.MessageText, websocket.MessageBinary, websocket.MessageText, websocket.MessageBinary, websocket.MessageText} {
		kind, message, err := conn.Read(w.patient())
		check.OK(t, err)
		head, body, _ := strings.Cut(string(message), "\n\n")
		check.Equal(t, []any{kind, head[:len("MESSAGE")], body == bodies[i]+"\x00\n"}, []any{want, "MESSAGE", true})
	}
	ended := conn.CloseRead(w.patient())
	check.OK(t, conn.Ping(ended))
	check.OK(t, conn.Close(websocket.StatusNormalClosure, ""))
}

// A socket whose buffer has grown times its reads out after a second. The next must go on where that was.
func TestAMessageMayPauseForLongerThanARead(t *testing.T) {
	w := start(t)
	conn, refusal := w.upgrade(w.WebSocketURL(), "")
	c := w.over(conn, refusal)
	c.says("CONNECT|accept-version:1.2|login:ann|passcode:ann|heart-beat:0,1000")
	c.hears(frame.Connected)
	c.does("SEND|destination:/topic/t||" + strings.Repeat("a", 6000))
	message, err := conn.Writer(w.patient(), websocket.MessageText)
	check.OK(t, err)
	// This is more than the client's buffer, which sends only part of it.
	check.OK(t, check.Err(io.WriteString(message, "SEND\ndestination:/topic/t\nreceipt:r\n\n"+strings.Repeat("a", 6000))))
	for range 2 {
		_, beat, err := conn.Read(w.patient())
		check.OK(t, err)
		check.Equal(t, string(beat), "\n")
	}
	check.OK(t, check.Err(message.Write([]byte{0})))
	check.OK(t, message.Close())
	c.hears(frame.Receipt)
}

func TestAllThatComesBeforeACloseIsServed(t *testing.T) {
	w := start(t)
	operator, c := w.overAMQP(), w.dialWeb().as("ann")
	operator.Queue("q", nil)
	for range 500 {
		c.says("SEND|destination:/queue/q||a")
	}
	check.OK(t, c.Close())
	check.Eventually(t, "all messages", func() bool { return operator.Depth("q") == 500 })
}

func TestWhichPagesMayConnect(t *testing.T) {
	w := start(t, func(c *leveret.Config) {
		c.WebSocketOrigins, c.TrustedProxies = "https://App.example:443/, https://*.shop.example, capacitor://localhost", "127.0.0.1"
	})
	proxied := "X-Forwarded-Host: mq.example & X-Forwarded-Proto: https & "
	for headers, may := range map[string]bool{
		"Origin: http://" + w.HTTPAddr():       true,
		"Origin: https://app.example":          true,
		"Origin: https://eu.shop.example":      true,
		"Origin: capacitor://localhost":        true,
		proxied + "Origin: https://mq.example": true,

		"Origin: http://127.0.0.1:1":          false,
		"Origin: http://app.example":          false,
		"Origin: https://app.example:8443":    false,
		"Origin: https://app.example.org":     false,
		"Origin: https://myshop.example":      false,
		"Origin: null":                        false,
		proxied + "Origin: http://mq.example": false,
	} {
		conn, refusal := w.upgrade(w.WebSocketURL(), "v12.stomp", strings.Split(headers, " & ")...)
		if may != (conn != nil) || !may && !strings.HasPrefix(refusal, "403 Forbidden: a page from") {
			t.Errorf("%s: got %q, want a connection: %v", headers, refusal, may)
		}
	}
	for _, bad := range []string{"app.example", "https://app.example/path", "https://a*.example"} {
		check.Mentions(t, check.Err(leveret.Start(leveret.Config{DataDir: t.TempDir(), WebSocketOrigins: bad})), "WebSocketOrigins", "is not an origin")
	}
}

func logTo(log *check.Log) func(*leveret.Config) {
	return func(c *leveret.Config) { c.Logger = slog.New(slog.NewTextHandler(log, nil)) }
}

func allOrigins(c *leveret.Config) { c.WebSocketOrigins = "*" }

func TestOnlyALocalClientIsGuest(t *testing.T) {
	var log check.Log
	checkGuest(start(t, allOrigins, logTo(&log)), &log)
}

func checkGuest(w world, log *check.Log) {
	w.dialWeb().as("guest").leaves()
	w.dialWeb("Origin: http://" + w.HTTPAddr()).as("guest").leaves()
	refused := map[string]client{
		"the client is a page from 'https://other.example'": w.dialWeb("Origin: https://other.example"),
		"the request is for the host 'rebound.example'":     w.dialWeb("Origin: http://rebound.example", "Host: rebound.example"),
		"it has the header 'X-Forwarded-For'":               w.dialWeb("X-Forwarded-For: 127.0.0.1"),
	}
	for _, c := range refused { // at once, since each refusal is delayed
		c.says("CONNECT|login:guest|passcode:guest")
	}
	for reason, c := range refused {
		c.isRefused("Login was refused")
		log.Await(w.t, reason)
	}
	w.dialWeb("Origin: https://other.example").as("ann").leaves()
}

func TestBehindAProxyWithAPrefix(t *testing.T) {
	w := start(t, func(c *leveret.Config) { c.TrustedProxies, c.HTTPPrefix = "127.0.0.1", "/mq" })
	w.over(w.upgrade("ws://"+w.HTTPAddr()+"/mq/ws", "v11.stomp", "X-Forwarded-For: 192.0.2.1")).as("ann")
	connections := w.api().Gets(http.StatusOK, "GET /api/connections", "").Body
	check.Equal(t, []bool{strings.Contains(connections, `"name":"192.0.2.1:`), strings.Contains(connections, "192.0.2.1:0 ")}, []bool{true, false})
}

func TestARefusedHandshakeIsToldWhy(t *testing.T) {
	w := start(t)
	_, refusal := w.upgrade(w.WebSocketURL(), "mqtt")
	check.Equal(t, refusal, "400 Bad Request: the client must offer one of the subprotocols v12.stomp, v11.stomp, v10.stomp\n")
	w.api().Reads(http.StatusUpgradeRequired, "/ws", "a proxy must pass on the headers")
	answer := w.api().Gets(http.StatusBadRequest, "GET /ws", "", "Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 8")
	check.Equal(t, answer.Header.Get("Sec-WebSocket-Version"), "13")

	off := world{Broker: leverettest.Start(t), t: t}
	_, refusal = off.upgrade(off.WebSocketURL(), "v12.stomp")
	check.Equal(t, strings.HasPrefix(refusal, "404 Not Found: no protocol is served over WebSocket"), true)
}

func TestAWebSocketMustSignInInTime(t *testing.T) {
	w := start(t, func(c *leveret.Config) { c.HandshakeTimeout = time.Second })
	w.dialWeb().isRefused("the handshake took longer than 1s")
}

func TestAWebSocketCountsAsAConnection(t *testing.T) {
	w := start(t, func(c *leveret.Config) { c.MaxConnections = 1 })
	w.dialTCP().as("ann")
	check.Mentions(t, w.dialWeb().SignIn("ann", "ann", "/"), "not_allowed", "limit")
}

func TestMQTTHasOnlyBinaryMessages(t *testing.T) {
	w := start(t, func(c *leveret.Config) { c.MQTT = "127.0.0.1:0" })
	conn, refusal := w.upgrade(w.WebSocketURL(), "mqttv3.1 mqtt")
	check.Equal(t, refusal, "")
	check.Equal(t, conn.Subprotocol(), "mqtt")
	const connect = "\x10\x17\x00\x04MQTT\x04\xc2\x00\x00\x00\x01c\x00\x03ann\x00\x03ann"
	check.OK(t, conn.Write(w.patient(), websocket.MessageBinary, []byte(connect)))
	kind, connack, err := conn.Read(w.patient())
	check.OK(t, err)
	check.Equal(t, []any{kind, string(connack)}, []any{websocket.MessageBinary, "\x20\x02\x00\x00"})

	check.OK(t, conn.Write(w.patient(), websocket.MessageText, []byte("text")))
	_, _, err = conn.Read(w.patient())
	check.Equal(t, websocket.CloseStatus(err), websocket.StatusUnsupportedData)
}
