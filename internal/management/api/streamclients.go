package api

import (
	"slices"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// This file is the routes about clients of the stream protocol.

func (s *server) addStreamClientRoutes() {
	const one = "/api/stream/connections/{vhost}/{connection}"
	s.route("GET /api/stream/connections", management, s.withStreamConnections(s.listConnections))
	s.route("GET /api/stream/connections/{vhost}", management, s.withStreamConnections(s.listConnections))
	s.route("GET "+one, management, s.withStreamConnections(s.getConnection))
	s.route("DELETE "+one, management, s.withStreamConnections(s.closeConnections))
	s.route("GET "+one+"/publishers", management, s.withStreamConnections(s.listStreamPublishers))
	s.route("GET "+one+"/consumers", management, s.withStreamConnections(s.listStreamConsumers))

	s.route("GET /api/stream/publishers", management, s.acrossStreamConnections(s.listStreamPublishers))
	s.route("GET /api/stream/publishers/{vhost}", management, s.acrossStreamConnections(s.listStreamPublishers))
	s.route("GET /api/stream/publishers/{vhost}/{queue}", management, s.acrossStreamConnections(s.listStreamPublishers))
	s.route("GET /api/stream/consumers", management, s.acrossStreamConnections(s.listStreamConsumers))
	s.route("GET /api/stream/consumers/{vhost}", management, s.acrossStreamConnections(s.listStreamConsumers))
}

func lacksStreamProtocol(c *session.Connection) bool { return c.Actor().Via != spec.ViaStream }

func (s *server) withStreamConnections(h func(*request, []*session.Connection) error) handler {
	return s.withConnections(func(r *request, connections []*session.Connection) error {
		connections = slices.DeleteFunc(connections, lacksStreamProtocol)
		if r.names("connection") && len(connections) == 0 {
			return errNotFound
		}
		return h(r, connections)
	})
}

// acrossStreamConnections gives a handler everyone's connections in the virtual hosts that the user may see, as /api/consumers does.
func (s *server) acrossStreamConnections(h func(*request, []*session.Connection) error) handler {
	return s.across(func(r *request, vhosts []*topology.VHost) error {
		wanted := map[string]bool{}
		for _, v := range vhosts {
			if r.names("queue") && v.FindQueue(r.PathValue("queue")) == nil {
				return errNotFound
			}
			wanted[v.Name()] = true
		}
		return h(r, slices.DeleteFunc(s.broker.Sessions.Connections(), func(c *session.Connection) bool {
			return lacksStreamProtocol(c) || !wanted[c.Details().VHost]
		}))
	})
}

func (s *server) describeStreamClient(ch *session.Channel, stream string) schema.StreamClient {
	c := ch.Details().Connection.Details()
	return schema.StreamClient{
		Queue:      schema.ConsumerQueue{Name: stream, VHost: c.VHost},
		Connection: schema.StreamConnection{Peer: newPeer(c), Node: s.nodeOf(c), User: c.User},
	}
}

func (s *server) listStreamPublishers(r *request, connections []*session.Connection) error {
	type publisher struct {
		*session.Producer
		channel *session.Channel
	}
	var publishers []publisher
	for _, ch := range channelsOf(connections) {
		for _, p := range ch.Producers() {
			if !r.names("queue") || r.covers("queue", p.Details().Stream) {
				publishers = append(publishers, publisher{p, ch})
			}
		}
	}
	return listing[publisher, schema.StreamPublisher]{publishers, nil, func(p publisher) schema.StreamPublisher {
		d := p.Details()
		return schema.StreamPublisher{
			StreamClient: s.describeStreamClient(p.channel, d.Stream),
			ID:           d.ID, Name: d.Name, Published: d.Published, Confirmed: d.Confirmed, Errored: d.Refused,
		}
	}}.stream(r)
}

func (s *server) listStreamConsumers(r *request, connections []*session.Connection) error {
	consumers := gather(channelsOf(connections), (*session.Channel).Consumers)
	return listing[*session.Consumer, schema.StreamConsumer]{consumers, nil, s.describeStreamConsumer}.stream(r)
}

func (s *server) describeStreamConsumer(k *session.Consumer) schema.StreamConsumer {
	d := k.Details()
	id, _ := strconv.Atoi(d.Tag[strings.LastIndex(d.Tag, "-")+1:]) // the protocol ends each tag with that
	return schema.StreamConsumer{
		StreamClient: s.describeStreamClient(d.Channel, d.Queue),
		ID:           id, Credits: d.Reading.Credit, Consumed: d.Reading.Delivered, Offset: max(d.Reading.Next, 1) - 1, Lag: d.Reading.Lag,
		Active: d.Reading.Active, Activity: s.describeConsumer(k).Activity, Properties: d.Arguments,
	}
}
