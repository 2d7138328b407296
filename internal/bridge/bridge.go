package bridge

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/bridges"
)

const (
	// firstDelay is the wait after a first failure. It doubles up to the bridge's reconnect-delay.
	firstDelay = 50 * time.Millisecond
	// setupTimeout bounds the declarations at one end.
	setupTimeout = 5 * time.Minute
)

// errFinished ends a shovel that has moved all that it was to.
var errFinished = errors.New("the shovel has finished")

// A job is what differs between the kinds of bridge. It is used by the bridge's goroutine.
type job interface {
	// prepareTarget comes first, so that no message is taken for a target that is not there.
	prepareTarget(ctx context.Context, target *connection) error
	// prepareSource declares what is needed there, and does not consume yet.
	prepareSource(ctx context.Context, source, target *connection) (*course, error)
	// leave tidies up after a bridge that is no longer wanted.
	leave(ctx context.Context) error
}

// A bridge runs one blueprint, on a goroutine of its own.
//
//	running    it connects, moves messages, and after a failure connects again
//	stopping   ctx has ended: it finishes the messages in hand
//	aborted    its time for that is up, and its sockets are closed
//	done
type bridge struct {
	*blueprint
	supervisor     *Supervisor
	job            job
	source, target end
	report         report
	bindings       chan struct{} // woken when those of its exchange change

	ctx, aborted context.Context
	stop, abort  context.CancelFunc
	unwanted     atomic.Bool // it stops for good, and not for a restart
	done         chan struct{}
}

func (b *bridge) title() string {
	if b.kind == bridges.KindShovel {
		return "Shovel " + b.name
	}
	return fmt.Sprintf("Federation link (upstream: %s, %s: %s)", b.parameter.Name, b.kind, b.name)
}

// retire stops the bridge, and gives it some time to finish.
func (b *bridge) retire(grace time.Duration) {
	b.stop()
	timer := time.AfterFunc(grace, b.abort)
	context.AfterFunc(b.aborted, func() { timer.Stop() })
}

func (b *bridge) run() {
	logger, wait := b.report.logger, backoff{most: b.pace.ReconnectDelay}
	if b.parameter.Stopped {
		logger.Warn("a link is stopped", "reason", bridges.WhyStopped)
		<-b.ctx.Done()
		return // and does not tidy up, since the queue upstream is the original's
	}
	for b.ctx.Err() == nil {
		began, before := time.Now(), b.report.read().Moved.Total
		err := fault.Contain(logger, b.session)
		if errors.Is(err, errFinished) {
			err = b.supervisor.broker.Admin.FinishShovel(b.parameter)
			if err == nil {
				logger.Info("a shovel has finished, and is deleted")
				<-b.ctx.Done()
			}
		}
		if b.ctx.Err() != nil {
			break
		}
		b.report.fail(err)
		if !b.reconnects() {
			<-b.ctx.Done()
		}
		if b.report.read().Moved.Total > before || time.Since(began) > b.pace.ReconnectDelay {
			wait.reset()
		}
		sleep(b.ctx, wait.next())
	}
	if b.unwanted.Load() {
		if err := b.job.leave(b.aborted); err != nil {
			logger.Warn("a link that was removed could not delete its queue upstream", "reason", err.Error())
		}
	}
}

// reconnects is false for a shovel with a reconnect-delay of 0, as in RabbitMQ.
func (b *bridge) reconnects() bool { return b.pace.ReconnectDelay > 0 || b.kind != bridges.KindShovel }

// session lasts for one connection to the source. It returns nil only once the bridge is stopping.
func (b *bridge) session() error {
	m := &mover{bridge: b, memory: b.supervisor.memory.open(), retry: backoff{most: b.pace.ReconnectDelay}}
	defer m.close()
	if err := m.openTarget(); err != nil {
		return err
	}
	if err := m.openSource(); err != nil {
		return err
	}
	return m.run()
}

// A backoff is a wait that doubles.
type backoff struct{ most, last time.Duration }

func (w *backoff) reset() { w.last = 0 }

// next varies a little, so that the bridges to one broker do not all come back at once.
func (w *backoff) next() time.Duration {
	most := w.most
	if most == 0 {
		most = time.Second
	}
	w.last = max(min(2*w.last, most), firstDelay)
	return w.last - rand.N(w.last/4)
}

// sleep reports whether all of the time has passed.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
