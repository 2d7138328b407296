package console

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/pubsub"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// A deafDevice takes no message.
type deafDevice struct{}

func (deafDevice) Send(*pubsub.Delivery) pubsub.Sent { return pubsub.NoRoom }
func (deafDevice) Answer([]session.Receipt)          {}

// leaveSession has the client "<lamp>" subscribe to everything, retain a message for each topic, and leave.
func (r *rig) leaveSession(topics ...string) {
	r.act(func(conn *session.Connection, v *topology.VHost) error {
		c, _, err := r.MQTT.Connect(conn, v, pubsub.ConnectSpec{ClientID: "<lamp>", Expiry: 7200, Window: 1, Output: deafDevice{}})
		check.OK(r.t, err)
		all, _ := pubsub.ParseFilter("#")
		request := &pubsub.Request{Filter: all, Options: pubsub.Options{QoS: 1, ID: 7}, Retained: pubsub.SendNever}
		c.Subscribe([]*pubsub.Request{request})
		check.OK(r.t, request.Err)
		for _, topic := range topics {
			p := pubsub.Publication{Topic: []byte(topic), PacketID: 1, Note: pubsub.Note{QoS: 1, Retain: true}, Properties: message.NoProperties, Payload: []byte("<on>")}
			check.OK(r.t, c.Publish(&p))
		}
		return c.Flush()
	})
}

func (r *rig) askAPI(user, method, path string) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(method, "http://localhost/api/"+path, nil), httptest.NewRecorder()
	request.RemoteAddr = loopback
	request.SetBasicAuth(user, user)
	r.handler.ServeHTTP(answer, request)
	return answer
}

func TestAnMQTTSessionIsShownAndEnded(t *testing.T) {
	r := newRig(t)
	v := r.signedIn("guest")
	checkPage(t, v.get(""), nil, "mqtt/sessions")
	r.leaveSession("a")
	checkPage(t, v.get("mqtt/sessions", "q", "away"), []string{"&lt;lamp&gt;", "<td>in "}, "<lamp>")
	checkPage(t, v.get("mqtt/session", "vhost", "/", "name", "<lamp>"), []string{"<code>#</code>", "id 7", "mqtt-subscription-&lt;lamp&gt;qos1"})
	checkPage(t, r.askAPI("guest", "GET", "mqtt/sessions/%2F/%3Clamp%3E"), []string{`"connected":false`, `"expiry_interval":7200`, `"messages":1`, `"filter":"#"`})
	checkPage(t, v.get("mqtt/session/end", "vhost", "/", "name", "<lamp>"), []string{"End session and delete 1 message"})

	r.leaveSession("b")
	v.post("mqtt/session/end", "vhost", "/", "name", "<lamp>", "shown-message", "1")
	check.Equal(t, r.MQTT.Totals().Absent, 1)
	v.post("mqtt/session/end", "vhost", "/", "name", "<lamp>", "shown-message", "2")
	totals := r.MQTT.Totals()
	check.Equal(t, []int{totals.Absent, totals.Subscriptions, int(totals.SessionMemory.Used), len(r.Hosts.Find("/").Queues())}, []int{0, 0, 0, 0})
	check.Equal(t, r.askAPI("guest", "DELETE", "mqtt/sessions/%2F/%3Clamp%3E").Code, http.StatusNotFound)
}

func TestRetainedMessagesFollowTopicPermissions(t *testing.T) {
	r := newRig(t)
	r.leaveSession("open/v1.2", "open/fixed", "secret")
	r.addUser("reader", "management")
	check.OK(t, r.Admin.Define(&admin.Definitions{TopicPermissions: []admin.TopicPermissionDefinition{
		{User: "reader", VHost: "/", Exchange: pubsub.Exchange, Write: "^open.v1", Read: "^open"},
	}}))
	v := r.signedIn("reader")
	checkPage(t, v.get("mqtt/retained"), []string{"open/v1.2", "open/fixed", "&lt;on&gt;"}, "secret", "<on>")
	checkPage(t, v.get("mqtt/topic", "vhost", "/", "name", "open/v1.2"), []string{"&lt;on&gt;"}, "<on>")
	checkPage(t, r.askAPI("guest", "GET", "mqtt/retained?filter=%2B"), []string{`"topic":"secret"`}, "open")
	checkPage(t, r.askAPI("reader", "GET", "mqtt/retained/%2F/open%2Fv1.2"), []string{`"payload_bytes":4`, `"payload_encoding":"string"`})
	check.Equal(t, r.askAPI("reader", "GET", "mqtt/retained/%2F/secret").Code, http.StatusNotFound)
	check.Equal(t, r.askAPI("reader", "DELETE", "mqtt/retained/%2F/open%2Ffixed").Code, http.StatusUnauthorized)

	check.Equal(t, v.post("mqtt/topic/delete", "vhost", "/", "name", "open/v1.2").Code, http.StatusSeeOther)
	check.Equal(t, r.MQTT.Totals().Retained, 2)
	checkPage(t, r.askAPI("guest", "GET", "events"), []string{"the retained message of topic 'open/v1.2'"})
}
