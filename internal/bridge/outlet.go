package bridge

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// A parcel is a message in a bridge's hands.
type parcel struct {
	// Fixed before it is first published.
	publish          wire.BasicPublish
	origin           *wire.BasicOrigin
	properties, body []byte
	tag              uint64       // at the source
	size             int          // that it has of the pool
	mark             bridges.Mark // in a stream that is followed

	done     bool // it may be acked at the source
	retried  bool
	returned bool              // its confirm will not mean that it was routed
	digest   amqpclient.Digest // zero until a return needs it
}

func (p *parcel) sum() amqpclient.Digest {
	if p.digest == (amqpclient.Digest{}) {
		p.digest = amqpclient.DigestOf(p.properties, p.body)
	}
	return p.digest
}

// An outlet is one connection to the target, in confirm mode. A goroutine of its own writes,
// since a target with an alarm stops reading, and the source's acks must not wait for that.
type outlet struct {
	*connection
	batches chan []*parcel
	written chan struct{} // closed when the writer ends

	batch   []*parcel // for the writer, once it is free
	flights flights
	blocked bool
}

func newOutlet(c *connection) *outlet {
	o := &outlet{connection: c, batches: make(chan []*parcel), written: make(chan struct{})}
	go func() {
		defer close(o.written)
		for batch := range o.batches {
			for _, p := range batch {
				c.SendMessage(&p.publish, p.origin, p.properties, p.body)
			}
			c.Flush()
		}
	}()
	return o
}

func (o *outlet) add(p *parcel) {
	o.batch = append(o.batch, p)
	o.flights.add(p)
}

// close returns the messages that have had no answer.
func (o *outlet) close() []*parcel {
	close(o.batches)
	if o.flights.count > 0 || o.blocked { // the writer may be stuck
		o.Drop()
	}
	<-o.written
	_ = o.Close() // all that counts has been confirmed
	return slices.DeleteFunc(o.flights.parcels, func(p *parcel) bool { return p == nil })
}

// flights are the publishes that await a confirm. Confirms number them from 1.
type flights struct {
	parcels  []*parcel // nil for one that is answered; the first never is
	before   uint64    // how many came before those
	count    int
	returned int
}

func (f *flights) add(p *parcel) {
	p.returned = false
	f.parcels = append(f.parcels, p)
	f.count++
}

// answer removes a publish, or with multiple all up to it, and shows each to visit.
func (f *flights) answer(number uint64, multiple bool, visit func(*parcel)) {
	if number <= f.before || number > f.before+uint64(len(f.parcels)) {
		return
	}
	last := int(number - f.before - 1)
	first := last
	if multiple {
		first = 0
	}
	for i := first; i <= last; i++ {
		if p := f.parcels[i]; p != nil {
			f.parcels[i] = nil
			f.count--
			f.settleReturn(p)
			visit(p)
		}
	}
	for len(f.parcels) > 0 && f.parcels[0] == nil {
		f.parcels, f.before = f.parcels[1:], f.before+1
	}
}

// noteReturn marks the message that a return is of. A return has no number, so it is found by its content.
// If the target has changed that, each message that it could be is marked: a duplicate is better than a loss.
func (f *flights) noteReturn(r *wire.BasicReturn, digest amqpclient.Digest) {
	var unmarked, similar []*parcel
	for _, p := range f.parcels {
		if p == nil || p.returned {
			continue
		}
		unmarked = append(unmarked, p)
		if p.publish.Exchange != r.Exchange || p.publish.RoutingKey != r.RoutingKey || p.sum().Body != digest.Body {
			continue
		}
		if p.sum() == digest {
			f.mark(p)
			return
		}
		similar = append(similar, p)
	}
	if similar == nil {
		similar = unmarked
	}
	for _, p := range similar {
		f.mark(p)
	}
}

func (f *flights) mark(p *parcel) {
	p.returned = true
	f.returned++
}

// settleReturn takes care of identical messages, of which the wrong one may be marked. The first of
// them to be answered counts as the returned one. So none is acked before a routed one is safe.
func (f *flights) settleReturn(p *parcel) {
	if p.returned {
		f.returned--
		return
	}
	if f.returned == 0 {
		return
	}
	for _, twin := range f.parcels {
		if twin != nil && twin.returned && twin.publish == p.publish && twin.sum() == p.sum() {
			twin.returned, p.returned = false, true
			f.returned--
			return
		}
	}
}
