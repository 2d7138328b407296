package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// maxFlights bounds the publishes that await a confirm, where no prefetch does.
const maxFlights = math.MaxUint16

// A course is how messages are moved over one connection to the source.
type course struct {
	consume wire.BasicConsume
	// address fills in where a parcel goes, and may change its properties. It reports false for one to drop.
	address func(*parcel, *wire.BasicDeliver) bool
	// mayMiss says that a message need reach no queue.
	mayMiss bool
	// redeclares says that a returned message means that the target's queue has gone, and that connecting again declares it.
	redeclares bool
	// temporary says that the queue goes with the connection.
	temporary bool
	// byPulls says that messages are taken with gets, and that consume only names the queue.
	byPulls bool
	// feeds, unless nil, is the queue whose consumers decide when messages are taken.
	feeds *queue.Queue
	// tend, unless nil, runs beside the mover until its context ends.
	tend  func(context.Context)
	tally tally
}

// A phase is the state of the consumer at the source.
type phase uint8

const (
	idle phase = iota
	consuming
	cancelling
	pulling // it has no consumer, and awaits the answers to its gets
)

// A mover moves messages for as long as its connection to the source lasts. It outlives connections to the target.
//
// A parcel is in one of three places until it is done:
//
//	waiting   for its turn to be published
//	a flight  of the outlet's
//	held      the target did not take it, and it waits again when the timer fires
type mover struct {
	*bridge
	*course
	from   *connection
	to     *outlet // nil while it is being replaced
	memory *account
	demand *demand

	phase    phase
	pulls    pulls
	wanted   int64 // how many more it may take
	stopping bool
	ledger   ledger

	waiting, held []*parcel
	retrying      int // parcels that have been held, and are not done
	retry         backoff
	retryDue      <-chan time.Time // nil unless some are held
	// allowance is how many flights there may be. A refusal makes it 0, so that later messages do
	// not overtake those that are held. It begins again at 1, and grows with each confirm.
	allowance int

	moved, freed int // since the last settle
}

func (m *mover) openTarget() error {
	c, err := m.dial(m.ctx, &m.target, nil)
	if err != nil {
		return atTarget(err)
	}
	ctx, cancel := context.WithTimeout(m.ctx, setupTimeout)
	defer cancel()
	if err = m.job.prepareTarget(ctx, c); err == nil {
		_, err = amqpclient.Call[*wire.ConfirmSelectOk](ctx, c.Conn, &wire.ConfirmSelect{})
	}
	if err != nil {
		_ = c.Close() // err says more
		return atTarget(err)
	}
	m.to = newOutlet(c)
	m.report.update(func(s *bridges.Status) { s.To.URI = c.uri })
	return nil
}

func (m *mover) openSource() (err error) {
	if m.from, err = m.dial(m.ctx, &m.source, m.admit); err != nil {
		return atSource(err)
	}
	m.report.update(func(s *bridges.Status) { s.From.URI = m.from.uri })
	ctx, cancel := context.WithTimeout(m.ctx, setupTimeout)
	defer cancel()
	if m.course, err = m.job.prepareSource(ctx, m.from, m.to.connection); err != nil {
		return atSource(err)
	}
	m.wanted, m.allowance = *cmp.Or(m.tally.Remaining, new(int64(math.MaxInt64))), maxFlights
	m.consume.NoAck = m.pace.AckMode == bridges.NoAck
	prefetch := int64(m.pace.Prefetch)
	if m.wanted < cmp.Or(prefetch, maxFlights) {
		prefetch = m.wanted
	}
	ctx, cancel = context.WithTimeout(m.ctx, setupTimeout) // anew, since a shovel may have waited for an empty stream
	defer cancel()
	return atSource(ask[*wire.BasicQosOk](ctx, m.from, &wire.BasicQos{PrefetchCount: uint16(prefetch)}))
}

// admit runs on the goroutine that reads the source.
func (m *mover) admit(size int) bool {
	size += parcelOverhead
	if largest := m.memory.pool.largest(); size > largest {
		m.report.fail(atSource(fmt.Errorf("a message of %d bytes is larger than the %d that a link can hold; "+
			"it waits at the source until you take it out, or raise this broker's limit on a message's size", size, largest)))
	}
	return m.memory.take(size)
}

func (m *mover) close() {
	m.memory.close() // first, since the reader may be waiting for room
	if m.from != nil {
		_ = m.from.Close() // an ack that is lost only repeats a message
	}
	if m.to != nil {
		m.to.close()
	}
	m.report.flow(0, 0, false, false)
}

