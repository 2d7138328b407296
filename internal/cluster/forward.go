package cluster

import (
	"cmp"
	"context"
	"errors"
	"net"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
)

const (
	// lastWords is how long a stream outlives its leader's reign, so that one that hands over can say goodbye.
	lastWords = 100 * time.Millisecond
	// forwardRetry is the pause after a leader has refused a stream, or could not be dialed.
	forwardRetry = 20 * time.Millisecond
)

// ErrLeadsHere is what [Node.Forward] returns on the leader.
var ErrLeadsHere = errors.New("this node leads the cluster")

func (n *Node) servingTerm() *term {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.serving
}

func (n *Node) watch() (r *run, serving *term, changed <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.run, n.serving, n.changed
}

// Forward waits until some node serves, and opens a stream to its [Service]. The stream is
// closed soon after that node stops leading. If ctx ends first, the error says why nobody serves.
func (n *Node) Forward(ctx context.Context) (net.Conn, error) {
	for {
		r, serving, changed := n.watch()
		// A term's context ends a moment after its reign.
		if serving != nil && serving.ctx.Err() == nil && serving.view.Reign.Err() == nil {
			return nil, ErrLeadsHere
		}
		conn, failure := n.forwardOnce(ctx, r)
		if conn != nil {
			return conn, nil
		}
		var again <-chan time.Time
		if failure != nil {
			again = time.After(forwardRetry)
		}
		select {
		case <-changed:
		case <-again:
		case <-n.ctx.Done():
			return nil, fault.New(fault.ConnectionForced, "this node is stopping")
		case <-ctx.Done():
			return nil, fault.New(fault.ConnectionForced, "%s", cmp.Or(n.Unready(), "the leader does not answer"))
		}
	}
}

// forwardOnce returns neither a stream nor an error if there is no leader to try.
func (n *Node) forwardOnce(ctx context.Context, r *run) (net.Conn, error) {
	leader, reign := n.leaderElsewhere(r)
	if reign == nil {
		return nil, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(reign, cancel)()
	conn, _, err := n.dial(ctx, leader, hello{Purpose: forClient})
	if err != nil {
		return nil, err
	}
	return &forwarded{conn, context.AfterFunc(reign, func() { time.AfterFunc(lastWords, func() { cut(conn) }) })}, nil
}

// leaderElsewhere returns no reign unless another node is known to lead. A node that is joining knows that too.
func (n *Node) leaderElsewhere(r *run) (Peer, context.Context) {
	if r == nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		return n.joining.leader, n.joining.while
	}
	view := r.group.View()
	if leader, known := r.links.find(view.Leader); known && view.Lease == nil {
		return leader, view.Reign
	}
	return Peer{}, nil
}

// A forwarded is either end of a client's stream, which is cut if the other node goes.
type forwarded struct {
	net.Conn
	unwatch func() bool
}

func (f *forwarded) Close() error {
	f.unwatch()
	return f.Conn.Close()
}

// NetConn returns the stream that f wraps.
func (f *forwarded) NetConn() net.Conn { return f.Conn }

// CloseWrite ends what is sent, and leaves the stream open for reading.
func (f *forwarded) CloseWrite() error {
	return f.Conn.(interface{ CloseWrite() error }).CloseWrite()
}

// acceptClient reports whether the service has taken the stream. A leader that is still opening its broker lets it wait.
func (n *Node) acceptClient(in *incoming) bool {
	ctx, cancel := context.WithTimeout(n.ctx, slowAnswer/2)
	defer cancel()
	for ctx.Err() == nil {
		r, t, changed := n.watch()
		if t != nil && t.ctx.Err() == nil {
			return in.reply(nil) && t.accept(n.peers.presences.of(in.From.Name), in.Conn)
		}
		if r == nil || r.group.View().Leader != 0 && r.group.View().Lease == nil {
			break
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return in.reply(errNotLeading(n.config.Name))
}

// accept gives the service a stream, which is cut when its node is no longer present.
func (t *term) accept(present context.Context, conn net.Conn) bool {
	t.accepting.RLock()
	defer t.accepting.RUnlock()
	if t.ctx.Err() != nil {
		return false
	}
	t.service.Accept(&forwarded{conn, closeWith(present, conn)})
	return true
}
