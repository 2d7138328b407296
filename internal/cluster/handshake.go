package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/leveret-mq/leveret/internal/cluster/peer"
	"github.com/leveret-mq/leveret/internal/cluster/roster"
)

// A purpose is what a stream between two nodes is for.
type purpose string

const (
	toAsk      purpose = "ask"      // nothing follows the answer
	forControl purpose = "control"  // votes, heartbeats, acknowledgements and reports, which no large entry holds up
	forEntries purpose = "entries"  // from the leader
	toJoin     purpose = "join"     // under a new id; a snapshot comes back
	toFetch    purpose = "snapshot" // the same, for a member
	forClient  purpose = "client"   // see [Node.Forward]
	forHistory purpose = "history"  // in both directions
)

const (
	// dialTimeout is for a connection, and for an answer that needs no commit.
	dialTimeout = 2 * time.Second
	// slowAnswer is for one that does.
	slowAnswer = 10 * time.Second
)

// A hello opens a stream.
type hello struct {
	Purpose     purpose `json:"purpose"`
	From        Peer    `json:"from"`
	To          string  `json:"to"`
	Levels      Levels  `json:"levels"`
	Cluster     string  `json:"cluster,omitempty"`
	ID          uint64  `json:"id,omitempty"`
	RosterIndex uint64  `json:"roster_index,omitempty"`
}

// An answer accepts or refuses a stream, and says where the node stands.
type answer struct {
	Refusal string `json:"refusal,omitempty"`
	// Mistake says that the refusal will last until an operator mends something.
	Mistake bool `json:"mistake,omitempty"`

	Peers   []string       `json:"peers"`
	HasData bool           `json:"has_data,omitempty"` // of a single node
	Member  bool           `json:"member,omitempty"`   // it is or was one
	Cluster string         `json:"cluster,omitempty"`
	Leader  *Peer          `json:"leader,omitempty"`
	Roster  *roster.Roster `json:"roster,omitempty"`
}

// A mistake is a refusal that will last until an operator mends something.
type mistake struct{ error }

func mistakef(format string, args ...any) error { return mistake{fmt.Errorf(format, args...)} }

func isMistake(err error) bool {
	_, found := errors.AsType[mistake](err)
	return found || errors.Is(err, peer.ErrWrongSecret)
}

// dial opens a stream. With a refusal it returns the answer too.
func (n *Node) dial(ctx context.Context, to Peer, h hello) (net.Conn, *answer, error) {
	h.From, h.To = n.config.locate(n.config.Name, ""), to.Name
	h.Levels, h.Cluster = n.config.Levels, n.self().Cluster
	conn, a, err := n.exchange(ctx, to.Address, &h)
	if ctx.Err() == nil && h.Purpose != forClient && h.Purpose != forHistory {
		n.peers.noteDial(to, err)
	}
	return conn, a, err
}

func (n *Node) exchange(ctx context.Context, address string, h *hello) (net.Conn, *answer, error) {
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := n.config.Dial(dialing, address)
	if err != nil {
		return nil, nil, err
	}
	patience := dialTimeout
	if h.Purpose == toJoin || h.Purpose == forClient {
		patience = slowAnswer
	}
	_ = conn.SetDeadline(time.Now().Add(patience))
	defer closeWith(ctx, conn)()
	a := new(answer)
	_, err = conn.Write(appendDocument(nil, frameHello, h))
	if err == nil {
		err = readDocument(conn, frameAnswer, a)
	}
	switch {
	case err != nil:
		a = nil
	case a.Mistake:
		err = mistake{errors.New(a.Refusal)}
	case a.Refusal != "":
		err = errors.New(a.Refusal)
	default:
		_ = conn.SetDeadline(time.Time{})
		return conn, a, nil
	}
	cut(conn)
	return nil, a, err
}

// closeWith cuts a connection when ctx ends, unless the result is called first.
func closeWith(ctx context.Context, conn net.Conn) (stop func() bool) {
	return context.AfterFunc(ctx, func() { cut(conn) })
}

// cut closes the socket under any TLS, whose own close would wait for room to say goodbye.
func cut(conn net.Conn) {
	if secured, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secured.NetConn()
	}
	_ = conn.Close()
}

// An incoming is a stream that another node has opened.
type incoming struct {
	net.Conn
	hello
	node *Node
}

// reply accepts the stream, or refuses it with an error. It reports whether the stream goes on.
func (in *incoming) reply(refusal error) bool {
	a := in.node.standing()
	if refusal != nil {
		a.Refusal, a.Mistake = refusal.Error(), isMistake(refusal)
	}
	_ = in.SetDeadline(time.Now().Add(dialTimeout))
	_, err := in.Write(appendDocument(nil, frameAnswer, a))
	_ = in.SetDeadline(time.Time{})
	return refusal == nil && err == nil
}

func (n *Node) standing() *answer {
	n.mu.Lock()
	a := &answer{Peers: n.config.names(), HasData: n.hasData, Cluster: n.identity.Cluster}
	a.Member = a.Cluster != "" || n.identity.damage != nil
	r := n.run
	n.mu.Unlock()
	if r != nil {
		view := r.group.View()
		a.Roster = &view.Roster
		if leader, known := r.links.find(view.Leader); known {
			a.Leader = &leader
		}
	}
	return a
}

func (n *Node) serveStream(conn net.Conn) {
	in := &incoming{Conn: conn, node: n}
	stopClosing := closeWith(n.ctx, conn)
	defer stopClosing()
	_ = conn.SetDeadline(time.Now().Add(dialTimeout))
	if readDocument(conn, frameHello, &in.hello) != nil {
		cut(conn)
		return
	}
	refusal, r := n.checkHello(&in.hello), n.currentRun()
	switch {
	case refusal != nil || in.Purpose == toAsk:
		in.reply(refusal)
	case r == nil:
		in.reply(fmt.Errorf("%s is not a running member yet", n.config.Name))
	case in.Purpose == forClient:
		if n.acceptClient(in) {
			return
		}
	default:
		r.serve(in)
	}
	cut(conn)
}

func (n *Node) checkHello(h *hello) error {
	name, own, cluster := n.config.Name, n.config.Levels, n.self().Cluster
	switch {
	case h.To != name:
		return mistakef("the node at the address of %s is named %s; every node needs the same --peers", h.To, name)
	case h.Cluster != "" && cluster != "" && h.Cluster != cluster:
		return mistakef("the data directories of %s and %s belong to different clusters (%s and %s); empty the one that does not belong here",
			h.From.Name, name, h.Cluster, cluster)
	case h.Levels.Min > own.Max || h.Levels.Max < own.Min:
		return mistakef("the releases are too far apart: %s runs at %s, and %s at %s; upgrade one release at a time", h.From.Name, h.Levels, name, own)
	}
	if r := n.currentRun(); r != nil {
		return checkLevel(h.From.Name, h.Levels, r.group.View().Roster)
	}
	return nil
}

func checkLevel(name string, levels Levels, members roster.Roster) error {
	if !levels.has(members.Level) {
		return mistakef("the cluster is at feature level %d, and the release of %s runs only at %s", members.Level, name, levels)
	}
	return nil
}
