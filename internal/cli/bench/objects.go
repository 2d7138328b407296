package bench

import (
	"context"
	"fmt"
	"time"
)

// namePrefix starts the name of everything that a trial declares.
const namePrefix = "leveret-bench."

// An object is a durable queue or an exchange, which outlasts the trial's connections.
type object struct {
	name  string
	erase func(connection, string) error
}

// A declarer declares a trial's objects. After a failure it does nothing more.
type declarer struct {
	trial      *trial
	connection connection
}

// declare calls work, and returns the trial's failure, if any.
func (t *trial) declare(work func(declarer)) error {
	ctx, drop := context.WithCancel(t.alive)
	defer drop()
	// A failure of the trial ends only the dial. After it, answers are waited for: see trial.alive.
	stopWatching := context.AfterFunc(t.ctx, drop)
	conn, err := t.target.dial(ctx, t.fail)
	stopWatching()
	if err != nil {
		return t.recordFailure(err)
	}
	d := declarer{t, conn}
	work(d)
	d.step(conn.close)
	return context.Cause(t.ctx)
}

func (d declarer) step(request func() error) {
	if d.trial.ctx.Err() == nil {
		_ = d.trial.recordFailure(request()) // declare returns it
		d.trial.steps.Add(1)
	}
}

func (d declarer) object(erase func(connection, string) error, declare func(name string) error) string {
	name := d.trial.newName()
	d.step(func() error {
		err := declare(name)
		if !isRefusal(err) { // with no answer, it may exist
			d.trial.declared = append(d.trial.declared, object{name, erase})
		}
		return err
	})
	return name
}

func (d declarer) queue(isStream bool) string {
	kind := classic
	if isStream {
		kind = stream
	} else if d.trial.target.Quorum {
		kind = quorum
	}
	return d.object(connection.eraseQueue, func(name string) error { return d.connection.declareQueue(name, kind) })
}

// exchange declares one, since a standard exchange would pass messages to other people's queues.
func (d declarer) exchange(kind string) string {
	return d.object(connection.eraseExchange, func(name string) error { return d.connection.declareExchange(name, kind) })
}

func (d declarer) bind(queue, exchange, key string) {
	d.step(func() error { return d.connection.bind(queue, exchange, key) })
}

// cleanUp erases what the trial declared, over a new connection: the others may be
// broken or blocked. Exclusive queues have gone with their connections.
func (t *trial) cleanUp() error {
	if len(t.declared) == 0 {
		return nil
	}
	ctx, fail := context.WithCancelCause(context.WithoutCancel(t.ctx))
	defer fail(nil)
	watchdog := time.AfterFunc(t.plan.Timeout, func() { fail(fmt.Errorf("%w for %v", errStalled, t.plan.Timeout)) })
	defer watchdog.Stop()
	conn, err := t.target.dial(ctx, fail)
	for _, o := range t.declared {
		if err == nil {
			watchdog.Reset(t.plan.Timeout)
			err = o.erase(conn, o.name)
		}
	}
	if err != nil {
		fail(err)
		return fmt.Errorf("delete the queues and exchanges whose names start with %s, which could not be removed: %w", t.prefix, context.Cause(ctx))
	}
	_ = conn.close() // all is erased
	return nil
}
