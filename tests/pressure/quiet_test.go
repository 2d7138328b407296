//go:build linux

package pressure_test

import (
	"context"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// A quietPublisher has nothing to do with the load. It sends one persistent
// message at a time to a queue of its own. A nil one does nothing.
type quietPublisher struct {
	stop    context.CancelFunc
	stopped chan error
	took    []time.Duration // to be read only while it is paused
}

func (q *quietPublisher) resume(t *trial) {
	if q == nil {
		return
	}
	c := t.dial(1)
	t.declare(c, "quiet", nil)
	call[*wire.ConfirmSelectOk](t, c, &wire.ConfirmSelect{})
	running, stop := context.WithCancel(t.Context())
	q.stop, q.stopped = stop, make(chan error, 1)
	go func() { q.stopped <- q.publish(running, c) }()
}

func (q *quietPublisher) publish(running context.Context, c *amqpclient.Conn) error {
	defer c.Drop()
	for ; running.Err() == nil; time.Sleep(5 * time.Millisecond) {
		start := time.Now()
		c.Publish("", "quiet", persistent, nil)
		for confirmed := false; !confirmed; {
			e, err := c.Next(context.WithoutCancel(running)) // the last confirm may be the slowest
			if err != nil {
				return err
			}
			_, confirmed = e.Method.(*wire.BasicAck)
		}
		q.took = append(q.took, time.Since(start))
	}
	return nil
}

func (q *quietPublisher) pause(t *trial) {
	if q != nil {
		q.stop()
		check.OK(t, check.Receive(t, q.stopped))
	}
}

// take returns a quantile of the confirms since it was last called, in milliseconds. 1 is the slowest.
func (q *quietPublisher) take(quantile float64) float64 {
	took := q.took
	q.took = nil
	slices.Sort(took)
	return took[int(quantile*float64(len(took)-1))].Seconds() * 1000
}
