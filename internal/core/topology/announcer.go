package topology

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/alarm"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

const (
	// maxAnnounced bounds the bytes of the announcements that wait to be routed.
	maxAnnounced = 16 << 20
	// dropWarningEvery spaces the log's lines about announcements that were dropped.
	dropWarningEvery = time.Minute
)

// An announcement is a message to [spec.EventExchange] that is yet to be made.
type announcement struct {
	key     string
	headers field.Table
	at      time.Time
	ofAlarm bool // these are few, and matter most when there is no room, so none is dropped
}

// An announcer publishes to the event exchanges. Things happen under every lock of the
// broker's, so an announcement only joins a list, and a goroutine that holds no lock routes it.
// Publishing is not announced, so no announcement leads to another without end.
type announcer struct {
	wanted atomic.Bool // some event exchange has a binding

	mu      sync.Mutex // taken after any other
	bound   map[*Exchange]struct{}
	waiting []announcement
	size    int64 // of those
	running bool
	dropped int // since the last warning
}

// Announcing reports whether anything is bound to an event exchange.
func (e *Env) Announcing() bool { return e.announcer.wanted.Load() }

// Announce publishes to the event exchanges, a moment later. It calls headers only if something is bound. Any lock may be held.
func (e *Env) Announce(key string, headers func() events.Headers) {
	if e.Announcing() {
		e.post(announcement{key: key, headers: e.withoutBulk(field.Table(headers()))})
	}
}

// withoutBulk leaves out each value that could keep the message from fitting in a frame.
func (e *Env) withoutBulk(headers field.Table) field.Table {
	for name, value := range headers.All() {
		if len(value.Data) > e.Limits.PropertiesSize()/8 {
			return e.withoutBulk(headers.Without(string(name)))
		}
	}
	return headers
}

var alarmSources = map[string]string{alarm.LowOnMemory: "memory", alarm.LowOnDisk: "disk"}

func (e *Env) announceAlarm(was, now string) {
	tell := func(key, reason string) {
		if reason != "" && e.Announcing() {
			e.post(announcement{key: key, headers: field.Table(nil).Append("source", field.String(alarmSources[reason])), ofAlarm: true})
		}
	}
	tell("alarm.cleared", was)
	tell("alarm.set", now)
}

func (e *Env) post(next announcement) {
	a := &e.announcer
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.size >= e.Limits.Share(32, maxAnnounced) && !next.ofAlarm {
		e.countDropped(1)
		return
	}
	next.at = time.Now()
	a.waiting = append(a.waiting, next)
	a.size += int64(cap(next.headers))
	if !a.running {
		a.running = true
		go e.Background(func(fx *queue.Effects) {
			for !e.Gate.Stopping() && e.publishWaiting(fx) {
			}
		})
	}
}

// countDropped is called with announcer.mu held.
func (e *Env) countDropped(n int) {
	a := &e.announcer
	if a.dropped == 0 && n > 0 {
		time.AfterFunc(dropWarningEvery, func() { e.Gate.Background(e.warnOfDropped) })
	}
	a.dropped += n
}

func (e *Env) warnOfDropped() {
	a := &e.announcer
	a.mu.Lock()
	dropped := a.dropped
	a.dropped = 0
	a.mu.Unlock()
	if dropped > 0 {
		e.Logger.Warn("events were not published, for lack of memory or disk space", "exchange", spec.EventExchange.Name, "events", dropped)
	}
}

// publishWaiting routes all that waits, and reports whether there was any. The caller holds no lock.
func (e *Env) publishWaiting(fx *queue.Effects) bool {
	// A subscriber that is slow must not use up the room that is kept for draining the broker.
	short := e.Alarm.Reason() == alarm.LowOnDisk || e.Alarm.MemoryExhausted()
	batch, exchanges, found := e.takeWaiting(short)
	for _, x := range exchanges {
		for rest := batch; len(rest) > 0; {
			rest = x.publishSome(rest, fx)
			fx.Run()
			if !short {
				e.KeepPace()
			}
		}
	}
	return found
}

func (e *Env) takeWaiting(onlyAlarms bool) (batch []announcement, to []*Exchange, found bool) {
	a := &e.announcer
	a.mu.Lock()
	defer a.mu.Unlock()
	batch, count := a.waiting, len(a.waiting)
	a.waiting, a.size, a.running = nil, 0, count > 0
	if onlyAlarms {
		batch = slices.DeleteFunc(batch, func(each announcement) bool { return !each.ofAlarm })
		e.countDropped(count - len(batch))
	}
	return batch, slices.Collect(maps.Keys(a.bound)), count > 0
}

// publishSome publishes as many as one fanout takes, and returns the rest.
func (x *Exchange) publishSome(batch []announcement, fx *queue.Effects) []announcement {
	env, f := x.vhost.env, borrowFanout(queue.ByOverflow)
	defer f.giveBack()
	for ; len(batch) > 0 && !f.Full(); batch = batch[1:] {
		m := batch[0].message(env.Node)
		m.Stamp(fx.Now())
		_ = f.Route(x.vhost, m) // which fails only for an x-delay
		f.Post(m, &f.Reach)
	}
	f.Enqueue(env.Storage, fx)
	return batch
}

func (a *announcement) message(node string) message.Message {
	p := message.Properties{Flags: message.HasDeliveryMode | message.HasTimestamp, DeliveryMode: message.PersistentMode, Timestamp: uint64(a.at.Unix())}
	p.SetHeaders(slices.Clone(a.headers).Append("node", field.String(node)).Append("timestamp_in_ms", field.Int(a.at.UnixMilli())))
	return message.New(&message.Envelope{Exchange: []byte(spec.EventExchange.Name), RoutingKey: []byte(a.key), Properties: p.Append(nil), Persistent: true}, 0)
}

// noteBound follows each change to whether an exchange has bindings.
func (x *Exchange) noteBound(bound bool) {
	if x.name != spec.EventExchange.Name {
		return
	}
	a := &x.vhost.env.announcer
	a.mu.Lock()
	defer a.mu.Unlock()
	if bound {
		a.bound[x] = struct{}{}
	} else {
		delete(a.bound, x)
	}
	a.wanted.Store(len(a.bound) > 0)
}
