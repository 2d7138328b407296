package api

import (
	"time"

	"github.com/leveret-mq/leveret/internal/core/pubsub"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

func (s *server) addMQTTRoutes() {
	s.route("GET /api/mqtt/sessions", management, s.across(s.listMQTTSessions))
	s.route("GET /api/mqtt/sessions/{vhost}", management, s.across(s.listMQTTSessions))
	s.route("GET /api/mqtt/sessions/{vhost}/{client}", management, s.inVHost(s.getMQTTSession))
	s.route("DELETE /api/mqtt/sessions/{vhost}/{client}", management, s.inVHost(s.endMQTTSession))
	s.route("GET /api/mqtt/retained", management, s.across(s.listRetained))
	s.route("GET /api/mqtt/retained/{vhost}", management, s.across(s.listRetained))
	s.route("GET /api/mqtt/retained/{vhost}/{topic}", management, s.inVHost(s.getRetained))
	s.route("DELETE /api/mqtt/retained/{vhost}/{topic}", management, s.inVHost(s.deleteRetained))
}

func millisOrZero(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func (r *request) describeMQTTSession(s pubsub.Session) schema.MQTTSession {
	d := s.Details()
	row := schema.MQTTSession{
		VHost: d.VHost, ClientID: d.ClientID, User: d.User, Connected: d.Connection != nil, LeftAt: millisOrZero(d.LeftAt), EndsAt: millisOrZero(d.EndsAt),
		WillTopic: d.WillTopic, Queues: append([]string{}, d.Queues...), Messages: d.Messages, SubscriptionCount: d.Subscriptions,
	}
	if d.Expiry != pubsub.Never {
		row.Expiry = &d.Expiry
	}
	if row.Connected && r.watches(d.User) {
		row.Connection = d.Connection.Name()
	}
	return row
}

func (s *server) listMQTTSessions(r *request, vhosts []*topology.VHost) error {
	return listing[pubsub.Session, schema.MQTTSession]{gather(vhosts, s.broker.MQTT.Sessions), pubsub.Session.ClientID, r.describeMQTTSession}.stream(r)
}

func (s *server) getMQTTSession(r *request, v *topology.VHost) error {
	found, err := s.broker.MQTT.FindSession(v, r.PathValue("client"))
	if err != nil {
		return missing(err)
	}
	row := r.describeMQTTSession(found)
	row.Subscriptions = []schema.MQTTSubscription{}
	for _, sub := range found.Subscriptions() {
		row.Subscriptions = append(row.Subscriptions, schema.MQTTSubscription{
			Filter: sub.Filter, QoS: sub.QoS, NoLocal: sub.NoLocal, RetainAsPublished: sub.RetainAsPublished, ID: sub.ID, Queue: sub.Queue,
		})
	}
	return r.reply(row)
}

func (s *server) endMQTTSession(r *request, v *topology.VHost) error {
	return r.done(s.act(r, v, func(c *session.Connection) error { return s.broker.MQTT.EndSession(c, v, r.PathValue("client")) }))
}

func describeRetained(m pubsub.Retained) schema.Retained {
	return schema.Retained{
		VHost: m.VHost(), Topic: m.Topic(), QoS: m.QoS(), Since: m.Since().UnixMilli(), Until: millisOrZero(m.Until()), PayloadBytes: len(m.Message.Body()),
	}
}

func (s *server) listRetained(r *request, vhosts []*topology.VHost) error {
	var filter *pubsub.Filter
	if query := r.URL.Query(); query.Has("filter") {
		parsed, err := pubsub.ParseFilter(query.Get("filter"))
		if err != nil {
			return err
		}
		filter = &parsed
	}
	found := gather(vhosts, func(v *topology.VHost) []pubsub.Retained { return s.broker.MQTT.Retained(r.user, v, filter) })
	return listing[pubsub.Retained, schema.Retained]{found, pubsub.Retained.Topic, describeRetained}.stream(r)
}

func (s *server) getRetained(r *request, v *topology.VHost) error {
	m, err := s.broker.MQTT.FindRetained(r.user, v, r.PathValue("topic"))
	if err != nil {
		return missing(err)
	}
	row := describeRetained(m)
	if row.PayloadBytes > maxBody {
		if err := r.becomeLarge(); err != nil {
			return err
		}
	}
	row.Properties = new(schema.NewProperties(m.Message.Properties()))
	row.Payload, row.Encoding = schema.EncodePayload(m.Message.Body(), schema.EncodingAuto)
	return r.reply(row)
}

func (s *server) deleteRetained(r *request, v *topology.VHost) error {
	return r.done(s.act(r, v, func(c *session.Connection) error { return s.broker.MQTT.DeleteRetained(c, v, r.PathValue("topic")) }))
}
