package clustersim_test

import (
	"cmp"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// The queues that every run has. Those of routes come and go.
const (
	work    = "work"    // is pushed to a consumer, and has dead letters
	dead    = "dead"    // takes those
	counted = "counted" // counts returns
	backlog = "backlog" // grows
	brief   = "brief"   // is often empty
	purged  = "purged"
	later   = "later" // takes what was delayed
	owned   = "owned" // is exclusive

	maxDelay = 300 * ms
)

var fannedOut = []string{work, counted, backlog}

// A role is what a client does, again and again.
type role struct {
	step  func(*client) error
	pause time.Duration // at most
}

func (t *term) startWorkload() {
	roles := []role{
		{(*client).publishSome, 60 * ms}, {(*client).publishSome, 200 * ms}, {(*client).consume, 60 * ms}, {(*client).pullSome, 60 * ms},
		{(*client).transact, 200 * ms}, {(*client).purge, 1500 * ms}, {(*client).changeRoutes, 400 * ms}, {(*client).probeRoute, 80 * ms},
		{(*client).claim, 80 * ms}, {(*client).claim, 500 * ms},
	}
	if t.streams != nil {
		roles = append(roles, role{(*client).produce, 80 * ms}, role{(*client).sendOnce, 200 * ms}, role{(*client).readStreams, 150 * ms})
	}
	t.processes.Go(func() {
		for !t.ledger.isSetUp() && t.visit((*client).setUp) != nil {
			if !sleep(100*ms, t.ctx.Done()) {
				return
			}
		}
		for i, r := range roles {
			t.processes.Go(func() { t.play(r, t.dice(t.number<<8+uint64(i)+1)) })
		}
	})
}

// play connects again after each error, and now and then without one.
func (t *term) play(r role, d dice) {
	goesOn := func() bool { return sleep(d.upTo(r.pause), t.ctx.Done()) && t.working.Err() == nil }
	for again := t.working.Err() == nil; again; again = goesOn() {
		_ = t.visit(func(c *client) error { // the ledger knows what was answered
			c.dice = d
			err := r.step(c)
			for err == nil && !d.oneIn(30) && goesOn() {
				err = r.step(c)
			}
			return err
		})
	}
}

func (c *client) setUp() error {
	arguments := map[string]field.Table{
		work:    field.Table{}.Append("x-dead-letter-exchange", field.String("")).Append("x-dead-letter-routing-key", field.String(dead)),
		counted: field.Table{}.Append("x-queue-type", field.String("quorum")).Append("x-delivery-limit", field.Int(10_000)),
	}
	err := c.change(func(s session.Scope) error {
		err := s.DeclareExchange(spec.Exchange{
			Name: "delays", Type: "x-delayed-message", Durable: true, Arguments: field.Table{}.Append("x-delayed-type", field.String("fanout")),
		})
		for _, name := range []string{work, dead, counted, backlog, brief, purged, later} {
			_, declareErr := s.DeclareQueue(spec.Queue{Name: name, Durable: true, Arguments: arguments[name]})
			err = cmp.Or(err, declareErr)
		}
		for _, name := range fannedOut {
			err = cmp.Or(err, s.Bind(spec.Binding{Source: "amq.fanout", Destination: name}))
		}
		if c.streams != nil {
			err = cmp.Or(err, c.streams.Declare(s))
		}
		return cmp.Or(err, s.Bind(spec.Binding{Source: "delays", Destination: later}))
	})
	if err == nil {
		c.ledger.noteSetUp()
	}
	return err
}

// post publishes a new message somewhere, as a part of a request.
func (c *client) post() (*letter, error) {
	var properties message.Properties
	exchange, queues := "", []string{pick(c.dice, work, work, counted, backlog, brief, purged, later, "")}
	switch queues[0] {
	case "":
		exchange, queues = "amq.fanout", fannedOut
	case later:
		exchange = "delays"
		properties.SetHeaders(field.Table{}.Append("x-delay", field.Int(c.upTo(maxDelay).Milliseconds())))
	}
	l := c.ledger.sending(c, c.IntN(pick(c.dice, 100, 600, 600, 3000)), queues...)
	receipt := func(err error) {
		if err == nil {
			c.ledger.confirmed(l)
		}
	}
	if c.channel.Transactional() {
		receipt = nil
	}
	return l, c.publish(exchange, queues[0], properties, l.body, receipt)
}

func (c *client) publishSome() error {
	defer c.conn.Throttle()
	return c.request(func() (err error) {
		for n := 1 + c.IntN(3); n > 0 && err == nil; n-- {
			_, err = c.post()
		}
		return err
	})
}

func (c *client) consume() error {
	return c.request(func() error {
		if len(c.channel.Consumers()) == 0 {
			return c.channel.Consume(c.vhost, session.ConsumerSpec{Queue: work, Tag: work, Prefetch: new(8)}, func(string) {})
		}
		_, err := c.settleSome(session.Ack, session.Ack, session.Ack, session.Reject, session.Requeue)
		return err
	})
}

func (c *client) pullSome() error {
	return c.request(func() error {
		err := cmp.Or(c.pull(pick(c.dice, counted, counted, dead, later)), c.pull(brief))
		if err == nil {
			_, err = c.settleSome(session.Ack, session.Ack, session.Requeue)
		}
		return err
	})
}

// settleSome settles a few deliveries, the oldest or any, and returns those that it acked.
func (c *client) settleSome(outcomes ...session.Outcome) (acked []*copyOf, err error) {
	for n := c.IntN(4); n > 0 && err == nil; n-- {
		d, found := c.nextToSettle()
		if !found {
			break
		}
		outcome := pick(c.dice, outcomes...)
		c.ledger.settling(c, d.copy, outcome)
		err = c.channel.Settle(d.tag, false, outcome)
		if outcome == session.Ack {
			acked = append(acked, d.copy)
		}
	}
	return acked, err
}

func (c *client) nextToSettle() (d delivery, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.unacked) == 0 {
		return d, false
	}
	i := pick(c.dice, 0, c.IntN(len(c.unacked)))
	d = c.unacked[i]
	c.unacked = slices.Delete(c.unacked, i, i+1)
	return d, true
}

