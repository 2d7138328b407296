package api

import (
	"cmp"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

func newPeer(d session.ConnectionDetails) schema.Peer {
	remote := d.Socket.Remote()
	return schema.Peer{Name: d.Name, Host: remote.Addr().String(), Port: remote.Port()}
}

func state(d session.ConnectionDetails) string {
	if d.Blocked {
		return "blocked"
	}
	return "running"
}

func (s *server) describeConnection(c *session.Connection) schema.Connection {
	d := c.Details()
	local := d.Socket.Local()
	row := schema.Connection{
		Peer: newPeer(d), LocalHost: local.Addr().String(), LocalPort: local.Port(), Node: s.nodeOf(d), Type: "network", State: state(d),
		Protocol: d.Protocol, Mechanism: d.Mechanism, TLS: d.Socket.Encrypted(), User: d.User, VHost: d.VHost, Container: d.Container, Properties: d.Properties,
		ConnectedAt: d.Since.UnixMilli(), Heartbeat: int64(d.Heartbeat / time.Second), FrameMax: d.FrameMax, ChannelMax: d.ChannelMax, Channels: d.Channels,
	}
	given, _ := d.Properties.Get(schema.ConnectionName)
	row.GivenName, _ = given.AsString()
	row.Received, row.Sent = d.Socket.Traffic()
	return row
}

// withConnections makes a handler that gets the connections that the user may
// see: of the path's {vhost} or {user}, or the one that is its {connection}.
func (s *server) withConnections(h func(*request, []*session.Connection) error) handler {
	return func(r *request) error {
		if r.names("vhost") {
			if _, err := s.vhost(r); err != nil {
				return err
			}
		}
		if r.names("user") && !r.watches(r.PathValue("user")) {
			return errOthersObject
		}
		connections := slices.DeleteFunc(s.broker.Sessions.Connections(), func(c *session.Connection) bool {
			d := c.Details()
			return !r.watches(d.User) || !r.covers("user", d.User) || !r.covers("vhost", d.VHost) || !r.covers("connection", d.Name)
		})
		if r.names("connection") && len(connections) == 0 {
			return errNotFound
		}
		return h(r, connections)
	}
}

func (s *server) listConnections(r *request, connections []*session.Connection) error {
	return listing[*session.Connection, schema.Connection]{connections, (*session.Connection).Name, s.describeConnection}.stream(r)
}

func (s *server) getConnection(r *request, connections []*session.Connection) error {
	return r.reply(s.describeConnection(connections[0]))
}

// closeConnections lets an administrator close anyone's, and others their own.
func (s *server) closeConnections(r *request, connections []*session.Connection) error {
	user := r.PathValue("user")
	if !r.names("user") {
		user = connections[0].Details().User
	}
	if user != r.user.Name && !r.is(administrator) {
		return errOthersObject
	}
	s.adminFor(r).CloseConnections(user, connections, cmp.Or(r.Header.Get("X-Reason"), "Closed via management plugin"))
	return r.done(nil)
}