func (m *mover) run() (err error) {
	if m.feeds != nil {
		m.demand = watchDemand(m.feeds)
		defer m.demand.stop()
	}
	if m.tend != nil {
		var tending sync.WaitGroup
		ctx, stop := context.WithCancel(m.ctx)
		tending.Go(func() { m.tend(ctx) })
		defer tending.Wait()
		defer stop()
	}
	var saveDue <-chan time.Time
	if m.tally.followsStream {
		saveDue = time.Tick(saveEvery)
	}
	if !m.demand.wantsMore() { // or else it runs once the source has accepted its consumer
		m.report.enter(bridges.Running)
	}
	for err == nil {
		if err = m.settle(); err != nil {
			return err
		}
		if m.tally.finished() && m.inHand() == 0 {
			return errFinished
		}
		m.steer()
		if m.stopping && m.hasDrained() {
			break
		}
		m.launch()
		err = m.await(saveDue)
	}
	return cmp.Or(err, m.tally.flush())
}

func (m *mover) inHand() int {
	n := len(m.waiting) + len(m.held)
	if m.to != nil {
		n += m.to.flights.count
	}
	return n
}

// hasDrained reports whether a stop has no more to wait for.
func (m *mover) hasDrained() bool {
	stuck := m.allowance == 0 || m.phase == idle && len(m.waiting) == 0
	return m.to.blocked || stuck && m.to.flights.count == 0
}

// steer starts and cancels the consumer.
func (m *mover) steer() {
	if m.byPulls {
		m.pull()
		return
	}
	mayTake := !m.stopping && m.wanted > 0
	switch {
	case m.phase == idle && mayTake && m.demand.wantsMore() && m.inHand() == 0:
		m.phase = consuming
		if offset := m.tally.Offset; offset != nil {
			m.consume.Arguments = m.consume.Arguments.With(message.HeaderOffset, field.Int(*offset))
		}
		m.from.Send(&m.consume)
	case m.phase == consuming && (!mayTake || m.demand.isOver()):
		m.phase = cancelling
		m.from.Send(&wire.BasicCancel{ConsumerTag: m.consume.ConsumerTag})
	}
	m.from.Flush()
}

// launch gives the outlet the messages whose turn it is.
func (m *mover) launch() {
	if m.phase == consuming && !m.demand.wantsMore() { // the prefetch then holds the rest back, for consumers at the source
		return
	}
	n := max(0, min(len(m.waiting), m.allowance-m.to.flights.count))
	for _, p := range m.waiting[:n] {
		m.to.add(p)
	}
	m.waiting = slices.Delete(m.waiting, 0, n)
}

// await handles the next thing that happens.
func (m *mover) await(saveDue <-chan time.Time) error {
	var batches chan<- []*parcel
	if len(m.to.batch) > 0 {
		batches = m.to.batches
	}
	stop := m.ctx.Done()
	if m.stopping {
		stop = m.aborted.Done()
	}
	demandChanged, outOfPatience := m.demand.signals()
	select {
	case e, open := <-m.from.Events:
		return atSource(drain(m.from.Conn, e, open, m.fromSource))
	case e, open := <-m.to.Events:
		if err := drain(m.to.Conn, e, open, m.fromTarget); err != nil {
			return m.replaceTarget(err)
		}
	case batches <- m.to.batch:
		for _, p := range m.to.batch {
			p.done = p.done || m.pace.AckMode != bridges.OnConfirm
		}
		m.to.batch = nil
	case <-m.retryDue:
		m.release()
	case <-demandChanged:
		m.demand.refresh()
		if m.demand.now == queue.Deleted {
			return atTarget(errors.New("the queue was deleted"))
		}
	case <-outOfPatience:
	case <-m.pulls.pollDue:
		m.pulls.pollDue = nil
	case <-saveDue:
		return m.tally.flush()
	case <-stop:
		m.stopping = true
		return m.aborted.Err()
	}
	return nil
}

// drain handles an event, and those that are ready behind it.
func drain(c *amqpclient.Conn, e amqpclient.Event, open bool, handle func(*amqpclient.Event) error) error {
	if !open {
		return c.Err()
	}
	err := handle(&e)
	for n := len(c.Events); n > 0 && err == nil; n-- {
		e = <-c.Events
		err = handle(&e)
	}
	return err
}

func (m *mover) fromSource(e *amqpclient.Event) error {
	switch method := e.Method.(type) {
	case *wire.BasicDeliver:
		m.take(method, e)
	case *wire.BasicGetOk:
		m.pulled(method, e)
	case *wire.BasicGetEmpty:
		m.pulled(nil, e)
	case *wire.BasicConsumeOk:
		m.report.enter(bridges.Running)
	case *wire.BasicCancelOk:
		m.phase = idle
	case *wire.BasicCancel:
		return fmt.Errorf("queue %s was deleted, or its node has gone", fault.Quote(m.consume.Queue))
	}
	return nil
}

