package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// A run is a Job that has its connections.
type run struct {
	Job
	Result
	from        *amqpclient.Conn
	kind        sourceKind
	destination *outlet
	holding     *holding // nil unless it has messages, or mustHold
	room        int      // how many the destination is expected to take
}

// mustHold reports whether no message may go back to FromQueue.
func (r *run) mustHold() bool { return r.kind.mayCharge() && !r.AllowRequeue }

func (r *run) transfer(ctx context.Context) error {
	to, err := amqpclient.Dial(ctx, r.To, outletBacklog)
	if err != nil {
		return atDestination(err)
	}
	defer to.Close() //nolint:errcheck // all that counts has been confirmed
	defer dropAfter(ctx, destinationGrace, to)()
	source, err := inspect(ctx, r.from, r.FromQueue)
	if err != nil {
		return atSource(err)
	}
	before, err := inspect(ctx, to, r.ToQueue)
	if err != nil {
		return atDestination(err)
	}
	r.destination, err = newOutlet(ctx, to, message.CopyExchange, r.ToQueue)
	if err != nil {
		return atDestination(err)
	}
	r.destination.blocked = r.Blocked
	r.kind, err = r.findKind(ctx, r.from.ServerProperties())
	switch {
	case err != nil:
		return atSource(err)
	case r.kind == stream:
		return r.copyStream(ctx, source.ready)
	case r.Offset != nil:
		return fmt.Errorf("source: queue %s is not known to be a stream, so it has no offsets", fault.Quote(r.FromQueue))
	}
	if err := r.prepareSource(ctx, source.ready); err != nil {
		return atSource(err)
	}
	if r.holding != nil {
		defer dropAfter(ctx, sourceGrace, r.holding.conn)()
	}

	r.Ready = r.Held + source.ready
	r.room = r.Ready
	if r.MaxLength != nil && before.consumers == 0 { // with consumers there is no telling
		r.room = min(r.room, max(0, *r.MaxLength-before.ready))
	}
	r.Progress(0, r.Ready)
	err = r.carryHeld(ctx)
	if err == nil {
		err = r.carryQueue(ctx, source.ready)
	}
	r.countVanished(ctx, before)
	return err
}

// prepareSource makes sure, before a message is taken, that none will be charged.
func (r *run) prepareSource(ctx context.Context, ready int) (err error) {
	mayNeedHolding := r.mustHold() && ready > 0
	if !r.Move {
		if mayNeedHolding {
			return r.kind.refuseCopy()
		}
		return nil
	}
	exists, err := r.hasHolding(ctx)
	if err != nil || !exists && !mayNeedHolding {
		return err
	}
	conn, err := amqpclient.Dial(ctx, r.From, outletBacklog)
	if err != nil {
		return err
	}
	r.holding, err = openHolding(ctx, conn, r.FromQueue)
	if err != nil {
		_ = conn.Close() // err says more
	} else if mayNeedHolding {
		err = r.holding.tryPublish(ctx)
	}
	name := HoldingName(r.FromQueue)
	switch {
	case errors.Is(err, errMoveRunning):
		return err
	case err != nil:
		return fmt.Errorf("%w; the queue may have a delivery limit, so a move must be able to keep messages in queue %s there: "+
			"it needs configure and read permission on names that start so, and to publish to amq.default; or pass --allow-requeue", err, fault.Quote(name))
	case !exists:
		return nil
	}
	held, err := inspect(ctx, r.from, name)
	r.Held, r.holding.exists = held.ready, true
	return err
}

