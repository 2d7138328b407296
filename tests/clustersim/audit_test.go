package clustersim_test

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim"
	"github.com/leveret-mq/leveret/internal/testkit/streamledger"
)

// An inventory is all that a broker holds.
type inventory struct {
	queues   map[string][]topology.Peeked
	bindings []string // the queues that amq.direct routes to
	streams  streamledger.Summary
	// streamFault is how the streams and the queues that deduplicate differ from their ledger, or nil.
	streamFault error
}

// audit compares the leader with the ledger, and then each member's disk with the leader.
func (w *world) audit() {
	restarted := map[*node]bool{}
	w.await("the members can be compared", func() error {
		t := w.latestTerm()
		time.Sleep(maxDelay + 250*ms) // the clients leave, and all that is delayed arrives
		if t == nil {
			return errors.New("nobody serves")
		}
		var leaders inventory
		err := t.visit(func(c *client) error {
			return c.request(func() (err error) {
				leaders, err = c.inventory(false)
				return err
			})
		})
		if err := errors.Join(err, w.allReady(), w.allApplied(t)); err != nil {
			return err
		}
		if leaders.streamFault != nil {
			w.fail("the leader, %s: %v", t.name, leaders.streamFault)
			return nil
		}
		// Dead letters and delayed messages wait for a while after a full disk. A broker that starts has none waiting.
		if own, err := t.recoverCopy(); err == nil && own.difference(leaders) != "" {
			return fmt.Errorf("the leader's disk differs from its memory: %s", own.difference(leaders))
		}
		w.ledger.check(t, leaders, len(w.terms))
		for _, n := range w.members() {
			own, err := n.recoverCopy()
			switch difference := own.difference(leaders); {
			case err != nil && n.tainted && !restarted[n]: // a start reads all but the segments
				restarted[n] = true
				n.running().crash(ending{})
				return err
			case err != nil && n.tainted: // and a leader reads those
				return errors.Join(err, w.transferTo(n.name))
			case err != nil:
				w.fail("the directory of %s cannot be recovered: %v", n, err)
			case difference != "":
				w.fail("%s differs from its leader, %s: %s", n, t.name, difference)
			}
		}
		return nil
	})
}

func (w *world) allApplied(t *term) error {
	if t != w.latestTerm() {
		return errors.New("the leader has changed")
	}
	status := t.member.Status()
	if len(status.Members) != len(w.members()) {
		return fmt.Errorf("the members are %v", status.Members)
	}
	for _, m := range status.Members {
		if m.Lag > 0 {
			return fmt.Errorf("%s lags by %d", m.Name, m.Lag)
		}
	}
	return nil
}

// recoverCopy returns what a single node would hold if it were made from a copy of this one's disk.
func (n *node) recoverCopy() (inventory, error) {
	disk := n.running().disk.Kill()
	disk.Intercept(func(op sim.Op) error {
		if op.Name == "reserve" { // a recovery makes it full size, which would take a quarter of the run's time
			return fs.ErrPermission
		}
		return nil
	})
	held, err := n.inventoryOf(disk)
	return held, errors.Join(err, disk.Close())
}

func (n *node) inventoryOf(disk *sim.Disk) (held inventory, err error) {
	config := n.brokerConfig(disk)
	config.Logger = slog.New(slog.DiscardHandler)
	found, err := cluster.Examine(config.FS)
	if err := errors.Join(err, found.Damage); err != nil {
		return held, err
	}
	if err := cluster.Recover(config.FS, config.Logger); err != nil {
		return held, err
	}
	b, err := broker.Open(config)
	if err != nil {
		return held, err
	}
	time.Sleep(10 * ms) // for its timers that are due
	err = (&process{node: n}).idleTerm(b, 0).visit(func(c *client) error {
		return c.request(func() (err error) {
			held, err = c.inventory(true)
			return err
		})
	})
	return held, errors.Join(err, b.Close())
}

