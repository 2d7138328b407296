package client

import (
	"cmp"
	"context"
	"errors"
	"sync"
)

const defaultMaxInFlight = 1024

// ProducerOptions shape a [Producer].
type ProducerOptions struct {
	Tag         string // comes back in each confirm
	MaxInFlight int    // the most publishes that await OnConfirm; the default is 1024
	// OnConfirm, unless nil, is called once for each message that Publish took,
	// one call at a time. To publish through the same producer, pass on its ctx:
	// that publish does not wait for room that only this callback could make.
	OnConfirm func(ctx context.Context, c Confirm)
}

// A Confirm is the outcome of one publish.
type Confirm struct {
	ProducerTag string
	Message     Message // as published, with the ID that was made for it
	OK          bool
	Status      string
	Err         error // nil if OK; see [Channel.Publish]
}

// A Producer publishes without waiting for each confirm. It needs no closing.
type Producer struct {
	channel    *Channel
	options    ProducerOptions
	slots      chan struct{}   // holds a token for each publish in flight
	inCallback context.Context // what OnConfirm is given

	mu       sync.Mutex
	inFlight int
	idle     chan struct{} // made by Flush; closed when inFlight is 0
	failure  error         // the first since the last Flush
	due      flights       // answered, and waiting for OnConfirm
	calling  bool          // a goroutine is working through due
}

// A flight is the confirmer of one of a producer's publishes.
type flight struct {
	producer *Producer
	next     *flight
	hasSlot  bool
	outcome  Confirm
}

var spareFlights = sync.Pool{New: func() any { return new(flight) }}

// flights are a list, oldest first.
type flights struct{ first, last *flight }

func (l *flights) add(f *flight) {
	if l.last == nil {
		l.first = f
	} else {
		l.last.next = f
	}
	l.last = f
}

// inCallback is the key of a context value: the Producer whose OnConfirm runs.
type inCallback struct{}

// Producer returns a producer on this channel.
func (ch *Channel) Producer(options ProducerOptions) *Producer {
	slots := make(chan struct{}, cmp.Or(clamp(options.MaxInFlight), defaultMaxInFlight))
	p := &Producer{channel: ch, options: options, slots: slots}
	p.inCallback = context.WithValue(context.Background(), inCallback{}, p)
	return p
}

// Publish sends a message once fewer than MaxInFlight are in flight. After an
// error nothing was sent, and no confirm follows. The body is copied before it
// returns, but the Confirm refers to the original.
func (p *Producer) Publish(ctx context.Context, m Message) error {
	request := publication{message: m, producerTag: p.options.Tag}
	if err := request.prepare(); err != nil {
		return err
	}
	resends := p.channel.resends()
	if resends {
		request.message.ID = idOf(&m)
	}
	hasSlot, err := p.takeSlot(ctx)
	if err != nil {
		return err
	}
	p.mu.Lock()
	p.inFlight++
	p.mu.Unlock()
	f := spareFlights.Get().(*flight)
	f.producer, f.hasSlot, f.outcome.ProducerTag, f.outcome.Message = p, hasSlot, p.options.Tag, request.message
	if resends {
		err = p.channel.resender.send(ctx, &request, f)
	} else {
		err = p.channel.sendPublish(ctx, &request, f)
	}
	if err != nil {
		p.land(f)
	}
	return err
}

// takeSlot waits for one, except in OnConfirm, which goes without.
func (p *Producer) takeSlot(ctx context.Context) (taken bool, err error) {
	if ctx.Value(inCallback{}) == p {
		return false, nil
	}
	select {
	case p.slots <- struct{}{}: // much cheaper than the select below
		return true, nil
	default:
	}
	select {
	case p.slots <- struct{}{}:
		return true, nil
	case <-ctx.Done():
		return false, p.channel.conn.whyEnded(ctx)
	}
}

func (f *flight) confirm(r receipt, err error) {
	p, c := f.producer, &f.outcome
	c.OK, c.Err, c.Status = err == nil, fate(err), r.status
	if p.options.OnConfirm == nil {
		p.land(f)
		return
	}
	if c.Status == "" && err != nil {
		c.Status = c.Err.Error()
	}
	if c.Message.ID == "" {
		c.Message.ID = string(r.msgID)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.due.add(f)
	if !p.calling {
		p.calling = true
		go p.callBack()
	}
}

// callBack runs OnConfirm away from the reader, so that it may wait for the broker.
func (p *Producer) callBack() {
	for f := p.takeDue(); f != nil; f = p.takeDue() {
		for f != nil {
			next := f.next
			p.options.OnConfirm(p.inCallback, f.outcome)
			p.land(f)
			f = next
		}
	}
}

// takeDue returns the first of all that are due. With none, the calling has ended.
func (p *Producer) takeDue() *flight {
	p.mu.Lock()
	defer p.mu.Unlock()
	first := p.due.first
	p.due, p.calling = flights{}, first != nil
	return first
}

// land ends a flight, which must not be used again.
func (p *Producer) land(f *flight) {
	err := f.outcome.Err
	if f.hasSlot {
		<-p.slots
	}
	*f = flight{}
	spareFlights.Put(f)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failure == nil {
		p.failure = err
	}
	p.inFlight--
	if p.inFlight == 0 && p.idle != nil {
		close(p.idle)
		p.idle = nil
	}
}

// Flush waits until no publish is in flight and OnConfirm has returned. It
// returns the error of the first confirm that failed since the last Flush.
func (p *Producer) Flush(ctx context.Context) error {
	if ctx.Value(inCallback{}) == p {
		return errors.New("leveret: Flush in OnConfirm would wait for itself")
	}
	p.mu.Lock()
	if p.inFlight > 0 {
		if p.idle == nil {
			p.idle = make(chan struct{})
		}
		idle := p.idle
		p.mu.Unlock()
		select {
		case <-idle:
		case <-ctx.Done():
			return ctx.Err()
		}
		p.mu.Lock()
	}
	defer p.mu.Unlock()
	err := p.failure
	p.failure = nil
	return err
}
