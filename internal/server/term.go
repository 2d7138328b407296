package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/shutdown"
	"github.com/leveret-mq/leveret/internal/management/api"
	"github.com/leveret-mq/leveret/internal/protocol/socket"
)

// lastAnswers is how long an HTTP client may hold up the end of a term, while the whole cluster waits.
const lastAnswers = 20 * time.Millisecond

// A term is a member's [cluster.Service]: it serves one broker, for as long as the node leads.
type term struct {
	service
	member *Member
	broker *broker.Broker

	ctx      context.Context // ends with the term, and its cause closes the clients
	end      context.CancelCauseFunc
	requests shutdown.Group
}

// lead is the node's [cluster.Config.Lead].
func (m *Member) lead(b *broker.Broker) (cluster.Service, error) {
	if err := m.prepare(b); err != nil {
		return nil, err
	}
	t := &term{service: m.server.newService(b), member: m, broker: b}
	t.ctx, t.end = context.WithCancelCause(context.Background())
	m.term.Store(t)
	return t, nil
}

// prepare does what a single node does at its start, unless that is done already.
func (m *Member) prepare(b *broker.Broker) error {
	if file := m.definitions.Load(); file != nil {
		err := m.server.importDefinitions(b, file)
		switch {
		case err == nil:
		case durable.Deposed(err): // the node goes on, and the next leader imports
			return err
		case b.Admin.AwaitsImport(): // to serve would let in a guest whom the file may rule out
			return err
		default: // to stop would pass the lead to a node with the same file, and so stop them all
			m.logRefusedDefinitions(err.Error())
		}
		m.definitions.Store(nil)
	}
	if !m.hasLed {
		m.hasLed = true
		m.server.warnAboutUsers(b)
	}
	return nil
}

// Stop implements [cluster.Service].
func (t *term) Stop(cause error) {
	if errors.Is(context.Cause(t.member.present), errKilled) {
		cause = errKilled
	}
	t.member.term.CompareAndSwap(t, nil)
	t.stopBridges(cause)
	t.end(cause)
	t.driver.AwaitSessions()
	t.requests.Close()
}

// Accept implements [cluster.Service].
func (t *term) Accept(stream net.Conn) {
	m := t.member
	select {
	case m.arriving <- struct{}{}:
	default:
		_ = stream.Close()
		return
	}
	m.server.serving.Go(func() {
		var open sync.WaitGroup
		t.admit(stream, &open)
		<-m.arriving
		open.Wait()
	})
}

// admit takes a follower's client through the same gate as this node's own.
func (t *term) admit(stream net.Conn, open *sync.WaitGroup) {
	m := t.member
	ctx, cancel := context.WithTimeout(t.ctx, m.server.limits.HandshakeTimeout)
	client, err := socket.Receive(ctx, stream)
	cancel()
	switch {
	case err != nil:
		_ = stream.Close()
	case client.Port == definitionsPort:
		open.Go(func() { t.takeDefinitions(client) })
	case client.Port == backupPort:
		open.Go(func() { t.sendBackup(client) })
	case client.Port == httpPort:
		m.web.gate.AdmitOne(t.ctx, client, open, func(net.Conn, func()) {
			c := newHTTPConn(client)
			defer context.AfterFunc(t.ctx, c.retire)() // so that the follower looks for the next leader
			m.web.serve(c)
		})
	case t.protocols[client.Port] == nil:
		m.server.logger.Warn("another node forwarded a client whose protocol this release lacks", "node", client.Node, "port", client.Port)
		_ = stream.Close()
	default:
		m.clients.AdmitOne(t.ctx, client, open, func(_ net.Conn, signedIn func()) {
			t.driver.Serve(t.ctx, client, t.protocols[client.Port], func() {
				signedIn()
				client.SignedIn()
			})
		})
	}
}

// serveHTTP runs one of the term's handlers, and reports false if the term was over first.
func (t *term) serveHTTP(w http.ResponseWriter, r *http.Request, handler http.Handler) (served bool) {
	entered := t.ctx.Err() == nil && t.requests.Enter()
	if !entered {
		return false
	}
	defer t.requests.Leave()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	returned, watched := make(chan struct{}), make(chan struct{})
	unwatch := context.AfterFunc(t.ctx, func() {
		defer close(watched)
		cutShort(httpConnOf(r), cancel, returned)
	})
	defer func() {
		close(returned)
		inTerm := unwatch()
		if !inTerm {
			<-watched
		}
	}()
	handler.ServeHTTP(w, r.WithContext(ctx))
	return true
}

// cutShort keeps a request that is slow, or whose client is, from holding up the end of a term.
func cutShort(c *httpConn, cancel func(), returned <-chan struct{}) {
	select {
	case <-returned:
		return
	case <-time.After(lastAnswers):
	}
	c.retire()
	cancel()
	_ = c.socket.SetDeadline(time.Now())
	<-returned
	// A short answer is still in its buffer, such as that of the transfer which ended the term.
	_ = c.socket.SetWriteDeadline(time.Now().Add(httpGrace))
}

// serveManagement serves the API and the console, inside the leader's lease. It reports false,
// with the request untouched, if the term is over first.
func (t *term) serveManagement(w http.ResponseWriter, r *http.Request) (served bool) {
	ctx, cancel := context.WithTimeout(r.Context(), electionWait)
	defer cancel()
	err := t.broker.AwaitLease(ctx.Done())
	switch {
	case durable.Deposed(err):
		select { // so that whoever looks for the leader next does not find this term
		case <-t.ctx.Done():
		case <-ctx.Done():
		}
		return false
	case err != nil:
		unavailable(w, errors.New(cmp.Or(t.member.node.Unready(), "this node cannot tell whether it still leads the cluster")))
		return true
	}
	reached := t.member.name
	if client, ok := httpConnOf(r).socket.(*socket.Forwarded); ok {
		reached = client.Node
		if client.Encrypted {
			r.TLS = &tls.ConnectionState{HandshakeComplete: true, ServerName: client.ServerName}
		}
	}
	return t.serveHTTP(w, r.WithContext(api.WithNode(r.Context(), reached)), t.management)
}
