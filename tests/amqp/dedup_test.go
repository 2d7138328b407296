package amqp_test

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// RabbitMQ has none of what this file tests.

const hour = 3_600_000

// withID is a persistent message whose body is its id.
func withID(id string) amqp.Publishing {
	m := text(id)
	m.MessageId = id
	return m
}

func fillWithIDs(c *amqptest.Client, queue, ids string) {
	for id := range strings.FieldsSeq(ids) {
		c.Send("", queue, withID(id))
	}
}

func TestRepeatedIDIsDroppedAcrossARestartThoughItsOriginalIsGone(t *testing.T) {
	c, restart := restartable(t)
	for _, kind := range []string{"classic", "quorum", "stream"} {
		c.Queue(kind, amqp.Table{"x-queue-type": kind, "x-deduplication-window": hour})
		fillWithIDs(c, kind, "a b a")
		c.Fill(kind, "none none")
	}
	c.Holds("classic", "a b none none")
	c.Holds("quorum", "a b none none")
	transient := amqp.Publishing{Body: []byte("t"), MessageId: "t"}
	c.Send("", "classic", transient)
	c.Send("", "classic", transient)
	fillWithIDs(c, "classic", "t")
	c.Holds("classic", "t t")
	c.Send("", "classic", amqp.Publishing{Body: []byte("lost"), MessageId: "lost"})

	c = restart()
	for _, kind := range []string{"classic", "quorum", "stream"} {
		fillWithIDs(c, kind, "b c lost a")
	}
	c.Holds("classic", "c lost")
	c.Holds("quorum", "c lost")
	_, deliveries := limited(t, c, "stream", 10, from("first"))
	amqptest.Gets(t, deliveries, "a b none none c lost")
}

func TestIDIsForgottenAfterTheWindow(t *testing.T) {
	c := start(t)
	c.Queue("q", amqp.Table{"x-deduplication-window": 50})
	check.Eventually(t, "the end of the window", func() bool {
		fillWithIDs(c, "q", "a")
		return c.Depth("q") == 2
	})
}

func TestRefusedMessagesAndDeadLettersAreNoDuplicates(t *testing.T) {
	c := start(t)
	c.Queue("q", dyingInto("q", amqp.Table{"x-deduplication-window": hour, "x-max-length": 1, "x-overflow": "reject-publish"}))
	fillWithIDs(c, "q", "a a")
	check.Equal(t, c.Offer("", "q", withID("b")), false)
	check.OK(t, c.Hold(c.Channel, "q").Reject(false))
	c.Holds("q", "a")
	fillWithIDs(c, "q", "b")
	c.Holds("q", "b")
}
