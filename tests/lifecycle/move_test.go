package lifecycle_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func (w *world) tryPeek(user, name, cursor string, count int) (page topology.Page, err error) {
	err = w.actAs(user, func(c *session.Connection, v *topology.VHost) (err error) {
		page, err = c.In(v).Peek(name, cursor, count)
		return err
	})
	return page, err
}

// peeks compares a page, and returns the cursor of the next.
func (w *world) peeks(name, cursor string, count int, want string) string {
	w.t.Helper()
	page, err := w.tryPeek("guest", name, cursor, count)
	check.OK(w.t, err)
	var words []string
	for _, p := range page.Messages {
		words = append(words, delivery{body: string(p.Message.Body()), redelivered: p.Redelivered}.String())
	}
	check.Equal(w.t, strings.Join(words, " "), want)
	return page.Next
}

func (w *world) tryMove(user string, spec topology.MoveSpec) (step topology.Moved, err error) {
	err = w.actAs(user, func(c *session.Connection, v *topology.VHost) (err error) {
		step, err = c.In(v).Move(spec)
		return err
	})
	return step, err
}

// moves goes to the end, two messages a step. With no destination, dead letters go back.
func (w *world) moves(from, to string, moved, left int) (reason string) {
	w.t.Helper()
	for spec := (topology.MoveSpec{From: from, To: to, ToOrigin: to == "", Count: 2}); ; {
		step, err := w.tryMove("guest", spec)
		check.OK(w.t, err)
		moved, left, reason = moved-step.Moved, left-step.Left, reason+fmt.Sprint(step.Reasons)
		if spec.Cursor = step.Next; step.Next == "" {
			check.Equal(w.t, []int{moved, left}, []int{0, 0})
			return reason
		}
	}
}

func TestPeekPagesInOrderOfDeliveryAndChangesNothing(t *testing.T) {
	overBoth(t, func(w *world) {
		s := w.delayed(parking("q").with("x-max-priority", 1).with("x-delivery-limit", 1))
		s.publish("x.later", "unacked a b/pull/transient later/delay=3600000 c")
		s.hold("q", "unacked")
		s.settle(s.hold("q", "a"), requeue)
		s.publish("q", "high/priority=1")
		for range 3 {
			check.Equal(w.t, w.peeks("q", w.peeks("q", "", 2, "high a*"), 2, "b c"), "")
		}
		w.holds("q", 4, 0, 1)
		s.pulls("q", "high a* b c")
	})
}

func TestPeekGoesOnWhileMessagesComeAndGoAndAcrossARestart(t *testing.T) {
	overBoth(t, func(w *world) {
		s := w.connect()
		s.declare(durable("q"))
		s.publish("q", "a b c d e f")
		cursor := w.peeks("q", "", 2, "a b")
		for _, body := range []string{"a", "b", "c"} {
			s.settle(s.hold("q", body), ack)
		}
		s.publish("q", "since")
		cursor = w.peeks("q", cursor, 1, "d")
		w.restart()
		check.Equal(w.t, w.peeks("q", cursor, 9, "e f"), "")
		w.connect().pulls("q", "d e f since")
	})
}

func TestPeekIsNoUseOfAQueue(t *testing.T) {
	onClock(t, func(w *world) {
		w.park(parking("q").with("x-expires", 1000), "m")
		w.at(900 * ms)
		w.peeks("q", "", 1, "m")
		w.at(time.Second + tick)
		w.lacks("q")
	})
}

func TestMoveKeepsOrderPriorityAndKindAndLeavesWhatIsNotReady(t *testing.T) {
	overBoth(t, func(w *world) {
		s := w.delayed(durable("from"))
		s.declare(durable("to").with("x-max-priority", 1))
		s.publish("to", "first")
		s.publish("x.later", "unacked a push/push later/delay=3600000 b high/priority=1 c")
		s.hold("from", "unacked")
		w.moves("from", "to", 5, 0)
		w.crash() // a step is on disk when it returns
		w.holds("from", 1, 0, 0)
		w.delays(1)
		s = w.connect()
		s.pulls("to", "high* first* a* b* c*")
		s.consume("to").gets("push*")
	})
}

