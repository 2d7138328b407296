package broker

import (
	"crypto/rand"
	"encoding/base64"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/auth"
	"github.com/leveret-mq/leveret/internal/fault"
	"github.com/leveret-mq/leveret/internal/field"
	"github.com/leveret-mq/leveret/internal/meter"
	"github.com/leveret-mq/leveret/internal/queue"
)

// A QueueSpec is what a queue is declared with. With no name, the broker picks one.
type QueueSpec struct {
	Name                           string
	Durable, Exclusive, AutoDelete bool
	Arguments                      field.Table
}

// QueueInfo is the answer to a declare.
type QueueInfo struct {
	Name                string
	Messages, Consumers int
}

// A Queue is a queue's place in its virtual host.
type Queue struct {
	node
	vhost              *VHost
	messages           *queue.Queue
	durable, exclusive bool
	arguments          field.Table
	settings           settings
	current            atomic.Pointer[terms]

	// Written under VHost.changes.
	owner   atomic.Pointer[Connection]
	parked  atomic.Bool
	deleted bool
	lease   *time.Timer
	retry   bool // a deletion failed, and will be tried again

	inUseAtStop atomic.Bool
	relayed     atomic.Bool // a client that settled its messages may have published copies
}

func (q *Queue) label() string { return q.vhost.label("queue", q.name) }

func (q *Queue) stop() {
	q.messages.Stop()
	if q.lease != nil {
		q.lease.Stop()
	}
}

// Background implements [queue.Host].
func (q *Queue) Background(work func(*queue.Effects)) {
	b := q.vhost.broker
	b.background(func(fx *queue.Effects) {
		if q.terms().rules.DeadLetters { // then expiry is a publisher
			b.keepPace(b.stopped, nil)
		}
		work(fx)
	})
}

// Unreadable implements [queue.Host].
func (q *Queue) Unreadable(err error) {
	q.vhost.broker.logger.Error("a queue cannot deliver its next message", "vhost", q.vhost.name, "queue", q.name, "error", err)
}

// FindQueue returns a queue, or nil.
func (v *VHost) FindQueue(name string) *Queue {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.queues[name]
}

// useQueue returns a queue that the connection may read from.
func (c *Connection) useQueue(v *VHost, name string) (*Queue, error) {
	if err := c.allow(v, auth.Read, "queue", name); err != nil {
		return nil, err
	}
	q := v.FindQueue(name)
	if q == nil {
		return nil, v.notFound("queue", name)
	}
	return q, q.checkOwner(c)
}

func randomName(prefix string) string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	return prefix + base64.RawURLEncoding.EncodeToString(id[:])
}

// DeclareQueue makes a queue, or checks that the one there is equivalent.
func (c *Connection) DeclareQueue(v *VHost, spec QueueSpec) (QueueInfo, error) {
	if isReplyAddress(spec.Name) {
		return c.InspectQueue(v, spec.Name)
	}
	c.Apply()
	defer c.fx.Run()
	serverNamed := spec.Name == ""
	if serverNamed {
		spec.Name = randomName(serverPrefix)
	}
	if err := c.allow(v, auth.Configure, "queue", spec.Name); err != nil {
		return QueueInfo{}, err
	}
	var info QueueInfo
	err := v.change(func() (err error) {
		q := v.queues[spec.Name]
		if spec = v.Options().typed(spec, q); q != nil {
			err = c.redeclare(q, spec)
		} else {
			q, err = c.createQueue(v, spec, serverNamed)
		}
		if err == nil {
			info = c.touch(q)
			c.broker.countChurn(meter.QueueDeclared)
		}
		return err
	})
	return info, err
}

func (c *Connection) touch(q *Queue) QueueInfo {
	stats := q.messages.Touch(&c.fx)
	return QueueInfo{q.name, stats.Ready, stats.Consumers}
}

// InspectQueue is a passive declare.
func (c *Connection) InspectQueue(v *VHost, name string) (QueueInfo, error) {
	c.Apply()
	defer c.fx.Run()
	if isReplyAddress(name) {
		return v.inspectReplyAddress(name)
	}
	if err := c.allowAny(v, "queue", name); err != nil {
		return QueueInfo{}, err
	}
	q := v.FindQueue(name)
	if q == nil {
		return QueueInfo{}, v.notFound("queue", name)
	}
	if err := q.checkOwner(c); err != nil {
		return QueueInfo{}, err
	}
	return c.touch(q), nil
}

// DeleteQueue deletes a queue, if it exists, and returns how many ready messages went with it.
func (c *Connection) DeleteQueue(v *VHost, name string, ifUnused, ifEmpty bool) (int, error) {
	c.Apply()
	defer c.fx.Run()
	if err := c.allow(v, auth.Configure, "queue", name); err != nil {
		return 0, err
	}
	var stats queue.Stats
	err := v.change(func() error {
		q := v.queues[name]
		if q == nil {
			return nil
		}
		if err := c.mayDelete(q); err != nil {
			return err
		}
		r := v.newRemoval()
		stats, _ = r.takeQueue(q, func(s queue.Stats) bool { return (!ifEmpty || s.Ready == 0) && (!ifUnused || s.Consumers == 0) })
		switch {
		case ifEmpty && stats.Ready > 0:
			return fault.New(fault.PreconditionFailed, "%s not empty", q.label())
		case ifUnused && stats.Consumers > 0:
			return fault.New(fault.PreconditionFailed, "%s in use", q.label())
		}
		return r.commit(&c.fx)
	})
	return stats.Ready, err
}

// Purge drops a queue's ready messages, durably, and returns how many there were.
func (c *Connection) Purge(v *VHost, name string) (int, error) {
	c.Apply()
	q, err := c.useQueue(v, name)
	if err != nil {
		return 0, err
	}
	n := q.messages.Purge(&c.fx)
	c.fx.Run()
	if q.id != 0 && n > 0 {
		err = c.awaitDisk(c.broker.store.Appended())
	}
	return n, err
}
