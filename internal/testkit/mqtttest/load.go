package mqtttest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/paho"
	"github.com/eclipse/paho.golang/paho/session/state"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// inFlight is how far a publisher may be ahead of its subscriber.
const inFlight = 200

// A Load is a publisher and a subscriber for each of QoS 1 and 2, whose sessions outlive their connections.
// A publisher sends a message again only until it is acknowledged, so whatever the broker loses after that is missed.
type Load struct {
	t       testing.TB
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	changed  sync.Cond
	address  string // empty while the clients are not to connect
	draining bool
	flows    [2]flow
}

// A flow is the messages of one QoS, which are the numbers from 0 on.
type flow struct {
	qos                      byte
	sent, received, repeated int
}

func (f *flow) topic() string { return fmt.Sprint("load/", f.qos) }

// StartLoad also leaves a retained message and an absent client's session with a message in it.
func StartLoad(t testing.TB, address string) *Load {
	t.Helper()
	l := &Load{t: t, address: address, flows: [2]flow{{qos: 1}, {qos: 2}}}
	l.ctx, l.stop = context.WithCancel(t.Context())
	l.changed.L = &l.mu
	context.AfterFunc(l.ctx, func() { l.change(func() {}) })
	t.Cleanup(l.running.Wait)

	Dial(t, address, Lasting("away")).Subscribes("kept/#", 2).Leaves()
	Dial(t, address, Lasting("early")).Sends(Retained("kept/before", "m", 2))
	for i := range l.flows {
		f := &l.flows[i]
		subscriber, publisher := fmt.Sprint("subscriber", f.qos), fmt.Sprint("publisher", f.qos)
		Dial(t, address, Lasting(subscriber)).Subscribes(f.topic(), f.qos).Leaves()
		Dial(t, address, Lasting(publisher)).Leaves()
		l.running.Go(func() { l.stayConnected(subscriber, f, func(*paho.Client) {}) })
		l.running.Go(func() { l.stayConnected(publisher, f, func(c *paho.Client) { l.publish(c, f) }) })
	}
	return l
}

func (l *Load) change(edit func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit()
	l.changed.Broadcast()
}

// await reports false if the load is stopped first.
func (l *Load) await(holds func() bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.ctx.Err() == nil && !holds() {
		l.changed.Wait()
	}
	return l.ctx.Err() == nil
}

// MoveTo says where clients connect from now on. With no address they wait.
func (l *Load) MoveTo(address string) { l.change(func() { l.address = address }) }

func (l *Load) stayConnected(clientID string, f *flow, work func(*paho.Client)) {
	session := state.NewInMemory()
	var address string
	for l.await(func() bool { address = l.address; return address != "" }) {
		if err := l.connect(address, clientID, session, f, work); err != nil {
			time.Sleep(10 * time.Millisecond) // as a client would, rather than spin
		}
	}
}

func (l *Load) connect(address, clientID string, session *state.State, f *flow, work func(*paho.Client)) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer context.AfterFunc(l.ctx, func() { conn.Close() })()
	config := configOf(conn, func(m *paho.Publish) { l.change(func() { l.receive(f, m) }) })
	config.Session = session
	c := paho.NewClient(config)
	answer, err := c.Connect(l.ctx, Lasting(clientID))
	if err != nil {
		return err
	}
	if !answer.SessionPresent {
		l.fail("%s has lost its session", clientID)
	}
	l.running.Go(func() {
		<-c.Done()
		l.change(func() {})
	})
	work(c)
	<-c.Done()
	return nil
}

func (l *Load) fail(format string, args ...any) {
	if l.ctx.Err() == nil {
		l.t.Errorf(format, args...)
	}
	l.stop()
}

func (l *Load) receive(f *flow, m *paho.Publish) {
	switch n, err := strconv.Atoi(string(m.Payload)); {
	case err != nil || m.QoS != f.qos || n > f.received:
		l.fail("QoS %d: got %q with QoS %d, and %d is next", f.qos, m.Payload, m.QoS, f.received)
	case n == f.received:
		f.received++
	case f.qos == 2:
		l.fail("QoS 2: %d came again", n)
	default:
		f.repeated++
	}
}

func isClosed(c *paho.Client) bool {
	select {
	case <-c.Done():
		return true
	default:
		return false
	}
}

func (l *Load) publish(c *paho.Client, f *flow) {
	for l.await(func() bool { return isClosed(c) || !l.draining && f.sent-f.received < inFlight }) && !isClosed(c) {
		_, err := c.PublishWithOptions(l.ctx, Message(f.topic(), strconv.Itoa(f.sent), f.qos), paho.PublishOptions{Method: paho.PublishMethod_AsyncSend})
		if err == nil || errors.Is(err, paho.ErrNetworkErrorAfterStored) { // its session has it
			l.change(func() { f.sent++ })
		}
		if err != nil {
			return
		}
	}
}

func (l *Load) mustReach(what string, holds func() bool) {
	l.t.Helper()
	defer time.AfterFunc(check.Patience, l.stop).Stop()
	if !l.await(holds) {
		l.running.Wait()
		l.t.Fatalf("not within %v, or not without a fault: %s; %+v", check.Patience, what, l.flows)
	}
}

// Flows waits until each subscriber has had so many more messages.
func (l *Load) Flows(more int) {
	l.t.Helper()
	var before [2]flow
	l.change(func() { before = l.flows })
	l.mustReach("more messages", func() bool {
		return l.flows[0].received >= before[0].received+more && l.flows[1].received >= before[1].received+more
	})
}

// Finish checks that all has arrived, and that what StartLoad left is still there.
func (l *Load) Finish() {
	l.t.Helper()
	l.change(func() { l.draining = true })
	l.mustReach("all messages", func() bool { return l.flows[0].received >= l.flows[0].sent && l.flows[1].received >= l.flows[1].sent })
	l.stop()
	l.running.Wait()
	l.t.Logf("%d messages of QoS 1, with %d repeats, and %d of QoS 2", l.flows[0].received, l.flows[0].repeated, l.flows[1].received)

	late := Dial(l.t, l.address, Lasting("late")).Subscribes("kept/before", 1)
	late.Gets("kept/before=m")
	late.Sends(Message("kept/after", "m", 2))
	Dial(l.t, l.address, Lasting("away")).Gets("kept/before=m kept/after=m")
}
