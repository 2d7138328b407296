package bridge_test

import (
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// fromEachPeer runs a scenario in which a Leveret shovels from another and, if there is one, from a RabbitMQ.
func fromEachPeer(t *testing.T, name string, scenario func(t *testing.T, here, there site)) {
	peers := map[string]func(testing.TB) site{"leveret": func(t testing.TB) site { return start(t) }}
	if *rabbitAMQP != "" {
		peers["rabbitmq"] = rabbit
	}
	for peer, open := range peers {
		t.Run(name+"/"+peer, func(t *testing.T) {
			t.Parallel()
			scenario(t, start(t), open(t))
		})
	}
}

// whileAway stops the broker for a while. Its shovel must then move just these words to q.
func (s site) whileAway(act func(), want string) {
	s.t.Helper()
	s.broker.Stop()
	act()
	s.broker.Restart()
	s.awaits("shovels/$", fmt.Sprintf(`"forwarded":%d`, len(strings.Fields(want))))
	s.dial().Holds("q", want)
}

const fromLog = `"src-queue":"log","dest-queue":"q"`

func fromOffset(start string) string {
	return fromLog + fmt.Sprintf(`,"src-consumer-args":{"x-stream-offset":%q}`, start)
}

func TestAShovelMissesNothingBeforeItsFirstMessageOfAStream(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		keys, before string
		arguments    amqp.Table
	}{
		"next":               {fromOffset("next"), "old old", amqp.Table{}},
		"next of none":       {fromOffset("next"), "", amqp.Table{}},
		"last of none":       {fromOffset("last"), "", amqp.Table{}},
		"unsaid":             {fromLog, "old", amqp.Table{}},
		"unsaid with limits": {fromLog, "old", amqp.Table{"x-max-length-bytes": 1 << 30, "x-max-age": "1D"}},
		"unsaid with a size": {fromLog, "old", amqp.Table{"x-max-length-bytes": 1 << 30, "x-initial-cluster-size": 1, "x-queue-leader-locator": "balanced"}},
	} {
		c.arguments["x-queue-type"] = "stream"
		fromEachPeer(t, name, func(_ *testing.T, here, there site) {
			source := there.queue("log", c.arguments)
			source.Fill("log", c.before)
			here.shovel(there.uri(), "amqp://", c.keys)
			here.awaits("shovels/$", `"state":"running"`)
			here.whileAway(func() { source.Fill("log", "a b") }, "a b")
			here.whileAway(func() { source.Fill("log", "c") }, "c")
		})
	}
}

func TestAShovelReadsAStreamThatWasDeclaredAnewFromItsStart(t *testing.T) {
	t.Parallel()
	fromEachPeer(t, "from", func(t *testing.T, here, there site) {
		stream := amqp.Table{"x-queue-type": "stream"}
		source := there.queue("log", stream)
		source.Fill("log", "a b")
		here.shovel(there.uri(), "amqp://", fromOffset("first"))
		here.awaits("shovels/$", `"forwarded":2`)
		here.dial().Holds("q", "a b")
		replace := func(words string) func() {
			return func() {
				there.answers(204, "DELETE queues/$/log", "")
				there.queue("log", stream).Fill("log", words)
			}
		}
		here.whileAway(replace("shorter"), "shorter")
		here.whileAway(replace("much longer now"), "much longer now")
		here.whileAway(replace(""), "")
		here.awaits("shovels/$", `"state":"running"`)
		source.Fill("log", "first")
		check.Equal(t, string(here.dial().Await("q").Body), "first")

		// If it finds the stream missing, even the same message at its place does not mislead it.
		there.answers(204, "DELETE queues/$/log", "")
		here.awaits("shovels/$", "NOT_FOUND")
		here.shovel(there.uri(), "amqp:///missing", fromOffset("first"))
		there.queue("log", stream).Fill("log", "first second")
		here.shovel(there.uri(), "amqp://", fromOffset("first")) // a change of other keys keeps the place
		amqptest.Gets(t, consume(t, here.dial(), "q"), "first second")
	})
}

func TestAnAutoDeleteSourceOutlastsItsShovel(t *testing.T) {
	t.Parallel()
	scenario := func(durable bool, local bool) func(t *testing.T, here, there site) {
		return func(t *testing.T, here, there site) {
			uri := there.uri()
			if local {
				there, uri = here, "amqp://"
			}
			source := there.dial()
			check.OK(t, check.Err(source.QueueDeclare("brief", durable, true, false, false, nil)))
			source.Fill("brief", "a b c d e")

			// The destination is full, so the shovel stops with messages in its hands.
			target := here.queue("q", amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
			here.shovel(uri, "amqp://", `"src-queue":"brief","dest-queue":"q","src-prefetch-count":2`)
			here.awaits("shovels/$", `"forwarded":1`, `"pending":2`)
			check.Equal(t, source.Depth("brief"), 2)
			here.answers(204, "DELETE parameters/shovel/$/s", "")
			awaitDepth(t, source, "brief", 4)

			here.shovel(uri, "amqp://", `"src-queue":"brief","dest-queue":"to"`)
			here.awaits("shovels/$", `"forwarded":4`)
			source.Fill("brief", "f")
			amqptest.Gets(t, consume(t, target, "to"), "b c d e f")
		}
	}
	fromEachPeer(t, "durable", scenario(true, false))
	fromEachPeer(t, "transient", scenario(false, false))
	t.Run("local", func(t *testing.T) {
		s := start(t)
		scenario(true, true)(t, s, s)
	})
}

func TestAShovelThatJoinsOtherConsumersKeepsAnAutoDeleteSourceWhileItsTargetIsAway(t *testing.T) {
	t.Parallel()
	fromEachPeer(t, "from", func(t *testing.T, here, there site) {
		target, source := start(t), there.dial()
		check.OK(t, check.Err(source.QueueDeclare("q", true, true, false, false, nil)))
		check.OK(t, check.Err(source.Consume("q", "other", true, false, false, false, nil)))
		here.shovel(there.uri(), target.uri(), fromQToQ+`,"reconnect-delay":0.1`)
		here.awaits("shovels/$", `"state":"running"`)
		check.OK(t, source.Cancel("other", false))
		target.broker.Stop()
		here.awaits("shovels/$", "refused")
		source.Fill("q", "a b")
		target.broker.Restart()
		amqptest.Gets(t, consume(t, target.dial(), "q"), "a b")
	})
}

func TestAShovelIsTheConsumerOfASourceThatWaitsUntilItIsDrained(t *testing.T) {
	t.Parallel()
	here, there := start(t), start(t)
	source := there.dial()
	check.OK(t, check.Err(source.QueueDeclare("q", true, true, false, false, amqp.Table{"x-auto-delete-when": "drained"})))
	here.shovel(there.uri(), "amqp://", fromQToQ)
	there.awaits("consumers", "shovel-s")
}