func TestMoveSendsDeadLettersBackForAFreshStart(t *testing.T) {
	overBoth(t, func(w *world) {
		s := w.connect()
		s.declare(durable("dead"))
		for _, name := range []string{"one", "gone", "two"} {
			s.declare(durable(name).with("x-delivery-limit", 1).deadLettersTo("dead"))
			s.publish(name, name)
			s.settle(s.hold(name, name), requeue)
			s.settle(s.hold(name, name+"*"), requeue)
		}
		s.must(s.try.deleteQueue("gone"))
		s.publish("dead", "stray")
		reasons := w.moves("dead", "", 2, 2)
		check.Equal(w.t, strings.Contains(reasons, "no queue 'gone'") && strings.Contains(reasons, "not a dead letter"), true)
		s.pulls("dead", "gone stray")
		s.pulls("two", "two")
		s.settle(s.hold("one", "one"), requeue)
		s.settle(s.hold("one", "one*"), requeue)
		s.pulls("dead", "one")
	})
}

func TestMoveLeavesWhatItsDestinationRefusesAndDrainsItsSource(t *testing.T) {
	overBoth(t, func(w *world) {
		w.park(parking("parked"), "")
		s := w.connect()
		s.declare(drained("from"), durable("full").with("x-max-length", 3).with("x-overflow", "reject-publish"))
		s.publish("from", "a b c d e")
		check.Equal(w.t, strings.Contains(w.moves("from", "parked", 0, 2), "parked"), true)
		check.Equal(w.t, strings.Contains(w.moves("from", "full", 3, 1), "length limit"), true)
		w.peeks("from", "", 9, "d e")
		s.pulls("full", "a b c")
		w.moves("from", "full", 2, 0)
		w.lacks("from")
		s.pulls("full", "d e")
	})
}

func TestMovedMessageKeepsItsOwnTTLButNotThatOfItsQueue(t *testing.T) {
	onClock(t, func(w *world) {
		s := w.connect()
		s.declare(retrying("from", 10).with("x-message-ttl", 1000), durable("to"))
		s.publish("from", "lasting brief/ttl=5000")
		s.settle(s.hold("from", "lasting"), requeue)
		s.settle(s.hold("from", "brief"), requeue)
		w.at(500 * ms)
		w.moves("from", "to", 2, 0)
		w.at(5500 * ms)
		w.holds("to", 2, 0, 0)
		w.pass(tick)
		w.holds("to", 1, 0, 0)
	})
}

func TestPeekAndMoveRefuseWithTheReason(t *testing.T) {
	t.Parallel()
	w := newWorld(t, overAMQP)
	w.addUser("reader", auth.Patterns{"", "", "^q$"})
	s := w.connect()
	s.declare(durable("q"), durable("other"), exclusive("owned"))
	s.publish("q", "m")
	w.refuses(check.Err(w.tryPeek("guest", "q", "", 0)), precondition, "from 1 to 1000")
	w.refuses(check.Err(w.tryPeek("guest", "q", "1-2", 1)), precondition, "not a cursor")
	w.refuses(check.Err(w.tryPeek("reader", "other", "", 1)), reserved)
	move := func(user, from, to string) error {
		return check.Err(w.tryMove(user, topology.MoveSpec{From: from, To: to, Count: 1}))
	}
	w.refuses(move("guest", "q", "q"), precondition, "itself")
	w.refuses(move("guest", "q", ""), precondition, "either")
	w.refuses(move("guest", "q", "none"), notFound)
	w.refuses(move("guest", "owned", "q"), locked)
	w.refuses(move("reader", "q", "other"), reserved)
	s.pulls("q", "m")
}

func TestMoveStopsAtAFullQueueWhateverItsOverflow(t *testing.T) {
	eachOverBoth(t, map[string]queue{
		"drop-head":          durable("to").with("x-max-length", 5),
		"bytes":              quorum("to").with("x-max-length-bytes", 5),
		"reject-publish-dlx": refusing("to", 5).with("x-overflow", "reject-publish-dlx"),
	}, func(w *world, to queue) {
		s := w.connect()
		s.declare(durable("from"), to.deadLettersTo("dead"), durable("dead"))
		s.fill("from", numbered(20), 1)
		check.Equal(w.t, strings.Contains(w.moves("from", "to", 5, 1), "queue 'to' in vhost '/' is at its length limit"), true)
		s.pulls("to", numbered(5))
		s.pulls("from", strings.TrimPrefix(numbered(20), numbered(5)+" "))
		s.pulls("dead", "")
	})
}

func TestMoveRefusesAQueueThatWouldExpireEverythingAtOnce(t *testing.T) {
	overBoth(t, func(w *world) {
		s := w.connect()
		s.declare(durable("from"), durable("to").with("x-message-ttl", 0))
		s.publish("from", "a b")
		check.Equal(w.t, strings.Contains(w.moves("from", "to", 0, 2), "has a message TTL of 0"), true)
		s.pulls("from", "a b")
	})
}
