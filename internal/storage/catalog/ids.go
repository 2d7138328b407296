package catalog

import "sync"

// counters are the highest ids so far of the two series.
type counters struct {
	id    int64 // of virtual hosts, exchanges and bindings
	logID int64 // of queues and delay logs, whose messages the store keeps under it
}

func (c *counters) raise(to counters) {
	c.id, c.logID = max(c.id, to.id), max(c.logID, to.logID)
}

// cover raises the counters to the ids in a row.
func (c *counters) cover(r row) {
	switch r := r.(type) {
	case *VHost:
		c.raise(counters{id: r.ID})
	case *Exchange:
		c.raise(counters{id: r.ID, logID: r.DelayLog})
	case *Queue:
		c.raise(counters{logID: r.ID})
	case *Binding:
		c.raise(counters{id: r.ID})
	case *Event:
		c.raise(counters{id: r.VHostID})
	case *AuditRecord:
		c.raise(counters{id: r.VHostID})
	}
}

// IDs hands out the ids of new rows from memory, before their commit. An id that
// was committed is never given out again; one that was not may be, after a
// restart. IDs is safe for concurrent use.
type IDs struct {
	mu   sync.Mutex
	last counters
}

// NewID returns an id for a virtual host, an exchange or a binding.
func (ids *IDs) NewID() int64 {
	ids.mu.Lock()
	defer ids.mu.Unlock()
	ids.last.id++
	return ids.last.id
}

// NewLogID returns an id for a queue or a delay log.
func (ids *IDs) NewLogID() int64 {
	ids.mu.Lock()
	defer ids.mu.Unlock()
	ids.last.logID++
	return ids.last.logID
}

func (ids *IDs) raise(to counters) {
	ids.mu.Lock()
	defer ids.mu.Unlock()
	ids.last.raise(to)
}
