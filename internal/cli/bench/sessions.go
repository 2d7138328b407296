package bench

import (
	"errors"
	"strconv"
	"time"
)

// sessions measures many lasting MQTT sessions that all subscribe to one topic.
func sessions(t *trial) error {
	const size = 1 << 10
	topic, all := t.newName(), make([]*mqttConnection, t.plan.Connections)
	before, err := t.target.usage()
	if err != nil {
		return err
	}
	err = t.forEachSession("subscribe", all, func(i int, clientID string) (err error) {
		if all[i], err = dialMQTT(t.ctx, t.target.Address, t.fail); err != nil {
			return err
		}
		return all[i].subscribe(clientID, topic, size, 1)
	})
	if err != nil {
		return err
	}
	if err := t.reportMemoryEach(before, len(all)); err != nil {
		return err
	}
	if err := t.forEachSession("leave", all, func(i int, _ string) error { return all[i].leave(sessionExpiry) }); err != nil {
		return err
	}
	if err := t.publishOne(topic, size); err != nil {
		return err
	}
	err = t.forEachSession("resume", all, func(i int, clientID string) (err error) {
		if all[i], err = dialMQTT(t.ctx, t.target.Address, t.fail); err != nil {
			return err
		}
		return all[i].resume(clientID, size)
	})
	if err != nil {
		return err
	}
	return t.forEachSession("end", all, func(i int, _ string) error { return all[i].close() })
}

// forEachSession does a step for each, a few at a time, and reports their rate.
func (t *trial) forEachSession(what string, all []*mqttConnection, step func(i int, clientID string) error) error {
	const atOnce = 32
	start := t.now()
	err := t.inParallel(atOnce, func(first int) error {
		for i := first; i < len(all); i += atOnce {
			if err := step(i, t.prefix+strconv.Itoa(i)); err != nil {
				return err
			}
			t.steps.Add(1)
		}
		return nil
	})
	t.reportRate(what, int64(len(all)), t.now()-start)
	return err
}

// publishOne reports how long a message takes to be acknowledged.
func (t *trial) publishOne(topic string, size int) error {
	conn, err := t.dial()
	if err == nil {
		err = conn.prepare(publishOptions{keys: []string{topic}, size: size, window: 1})
	}
	if err != nil {
		return err
	}
	start := t.now()
	if err := conn.publish(0, stamp{}); err != nil {
		return err
	}
	t.report("publish to all", "us", float64((t.now()-start)/time.Microsecond))
	return t.close(conn)
}

// resume takes the one message that waits in a session.
func (c *mqttConnection) resume(clientID string, size int) error {
	resumed, err := c.connect(clientID, sessionExpiry, 1)
	if err != nil {
		return err
	}
	if !resumed {
		return errors.New("the broker has lost a session")
	}
	c.size = size
	_, err = c.receive(make([]stamp, 0, 1))
	return err
}
