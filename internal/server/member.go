package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/cluster/peer"
	"github.com/leveret-mq/leveret/internal/core/members"
	"github.com/leveret-mq/leveret/internal/core/shutdown"
	"github.com/leveret-mq/leveret/internal/management/metrics"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/socket"
)

const (
	// electionWait is how long a new client waits for a leader. It covers a few elections.
	electionWait = 5 * time.Second
	// maxOpening bounds the streams that are being opened to the leader. After a failover all
	// clients come at once, and the leader drops handshakes beyond 256 from all nodes together.
	maxOpening = 48
	// strangerWarnings is the least time between two log lines about the cluster's port.
	strangerWarnings = 10 * time.Second
)

// ClusterConfig makes a server a member of a cluster.
type ClusterConfig struct {
	Name   string
	Peers  []cluster.Peer
	Key    *peer.Key
	Listen string
	Dial   peer.Dialer // not yet secured
}

// A Member is a node of a cluster, as its clients meet it. Its listeners outlive each
// leader. It serves a client itself while it leads, and otherwise pipes it to the leader.
type Member struct {
	server  *Server
	name    string
	node    *cluster.Node
	clients *socket.Gate
	web     *httpServer

	term     atomic.Pointer[term] // nil unless this node leads
	opening  chan struct{}        // has an element for each stream that is being opened
	arriving chan struct{}        // and this for each from a follower that no gate counts yet

	// present ends when the node begins to stop. Its clients on the leader are then closed,
	// and forwarding counts them, since they need the node's streams until they are.
	present    context.Context
	depart     context.CancelCauseFunc
	forwarding shutdown.Group

	definitions atomic.Pointer[Definitions] // nil once imported
	hasLed      bool                        // of lead, whose calls do not overlap

	warnedAt atomic.Pointer[time.Time]
}

// errKilled is no fault, so clients are told nothing.
var errKilled = errors.New("the node was killed")

func (s *Server) startMember(ctx context.Context) (err error) {
	config := s.config.Cluster
	m := &Member{
		server: s, name: config.Name, clients: s.sockets.clientGate(s.logger, s.limits.Handshakes),
		// A leader opens no streams, so these have the descriptors that were kept for that.
		opening: make(chan struct{}, maxOpening), arriving: make(chan struct{}, s.sockets.clients+s.sockets.http),
	}
	m.present, m.depart = context.WithCancelCause(ctx)
	if err := m.loadDefinitions(); err != nil {
		return err
	}
	if err := s.bindForClients(); err != nil {
		return err
	}
	probes := m.probes()
	m.web = s.newManagementServer(m.handler(probes))
	peers, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Listen)
	if err != nil {
		return fmt.Errorf("cannot listen for the cluster's other nodes: %w", err)
	}
	peers = config.Key.Listener(peers, m.warnAboutStranger)
	m.node, err = cluster.Start(cluster.Config{
		Name: config.Name, Peers: config.Peers, Dial: config.Key.Dialer(config.Dial), Listener: peers,
		Broker: s.config.Broker, Lead: m.lead, Process: metrics.ProcessSampler(s.limits.Memory),
	})
	if err != nil {
		_ = peers.Close()
		return err
	}
	s.Member = m
	s.probes.Store(&probes)
	s.admit(m.present, m.clients, m.serve)
	s.serveHTTP(ctx, m.web)
	s.serving.Go(m.offerDefinitions)
	go func() {
		<-m.node.Done()
		_ = s.Close() // which keeps the error for its next caller
	}()
	return nil
}

func (m *Member) warnAboutStranger(from net.Addr, err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) { // someone only looked whether the port is open
		return
	}
	last := m.warnedAt.Load()
	if last != nil && time.Since(*last) < strangerWarnings {
		return
	}
	first := m.warnedAt.CompareAndSwap(last, new(time.Now()))
	if first {
		m.server.logger.Warn("refused a connection to the cluster's port", "from", from.String(), "reason", err.Error())
	}
}

// Status returns what this node knows of its cluster.
func (m *Member) Status() members.Status { return m.node.Status() }

// Unready returns why /readyz fails, or "". An alarm is no reason, since consumers must get in to clear it.
func (m *Member) Unready() string {
	if m.present.Err() != nil {
		return stopping
	}
	reason := m.node.Unavailable()
	if reason == "" && m.definitions.Load() != nil {
		return "this node's definitions are being imported"
	}
	if t := m.term.Load(); reason == "" && t != nil {
		return t.broker.Admin.DiskFailure()
	}
	return reason
}

// dead returns why /healthz fails, or "". A member that cannot go on closes its server, so that does not last.
func (m *Member) dead() string {
	if err := m.node.Err(); err != nil {
		return err.Error()
	}
	return ""
}

// Kill stops the server as a crash would: it hands nothing over, writes nothing more and tells no client.
func (m *Member) Kill() {
	m.depart(errKilled)
	m.node.Kill()
	_ = m.server.Close() // a crash has no result
}

// leave returns once the node has stopped. HTTP is served until then.
func (m *Member) leave() error {
	m.depart(shutdown.ErrStopping)
	m.forwarding.Close()
	err := m.node.Close()
	return cmp.Or(m.node.Err(), err)
}

// serve is for a client of one of this node's own ports.
func (m *Member) serve(p port, client net.Conn, signedIn func()) {
	if err := m.completeTLS(client); err != nil {
		m.server.logger.Info("lost a connection in its TLS handshake", "from", client.RemoteAddr().String(), "reason", err.Error())
		_ = client.Close()
		return
	}
	own, stream, err := m.findLeader()
	switch {
	case err != nil:
		driver.Refuse(client, p.refusal, err)
	case own != nil:
		own.driver.Serve(own.ctx, client, own.protocols[p.name], signedIn)
	default:
		entered := m.forwarding.Enter()
		if entered { // otherwise present has ended, and the relay closes at once
			defer m.forwarding.Leave()
		}
		socket.Relay(m.present, client, stream, socket.OriginOf(client, m.name, p.name), signedIn)
	}
}

// completeTLS comes first because the leader must be told the name in the client's certificate.
func (m *Member) completeTLS(client net.Conn) error {
	secure, ok := client.(*tls.Conn)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(m.present, m.server.limits.HandshakeTimeout)
	defer cancel()
	// An embedder's TLS callbacks run here, and a panic in one must cost only this client.
	return fault.Contain(m.server.logger, func() error { return secure.HandshakeContext(ctx) })
}

// findLeader waits out an election. It returns this node's own term, or a stream to another
// node, or a [fault.ConnectionForced] that says why there is neither.
func (m *Member) findLeader() (own *term, stream net.Conn, err error) {
	ctx, cancel := context.WithTimeout(m.present, electionWait)
	defer cancel()
	select {
	case m.opening <- struct{}{}:
		defer func() { <-m.opening }()
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		stream, err = m.node.Forward(ctx)
		if err == nil {
			return nil, stream, nil
		}
		if !errors.Is(err, cluster.ErrLeadsHere) {
			break
		}
		if own = m.term.Load(); own != nil {
			return own, nil, nil
		}
		err = nil
		time.Sleep(time.Millisecond) // the term is over, and the node is about to know
	}
	switch {
	case m.present.Err() != nil:
		err = shutdown.ErrStopping
	case err == nil:
		err = fault.New(fault.ConnectionForced, "%s", cmp.Or(m.node.Unready(), "too many clients are connecting to this node at once; try again"))
	}
	return nil, nil, err
}
