package amqp_test

import (
	"io"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestServerPropertiesAndTuning(t *testing.T) {
	conn := start(t).Conn
	check.Equal(t, []any{conn.Major, conn.Minor, conn.Config.ChannelMax, conn.Config.FrameSize}, []any{0, 9, uint16(2047), 131072})
	for name := range strings.FieldsSeq(`authentication_failure_close basic.nack connection.blocked consumer_cancel_notify
		consumer_priorities direct_reply_to exchange_exchange_bindings per_consumer_qos publisher_confirms uncounted_requeue basic.origin`) {
		if conn.Properties["capabilities"].(amqp.Table)[name] != true {
			t.Errorf("capability %s is not offered", name)
		}
	}
	check.Equal(t, []any{conn.Properties["product"], conn.Properties["version"]}, []any{"RabbitMQ", "4.2.0"})
	for _, name := range []string{"platform", "information"} {
		if text, _ := conn.Properties[name].(string); !strings.Contains(text, "Leveret") {
			t.Errorf("%s is %q, which does not say that this is Leveret", name, text)
		}
	}
}

func TestSignInWithAMQPLAIN(t *testing.T) {
	_, socket := startRaw(t)
	guest := long([]byte("guest"))
	socket().signIn("AMQPLAIN", append(entry("LOGIN", 'S', guest), entry("PASSWORD", 'S', guest)...)).expect(connectionTune)
}

func TestWrongProtocolIsToldTheRightOne(t *testing.T) {
	_, socket := startRaw(t)
	for _, greeting := range []string{"AMQP\x00\x00\x09\x02", "GET / HT"} {
		r := socket()
		r.send([]byte(greeting))
		answer := make([]byte, 8)
		check.OK(t, check.Err(io.ReadFull(r.in, answer)))
		check.Equal(t, string(answer), "AMQP\x00\x00\x09\x01")
		check.Equal(t, r.ending(), "hung up")
	}
}

func TestBadHandshakesNeverOpen(t *testing.T) {
	_, socket := startRaw(t)
	for name, r := range map[string]*raw{
		"unknown mechanism": socket().signIn("TRUST-ME", nil),
		"garbled PLAIN":     socket().signIn("PLAIN", []byte("guest")),
		"garbled AMQPLAIN":  socket().signIn("AMQPLAIN", []byte("\x05LOGINS\xff\xff\xff\xff")),
		"tiny frames":       socket().tune(8, 4095, 0),
		"huge frames":       socket().tune(8, 1<<30, 0),
		"too many channels": socket().tune(2048, rawFrameSize, 0),
	} {
		if kind, payload := r.read(); kind != 0 && !strings.HasPrefix(string(payload), string(u32(uint32(connectionClose)))) {
			t.Errorf("%s: the broker went on with %q", name, payload)
		}
	}
	r := socket().greet()
	r.send(connectionOpen.on(0, short(r.vhost), short(""), u8(0)), channelOpen.on(1, short("")), declareFrame("q", 0, long()))
	if ending := r.ending(); strings.HasPrefix(ending, "channel") {
		t.Errorf("skipping the sign-in led to %s", ending)
	}

	r = socket()
	r.vhost = "no such host"
	check.Equal(t, r.tune(8, rawFrameSize, 0).ending(), "connection 530")
}

func TestUpdateSecret(t *testing.T) {
	c := start(t)
	check.OK(t, c.Conn.UpdateSecret("guest", "renewed"))
	check.OK(t, amqptest.RoundTrip(c.Channel))
}

func TestHeartbeatsKeepAConnectionOpen(t *testing.T) {
	_, socket := startRaw(t)
	r := socket().open(1)
	// Longer than the broker waits for a silent client.
	for until := time.Now().Add(3500 * time.Millisecond); time.Now().Before(until); {
		r.send(frame(heartbeatFrame, 0))
		kind, _ := r.read()
		check.Equal(t, kind, heartbeatFrame)
	}
	r.roundTrip()
}

func TestLostClientReleasesWhatItHeld(t *testing.T) {
	for name, heartbeat := range map[string]uint16{"dropped socket": 0, "missed heartbeats": 1} {
		t.Run(name, func(t *testing.T) {
			c, socket := startRaw(t)
			c.Queue("shared", nil)
			c.Fill("shared", "a")
			check.OK(t, check.Err(c.QueueDeclare("auto-delete", true, true, false, false, nil)))
			r := socket().open(heartbeat)
			r.send(declareFrame("exclusive", exclusiveBit, long()), consumeFrame("auto-delete"), consumeFrame("shared"))
			r.expect(queueDeclare.ok())
			r.expect(basicConsume.ok())
			r.expect(basicConsume.ok())
			r.expect(basicDeliver)
			if heartbeat == 0 {
				check.OK(t, r.conn.Close())
			}
			check.Equal(t, amqptest.Words([]amqp.Delivery{c.Await("shared")}), "a*")
			check.Eventually(t, "its queues go", func() bool { return !c.HasQueue("exclusive") && !c.HasQueue("auto-delete") })
		})
	}
}

// If the broker hangs up straight after close-ok, the client may read that first and report a lost connection.
func TestCleanCloseIsNotReportedAsAnError(t *testing.T) {
	c := start(t)
	for range 50 {
		conn := c.Another().Conn
		closed := conn.NotifyClose(make(chan *amqp.Error, 1))
		check.OK(t, conn.Close())
		check.Equal(t, <-closed, nil)
	}
}
