package bench

import (
	"sync/atomic"
	"time"
)

// subscriber connects and consumes an exclusive queue, which is bound to the exchange if one is named.
func (t *trial) subscriber(exchange string, size int) (conn connection, queue string, err error) {
	conn, err = t.dial()
	if err != nil {
		return nil, "", err
	}
	queue = t.newName()
	err = conn.declareQueue(queue, exclusive)
	if err == nil && exchange != "" {
		err = conn.bind(queue, exchange, queue)
	}
	if err == nil {
		err = conn.consume(queue, size, 0)
	}
	return conn, queue, err
}

func churn(t *trial) error {
	const (
		clients        = 8
		maxConnections = 20_000 // each leaves a port in TIME_WAIT, and there are only so many
	)
	var exchange string
	if err := t.declare(func(d declarer) { exchange = d.exchange("direct") }); err != nil {
		return err
	}
	before, err := t.target.usage()
	if err != nil {
		return err
	}
	var count atomic.Int64
	start := t.now()
	err = t.inParallel(clients, func(int) error {
		for {
			conn, _, err := t.subscriber(exchange, MinSize)
			if err == nil {
				err = t.close(conn)
			}
			if err != nil {
				return err
			}
			done := count.Add(1)
			if done >= maxConnections || t.now()-start >= t.plan.Duration {
				return nil
			}
		}
	})
	if err != nil {
		return err
	}
	t.reportRate("rate", count.Load(), t.now()-start)
	return t.reportCPU(before, count.Load())
}

func idle(t *trial) error {
	before, err := t.target.usage()
	if err != nil {
		return err
	}
	connections := make([]connection, t.plan.Connections)
	for i := range connections {
		connections[i], _, err = t.subscriber("", MinSize)
		if err != nil {
			return err
		}
	}
	if err := t.reportMemoryEach(before, len(connections)); err != nil {
		return err
	}
	return t.close(connections...)
}

// reportMemoryEach gives the broker's growth since before, for each of so many idle connections, if its process is known.
func (t *trial) reportMemoryEach(before usage, connections int) error {
	if t.target.PID == 0 {
		return nil
	}
	time.Sleep(min(time.Second, t.plan.Duration)) // for the broker to let go of what it needed to connect them
	after, err := t.target.usage()
	t.report("memory each", "KiB", (after.memory-before.memory)/float64(connections)/(1<<10))
	return err
}
