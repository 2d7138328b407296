package cluster

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/core/history"
)

// Each follower keeps a stream to the leader for the history, which is not in the raft log. Both ends
// list the frames that they have, and from then on send those that the other lacks. So a node that was
// away catches up, even if it has become the leader. A failure costs only a new stream.
const (
	historyPingEvery = 5 * time.Second
	historyTimeout   = 3 * historyPingEvery
	// historyPace is in bytes a second. It leaves the network to raft while a new node catches up.
	historyPace = 8 << 20
)

// followHistory is the goroutine that keeps that stream open.
func (r *run) followHistory() {
	n := r.node
	for r.ctx.Err() == nil {
		view := r.group.View()
		leader, known := r.links.find(view.Leader)
		if known && view.Lease == nil && n.history.HasRoom() {
			conn, _, err := n.dial(view.Reign, leader, hello{Purpose: forHistory, ID: r.group.ID, RosterIndex: view.Roster.Index})
			if err == nil {
				shareHistory(view.Reign, conn, n.history)
			}
		}
		select {
		case <-view.Replaced:
		case <-time.After(historyPingEvery):
		case <-r.ctx.Done():
		}
	}
}

// serveHistory does not ask whether this node leads, since the follower may have heard so first.
func (r *run) serveHistory(ctx context.Context, in *incoming) {
	if in.reply(r.checkMember(&in.hello)) {
		shareHistory(ctx, in.Conn, r.node.history)
	}
}

// shareHistory returns when ctx ends or either direction fails, and leaves the connection closed.
func shareHistory(ctx context.Context, conn net.Conn, store *history.Store) {
	ctx, cancel := context.WithCancel(ctx)
	closeWith(ctx, conn)
	s := historyStream{conn: conn, store: store, met: make(chan *history.Peer, 1)}
	var sending sync.WaitGroup
	sending.Go(func() {
		defer cancel()
		_ = s.send(ctx) // the store logs its own failures, and the other streams show those of the network
	})
	_ = s.receive()
	cancel()
	sending.Wait()
}

type historyStream struct {
	conn  net.Conn
	store *history.Store
	met   chan *history.Peer // once its inventory has come
}

func (s *historyStream) send(ctx context.Context) error {
	if err := s.write(frameInventory, s.store.Inventory()); err != nil {
		return err
	}
	var peer *history.Peer
	select {
	case peer = <-s.met:
	case <-ctx.Done():
		return nil
	}
	for ctx.Err() == nil {
		more, err := peer.Give(func(frame []byte) error {
			defer pause(ctx, time.Duration(len(frame))*time.Second/historyPace)
			return s.write(frameHistory, frame)
		})
		if err != nil {
			return err
		}
		select {
		case <-more:
		case <-ctx.Done():
		case <-time.After(historyPingEvery):
			if err := s.write(frameHistory, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *historyStream) write(kind frameKind, payload []byte) error {
	_ = s.conn.SetWriteDeadline(time.Now().Add(historyTimeout))
	_, err := s.conn.Write(appendFrame(nil, kind, payload))
	return err
}

func (s *historyStream) receive() error {
	frames := frameReader{in: patientReader{s.conn, historyTimeout}}
	var peer *history.Peer
	for {
		kind, payload, err := frames.next()
		switch {
		case err != nil:
		case kind == frameInventory && peer == nil:
			peer = s.store.Meet(payload)
			s.met <- peer
		case kind != frameHistory || peer == nil:
			err = fmt.Errorf("a stream of history has no frame of kind %d here", kind)
		case len(payload) > 0:
			err = peer.Take(payload)
		}
		if err != nil {
			return err
		}
	}
}