func (c *client) transact() error {
	var posted *letter
	var acked []*copyOf
	err := c.request(func() (err error) {
		c.channel.SelectTransactions()
		posted, err = c.post()
		if err = cmp.Or(err, c.pull(backlog)); err == nil {
			acked, err = c.settleSome(session.Ack)
		}
		if err != nil {
			return err
		}
		return c.channel.Commit()
	})
	if err == nil {
		c.ledger.confirmed(posted)
		c.ledger.gone(c, acked)
	}
	return err
}

func (c *client) purge() error {
	doomed := c.ledger.confirmedIn(purged)
	err := c.request(func() error {
		defer c.ledger.mayBeEmptied(purged)
		_, err := c.scope().Purge(purged)
		return err
	})
	if err == nil {
		c.ledger.gone(c, doomed)
	}
	return err
}

// changeRoutes takes the newest route a step further, or repeats a step that was not answered.
func (c *client) changeRoutes() error {
	r, next := c.ledger.nextStep(c.dice)
	binding := spec.Binding{Source: "amq.direct", Destination: r.name, Key: r.name}
	err := c.change(func(s session.Scope) (err error) {
		if next == declared || next == bound {
			_, err = s.DeclareQueue(spec.Queue{Name: r.name, Durable: true})
		}
		switch {
		case err != nil:
		case next == bound:
			err = s.Bind(binding)
		case next == unbound:
			err = s.Unbind(binding)
		case next == deleted:
			defer c.deleting.lock()()
			_, err = s.DeleteQueue(r.name, false, false)
		}
		return err
	})
	if err == nil {
		c.ledger.stepAnswered(r, next)
	}
	return err
}

func (c *client) probeRoute() error {
	r, before := c.ledger.recentRoute(c.dice)
	return c.request(func() error {
		defer c.deleting.lock()()
		defer c.conn.Apply()
		l := c.ledger.sending(c, 20, r.name)
		return c.publish("amq.direct", r.name, message.Properties{}, l.body, func(err error) { c.ledger.probed(c, r, before, l, err) })
	})
}

// claim tries to own the exclusive queue, and once it does, asks whether it still does.
func (c *client) claim() (err error) {
	rival := c.ledger.lastOwner()
	if c.claims {
		err = c.request(func() error {
			_, err := c.scope().InspectQueue(owned)
			return err
		})
	} else {
		c.claims = true
		err = c.change(func(s session.Scope) error {
			_, err := s.DeclareQueue(spec.Queue{Name: owned, Durable: true, Exclusive: true})
			return err
		})
	}
	if err == nil {
		c.ledger.owns(c, rival)
	}
	return err
}
