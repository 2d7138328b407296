package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/cluster/consensus"
	"github.com/leveret-mq/leveret/internal/core/history"
	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/raftlog"
	"github.com/leveret-mq/leveret/internal/storage/store"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// A Node is this process's part in a cluster.
type Node struct {
	config  Config
	disk    vfs.FS
	logger  *slog.Logger
	started time.Time
	peers   peers
	history *history.Store
	// clusterName is read from the catalog. The leader's reports keep it current, which spares a scrape the disk.
	clusterName atomic.Pointer[string]

	ctx     context.Context
	stop    context.CancelFunc
	streams sync.WaitGroup
	done    chan struct{}
	err     error // set before done is closed

	mu       sync.Mutex
	identity identity // zero unless the directory is a member's
	hasData  bool     // the directory is a single node's
	run      *run     // nil between two
	waiting  string   // why there is no run
	warned   string   // the last such reason that was logged
	joining  struct { // set while it fetches a copy, which can take long
		leader Peer
		while  context.Context
	}
	serving *term         // whose broker takes clients, or nil
	damage  error         // to the store or the catalog; a snapshot clears it
	changed chan struct{} // closed when run, serving or the view changes
}

// Start checks the data directory, and leaves founding, joining and elections to the background.
func Start(config Config) (*Node, error) {
	n := &Node{
		disk: config.Broker.FS, started: time.Now(), waiting: "this node is starting",
		done: make(chan struct{}), changed: make(chan struct{}),
	}
	err := config.check()
	config.Broker.Logger = cmp.Or(config.Broker.Logger, slog.New(slog.DiscardHandler))
	n.config, n.logger = config, config.Broker.Logger
	n.peers.init(n.logger)
	n.clusterName.Store(new(""))
	if err == nil {
		err = n.readDirectory()
	}
	if err != nil && !passes(err) {
		return nil, errors.Join(err, config.Listener.Close())
	}
	n.history = config.Broker.OpenHistory()
	n.ctx, n.stop = context.WithCancel(context.Background())
	n.streams.Go(n.accept)
	go func() {
		defer close(n.done)
		if err := n.live(); n.ctx.Err() == nil {
			n.err = err
			n.logger.Error("this node has stopped", "error", err)
		}
		n.halt()
		n.streams.Wait()
	}()
	return n, nil
}

// live returns when the node is to stop.
func (n *Node) live() error {
	for n.ctx.Err() == nil {
		err := n.runOnce()
		if cause, lost := errors.AsType[logLost](err); lost {
			err = n.enter(cause.error)
		}
		if passes(err) {
			n.wait("this node cannot write to its data directory: " + err.Error())
			pause(n.ctx, time.Second)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// passes reports whether an error is a lack of room or of file descriptors, which can be waited out.
func passes(err error) bool { return vfs.IsFull(err) && !vfs.IsFinal(err) || vfs.IsOutOfFiles(err) }

// A logLost says that the node must join under a new id. It has no cause if it never was a member.
type logLost struct{ error }

func (logLost) Error() string { return "the node has no raft log" }

// runOnce returns nil if another run is to follow.
func (n *Node) runOnce() error {
	if err := n.readDirectory(); err != nil {
		return err
	}
	if self := n.self(); self.Cluster == "" {
		return logLost{self.damage}
	}
	log, err := raftlog.Open(n.disk, n.config.logFileSize())
	if format.IsDamage(err) {
		return logLost{err}
	} else if err != nil {
		return err
	}
	err = n.runOn(log)
	if closeErr := log.Close(); err == nil {
		err = closeErr
	}
	if lost, ok := errors.AsType[logLost](err); ok && errors.Is(lost.error, consensus.ErrEntriesLost) {
		// The log itself shows nothing wrong, so after a restart it would vote again.
		err = cmp.Or(raftlog.Invalidate(n.disk), err)
	}
	return err
}

func (n *Node) readDirectory() error {
	var self identity
	err := store.WithReserve(n.disk, func() error { return finishSwitch(n.disk) })
	if err == nil {
		self, err = readIdentity(n.disk)
	}
	if err != nil { // it may be a member's, so no peer may found a cluster meanwhile
		n.update(func() { n.identity.damage = err })
		return err
	}
	if self.Cluster != "" && self.Node != n.config.Name {
		return fmt.Errorf("the data directory %s is that of node %s, and this node is named %s", n.disk.Path("."), self.Node, n.config.Name)
	}
	hasData := false
	if self.Cluster == "" && self.damage == nil {
		hasData, err = holdsData(n.disk)
		self.damage = err
	}
	n.update(func() { n.identity, n.hasData = self, hasData })
	return err
}

// Close stops the node. A leader first hands over to another.
func (n *Node) Close() error {
	if r := n.currentRun(); r != nil {
		r.handOver("")
	}
	n.Kill()
	return n.err
}

// Kill stops the node as a crash would.
func (n *Node) Kill() {
	n.halt()
	<-n.done
}

// halt closes the listener first. A follower that loses its leader's stream looks at once whether the port is closed too.
func (n *Node) halt() {
	_ = n.config.Listener.Close() // it may be closed already
	n.stop()
}

// Done is closed once the node has stopped, which it does by itself after a failure of its disk.
func (n *Node) Done() <-chan struct{} { return n.done }

// Err returns why the node stopped by itself, or nil.
func (n *Node) Err() error {
	select {
	case <-n.done:
		return n.err
	default:
		return nil
	}
}

func (n *Node) accept() {
	for {
		conn, err := n.config.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			n.streams.Go(func() { n.serveStream(conn) })
		}
	}
}

// update makes a change, and wakes those who wait for one.
func (n *Node) update(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	close(n.changed)
	n.changed = make(chan struct{})
}

// wait records why the node takes no part in the cluster for now, and logs that once.
func (n *Node) wait(why string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.waiting = why
	if n.warned != why {
		n.warned = why
		n.logger.Warn(why)
	}
}

func (n *Node) waitQuietly(why string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.waiting = why
}

// noteDamage has the node fetch a snapshot. Its log is whole, so it goes on voting meanwhile.
func (n *Node) noteDamage(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.damage == nil {
		n.damage = err
		n.logger.Error("this node's data is damaged; it will fetch a new copy from the leader", "error", withoutAdvice(err))
	}
}

func (n *Node) damaged() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.damage
}

func (n *Node) self() identity {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.identity
}

func (n *Node) currentRun() *run {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.run
}

// pause reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