func (m *mover) take(d *wire.BasicDeliver, e *amqpclient.Event) {
	p := &parcel{tag: d.DeliveryTag, origin: e.Origin, properties: e.Properties, body: e.Body, size: e.Size() + parcelOverhead}
	if m.wanted == 0 { // it goes back when the channel closes
		m.freed += p.size
		return
	}
	m.wanted--
	if !m.consume.NoAck {
		m.ledger.open = append(m.ledger.open, p)
	}
	p.publish.Mandatory = m.pace.AckMode == bridges.OnConfirm && !m.mayMiss
	if m.address(p, d) {
		m.waiting = append(m.waiting, p)
	} else {
		m.finish(p)
	}
	if m.tally.followsStream && m.tally.Offset == nil { // or an age such as "1h" would mean a later message next time
		m.tally.goOnAt(p.mark)
	}
}

func (m *mover) fromTarget(e *amqpclient.Event) error {
	switch method := e.Method.(type) {
	case *wire.BasicAck:
		m.to.flights.answer(method.DeliveryTag, method.Multiple, m.confirmed)
	case *wire.BasicNack:
		m.to.flights.answer(method.DeliveryTag, method.Multiple, m.refused)
		m.report.note(because(bridges.Refused, errors.New("the destination refused a message; a queue there may be at its length limit")))
	case *wire.BasicReturn:
		m.to.flights.noteReturn(method, e.Returned)
		m.report.note(because(bridges.Unroutable, fmt.Errorf("the destination has no queue for a message to exchange %s with the key %s: %s",
			fault.Quote(method.Exchange), fault.Quote(method.RoutingKey), method.ReplyText)))
		if m.redeclares {
			return fmt.Errorf("queue %s was deleted, or is parked", fault.Quote(method.RoutingKey))
		}
	case *wire.ConnectionBlocked:
		m.to.blocked = true
	case *wire.ConnectionUnblocked:
		m.to.blocked = false
	}
	return nil
}

// confirmed lets other messages pass one that was returned, since theirs may be other keys.
func (m *mover) confirmed(p *parcel) {
	if m.allowance > 0 {
		m.allowance = min(m.allowance+1, maxFlights)
	}
	if p.returned {
		m.hold(p)
		return
	}
	if p.retried {
		m.retry.reset()
	}
	m.moved++
	m.finish(p)
}

func (m *mover) refused(p *parcel) {
	if m.pace.AckMode != bridges.OnConfirm {
		m.finish(p)
		return
	}
	m.allowance = 0
	m.hold(p)
}

func (m *mover) finish(p *parcel) {
	p.done = true
	m.freed += p.size
	if p.retried {
		m.retrying--
	}
}

func (m *mover) hold(p *parcel) {
	if !p.retried {
		p.retried = true
		m.retrying++
	}
	m.held = append(m.held, p)
	if m.retryDue == nil {
		m.retryDue = time.After(m.retry.next())
	}
}

// release gives those that are held another turn, in the source's order.
func (m *mover) release() {
	m.waiting = append(m.held, m.waiting...)
	slices.SortFunc(m.waiting, func(a, b *parcel) int { return cmp.Compare(a.tag, b.tag) })
	m.held, m.retryDue, m.allowance = nil, nil, max(m.allowance, 1)
}

// settle acks what is done, and gives its memory back.
func (m *mover) settle() error {
	acks, count, lastInRow := m.ledger.takeDone(m.retrying > 0 || m.stopping)
	if count > 0 {
		if err := m.tally.advance(count, lastInRow); err != nil {
			return err
		}
		for _, ack := range acks {
			m.from.Send(ack)
		}
		m.from.Flush()
	}
	if m.freed > 0 {
		m.memory.give(m.freed)
	}
	m.report.flow(m.moved, m.inHand(), m.retrying > 0, m.to != nil && m.to.blocked)
	m.moved, m.freed = 0, 0
	return nil
}

// replaceTarget connects again, and keeps the source meanwhile if its messages could not safely go back.
func (m *mover) replaceTarget(cause error) error {
	if strings.Contains(cause.Error(), "user_id") {
		cause = fmt.Errorf("%w; to carry other users' messages, that user needs the tag impersonator", cause)
	}
	err := atTarget(cause)
	for _, p := range m.to.close() {
		m.hold(p)
	}
	m.to, m.allowance = nil, 0
	if failure := m.settle(); failure != nil {
		return failure
	}
	mustKeep := m.temporary || m.inHand() > 0 && (m.pace.AckMode != bridges.OnConfirm || !m.from.isLeveret())
	// The first try keeps it in any case. If a message made the target close, those before it then arrive only once more.
	for keep := mustKeep || m.inHand() > 0; keep && m.reconnects(); keep = mustKeep {
		m.report.fail(err)
		if !sleep(m.ctx, m.retry.next()) {
			break
		}
		if err = m.openTarget(); err == nil {
			m.release()
			m.report.enter(bridges.Running)
			return nil
		}
	}
	return cmp.Or(m.tally.flush(), err)
}
