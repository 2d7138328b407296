package server

import (
	"context"
	"encoding/json"
	"net"
	"time"

	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/management/definitions"
	"github.com/leveret-mq/leveret/internal/protocol/socket"
)

const (
	// definitionsPort names a stream that carries a follower's own definitions, and no client.
	definitionsPort = "definitions"
	offerEvery      = 20 * time.Millisecond
)

// An importResult is the leader's answer to a [Definitions].
type importResult struct {
	Refusal string `json:"refusal,omitempty"`
}

// loadDefinitions fails the start for a bad file.
func (m *Member) loadDefinitions() error {
	if !m.server.config.Definitions.given() {
		return nil
	}
	file, err := m.server.config.Definitions.read()
	if err != nil {
		return err
	}
	if err := definitions.Check(file.Text); err != nil {
		return file.blame(err)
	}
	m.definitions.Store(file)
	return nil
}

// offerDefinitions has the leader import this node's file as soon as the node has joined. If the
// file waited until the node leads, a failover would undo what has been changed in the meantime.
func (m *Member) offerDefinitions() {
	for file := m.definitions.Load(); file != nil; file = m.definitions.Load() {
		if m.node.Unavailable() == "" {
			m.sendDefinitions(file)
		}
		select {
		case <-time.After(offerEvery):
		case <-m.present.Done():
			return
		}
	}
}

// sendDefinitions leaves the file for another try unless the leader answers.
func (m *Member) sendDefinitions(file *Definitions) {
	stream, err := m.node.Forward(m.present)
	if err != nil { // a node that leads imports before it serves
		return
	}
	defer closeWhen(m.present, stream)()
	leader, err := socket.Origin{Node: m.name, Port: definitionsPort}.Introduce(stream)
	var result importResult
	if err != nil || json.NewEncoder(leader).Encode(file) != nil || json.NewDecoder(leader).Decode(&result) != nil {
		return
	}
	if result.Refusal != "" {
		m.logRefusedDefinitions(result.Refusal)
	} else {
		m.server.logger.Info("the leader has imported this node's definitions", "file", file.Path)
	}
	m.definitions.Store(nil)
}

func (m *Member) logRefusedDefinitions(cause string) {
	m.server.logger.Error("the cluster goes on without this node's definitions", "error", cause)
}

// takeDefinitions gives no answer if the term ends first.
func (t *term) takeDefinitions(follower net.Conn) {
	defer closeWhen(t.ctx, follower)()
	file := new(Definitions)
	if err := json.NewDecoder(follower).Decode(file); err != nil {
		return
	}
	entered := t.requests.Enter()
	if !entered {
		return
	}
	err := t.member.server.importDefinitions(t.broker, file)
	t.requests.Leave()
	var result importResult
	switch {
	case err == nil:
	case durable.Deposed(err) || t.ctx.Err() != nil:
		return
	default:
		result.Refusal = err.Error()
	}
	_ = json.NewEncoder(follower).Encode(result) // the follower tries again
}

// closeWhen closes a connection when ctx ends, or when the function that it returns is called.
func closeWhen(ctx context.Context, conn net.Conn) (closeNow func()) {
	unwatch := context.AfterFunc(ctx, func() { _ = conn.Close() })
	return func() {
		unwatch()
		_ = conn.Close()
	}
}