// inventory changes a broker that is only a copy, to learn which ids it remembers.
func (c *client) inventory(isCopy bool) (inventory, error) {
	held := inventory{queues: map[string][]topology.Peeked{}}
	definitions, err := c.broker.Admin.Export()
	if err != nil {
		return held, err
	}
	for _, b := range definitions.Bindings {
		if b.Spec.Source == "amq.direct" {
			held.bindings = append(held.bindings, b.Spec.Destination)
		}
	}
	slices.Sort(held.bindings)
	for _, q := range definitions.Queues {
		name := q.Spec.Name
		if name == streamledger.Produced { // a start applies its retention anew, so its ledger has to compare it
			continue
		}
		for page, first := (topology.Page{}), true; first || page.Next != ""; first = false {
			page, err = c.scope().Peek(name, page.Next, 100)
			if err != nil {
				return held, err
			}
			held.queues[name] = append(held.queues[name], page.Messages...)
		}
	}
	if c.streams != nil {
		held.streams, err = c.streams.Audit(c.conn, c.vhost, streamledger.Always, isCopy)
	}
	if errors.Is(err, streamledger.ErrBroken) {
		held.streamFault, err = err, nil
	}
	return held, err
}

// difference compares whole messages, whose headers have their counts of returns.
func (i inventory) difference(want inventory) string {
	names, wanted := slices.Sorted(maps.Keys(i.queues)), slices.Sorted(maps.Keys(want.queues))
	if !slices.Equal(names, wanted) || !slices.Equal(i.bindings, want.bindings) {
		return fmt.Sprintf("it has the queues %v and bindings %v, not %v and %v", names, i.bindings, wanted, want.bindings)
	}
	if i.streamFault != nil || i.streams != want.streams {
		return fmt.Sprintf("its streams have %+v, and should have %+v: %v", i.streams, want.streams, i.streamFault)
	}
	for _, name := range names {
		got, want := i.queues[name], want.queues[name]
		for at := range min(len(got), len(want)) {
			if string(got[at].Message) != string(want[at].Message) {
				return fmt.Sprintf("%s has at place %d %.150q, not %.150q", name, at, []byte(got[at].Message), []byte(want[at].Message))
			}
		}
		if len(got) != len(want) {
			return fmt.Sprintf("%s has %d messages, not %d", name, len(got), len(want))
		}
	}
	return ""
}

// check compares what the last of so many terms holds with what clients were told.
func (l *ledger) check(t *term, held inventory, terms int) {
	defer l.lock()()
	present := map[*copyOf]int{}
	for queue, messages := range held.queues {
		if !streamledger.Has(queue) {
			l.checkQueue(t, queue, messages, present)
		}
	}
	for _, r := range l.routes {
		l.checkRoute(r, held)
	}
	for _, copies := range l.queues {
		for _, c := range copies {
			l.checkCopy(c, present, terms)
		}
	}
}

func (l *ledger) checkQueue(t *term, queue string, messages []topology.Peeked, present map[*copyOf]int) {
	newest, newestFrom := 0, map[*client]int{}
	for _, m := range messages {
		c := l.find(queue, m.Message.Body())
		if c == nil {
			continue
		}
		present[c]++
		l.checkSeen(t, c, m.Redelivered)
		if !c.derived() && (c.number < newestFrom[c.from] || c.confirmedAt > 0 && c.confirmedAt <= newest) {
			l.fail("%v is behind one that was sent after it", c)
		}
		newest, newestFrom[c.from] = max(newest, c.number), c.number
	}
}

func (l *ledger) checkRoute(r *route, held inventory) {
	_, hasQueue := held.queues[r.name]
	hasBinding := slices.Contains(held.bindings, r.name)
	switch {
	case !hasQueue && r.answered >= declared && r.asked < deleted:
		l.fail("the queue %s is lost", r.name)
	case !hasBinding && r.answered == bound && r.asked == bound:
		l.fail("the binding of %s is lost", r.name)
	case hasQueue && r.answered == deleted, hasBinding && r.answered >= unbound:
		l.fail("the deletion of %s or of its binding is lost", r.name)
	}
	for _, c := range l.queues[r.name] {
		c.mayBeGone = !hasQueue
	}
}

func (l *ledger) checkCopy(c *copyOf, present map[*copyOf]int, terms int) {
	most, accounted := 1, present[c] > 0 || c.mayBeGone
	switch {
	case c.queue == dead: // it is owed only as the original's successor
		most, accounted = c.copies[work].rejects, true
	case c.queue == later:
		most = terms
	case c.rejects > 0:
		accounted = accounted || present[c.copies[dead]] > 0 || c.copies[dead].mayBeGone
	}
	if c.confirmedAt > 0 && !accounted {
		l.fail("%v is lost, though it was confirmed in term %d", c, c.from.number)
	}
	if present[c] > most {
		l.fail("%v is there %d times", c, present[c])
	}
}