// carryHeld empties and deletes the holding queue of an earlier move.
func (r *run) carryHeld(ctx context.Context) error {
	if r.holding == nil || !r.holding.exists {
		return nil
	}
	in := newIntake(r.from, r.holding.queue, min(r.Held, r.room))
	in.wrap = decodeHeld
	err := r.carry(ctx, in)
	in.end()
	r.Held -= in.finished
	if err != nil {
		return err
	}
	if r.Held > 0 && r.Confirmed == r.room {
		return r.errFull()
	}
	_, err = amqpclient.Call[*wire.QueueDeleteOk](context.WithoutCancel(ctx), r.from, &wire.QueueDelete{Queue: in.queue, IfEmpty: true})
	if err == nil {
		r.Held = 0 // any others have expired
	}
	return atSource(err)
}

func (r *run) carryQueue(ctx context.Context, ready int) error {
	limit := min(ready, r.room-r.Confirmed)
	parts := []int{limit}
	if r.kind == rabbitMQQuorum && r.Move && limit > 1 {
		parts = []int{1, limit - 1} // so that a destination that refuses all leaves only one in hand
	}
	for _, part := range parts {
		n, err := r.carryPart(ctx, part)
		if err != nil {
			return err
		}
		if n < part {
			return r.checkEmpty(ctx)
		}
	}
	if limit < ready {
		return r.errFull()
	}
	return nil
}

// carryPart takes up to limit messages of FromQueue, and returns how many it finished.
func (r *run) carryPart(ctx context.Context, limit int) (int, error) {
	in := newIntake(r.from, r.FromQueue, limit)
	in.acks, in.mayCharge = r.Move, r.mustHold()
	switch {
	case limit == 0, ctx.Err() != nil:
	case r.kind == rabbitMQClassic: // which is quick to pull from, and may be auto-delete
	case r.kind == rabbitMQQuorum: // where each pulled message needs an ack of its own; see ackBatch
		in.neverPulls = true
		in.subscribe()
	case r.Subscribe:
		in.subscribe()
	}
	err := r.carry(ctx, in)
	inHand := r.destination.unconfirmed()
	if r.mustHold() && !in.lost && (len(inHand) > 0 || !in.done()) {
		if keepErr := r.holding.keep(inHand, in); keepErr != nil {
			err = fmt.Errorf("%w; and the source could not hold what had been taken: %w", err, keepErr)
		}
		r.Held = r.holding.confirmed
	}
	in.end()
	if r.kind.mayCharge() {
		r.Charged = in.unacked()
	}
	return in.finished, err
}

// checkEmpty makes sure that the messages which did not come have expired or gone to other consumers.
func (r *run) checkEmpty(ctx context.Context) error {
	left, err := inspect(ctx, r.from, r.FromQueue)
	switch {
	case err != nil, left.ready == 0:
		return atSource(err)
	case r.kind == rabbitMQQuorum:
		return fmt.Errorf("source: %d messages were not delivered; stop the queue's other consumers", left.ready)
	}
	return fmt.Errorf("source: %d messages could not be pulled; those published for push only need --subscribe", left.ready)
}

// carry relays an intake to the destination, and returns why it ended early.
func (r *run) carry(ctx context.Context, in *intake) error {
	out := r.destination
	relay(ctx, in, out, func() { r.Progress(out.confirmed, r.Ready) })
	r.Confirmed = out.confirmed
	if r.Move {
		r.InDoubt = len(out.unanswered)
	}
	if ctx.Err() != nil && in.finished < in.limit {
		return errors.New("interrupted")
	}
	return cmp.Or(atDestination(out.err), atSource(in.err))
}

func (r *run) errFull() error {
	return fmt.Errorf("destination: queue %s is at its length limit of %d", fault.Quote(r.ToQueue), *r.MaxLength)
}

// countVanished looks for messages that the destination has confirmed and then dropped, as it does when they expire.
func (r *run) countVanished(ctx context.Context, before counts) {
	if r.Confirmed == 0 || r.destination.deaf || before.consumers > 0 {
		return
	}
	after, err := inspect(context.WithoutCancel(ctx), r.destination.conn, r.ToQueue)
	if err == nil && after.consumers == 0 {
		r.Vanished = max(0, before.ready+r.Confirmed-after.ready)
	}
}
