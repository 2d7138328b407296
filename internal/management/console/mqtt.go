package console

import (
	"strconv"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/pubsub"
)

const (
	sessionsSection = "mqtt/sessions"
	retainedSection = "mqtt/retained"

	apiMQTTSessions   = "GET /api/mqtt/sessions"
	apiEndMQTTSession = "DELETE /api/mqtt/sessions/{vhost}/{client}"
	apiRetained       = "GET /api/mqtt/retained"
	apiDeleteRetained = "DELETE /api/mqtt/retained/{vhost}/{topic}"
)

func (c *console) addMQTTRoutes() {
	for _, r := range []struct {
		method, path, mirrors string
		handle                handler
	}{
		{"GET", sessionsSection, apiMQTTSessions, (*visit).mqttSessions},
		{"GET", "mqtt/session", apiMQTTSessions, (*visit).mqttSession},
		{"GET", "mqtt/session/end", apiEndMQTTSession, (*visit).askEndMQTTSession},
		{"POST", "mqtt/session/end", apiEndMQTTSession, (*visit).endMQTTSession},
		{"GET", retainedSection, apiRetained, (*visit).retainedMessages},
		{"GET", "mqtt/topic", apiRetained, (*visit).retainedMessage},
		{"GET", "mqtt/topic/delete", apiDeleteRetained, (*visit).askDeleteRetained},
		{"POST", "mqtt/topic/delete", apiDeleteRetained, (*visit).deleteRetained},
	} {
		c.mux.HandleFunc(r.method+" "+root+r.path, c.guard(r.mirrors, r.handle))
	}
}

func isMQTTSection(path string) bool { return strings.HasPrefix(path, "mqtt/") }

type mqttSessionRow struct {
	pubsub.SessionDetails
	Of *client // nil while its client is away
}

// State is also what a search finds it by.
func (s *mqttSessionRow) State() string {
	if s.Of == nil {
		return "away"
	}
	return "connected"
}

// Life says when it ends.
func (s *mqttSessionRow) Life() string {
	switch {
	case !s.Lasting:
		return "with its connection"
	case s.Expiry == pubsub.Never:
		return "never"
	case s.EndsAt.IsZero():
		return span(time.Duration(s.Expiry)*time.Second) + " after its client leaves"
	}
	return "in " + span(max(time.Until(s.EndsAt), 0))
}

func (v *visit) describeMQTTSession(s pubsub.Session) *mqttSessionRow {
	row := &mqttSessionRow{SessionDetails: s.Details()}
	if row.Connection != nil {
		row.Of = new(v.clientOf(row.Connection))
	}
	return row
}

func (v *visit) mqttSessions() error {
	vhosts, err := v.scope()
	if err != nil {
		return err
	}
	l := v.newScopedList()
	rows := pageOf(l, func(yield func(entry[*mqttSessionRow]) bool) {
		for _, vh := range vhosts {
			for _, s := range v.broker.MQTT.Sessions(vh) {
				row := v.describeMQTTSession(s)
				number := map[string]int{"subscriptions": row.Subscriptions, "messages": row.Messages}[l.Sort]
				found := l.matches(row.ClientID, row.User, row.State(), l.shownVHost(row.VHost))
				if found && !yield(entry[*mqttSessionRow]{row, float64(number), row.ClientID, row.VHost}) {
					return
				}
			}
		}
	}, same)
	return v.show(page{template: "mqttsessions", Title: "MQTT sessions", Section: sessionsSection, Live: true, Data: table[*mqttSessionRow]{list: l, Rows: rows}})
}

func (v *visit) findMQTTSession() (pubsub.Session, error) {
	vh, err := v.vhost()
	if err != nil {
		return pubsub.Session{}, err
	}
	return v.broker.MQTT.FindSession(vh, v.get("name"))
}

func (v *visit) mqttSession() error {
	s, err := v.findMQTTSession()
	if err != nil {
		return err
	}
	row, l := v.describeMQTTSession(s), v.newList()
	filters := pageOf(l, entriesOf(s.Subscriptions(), func(sub pubsub.SubscriptionDetails) (entry[pubsub.SubscriptionDetails], bool) {
		return entry[pubsub.SubscriptionDetails]{object: sub, name: sub.Filter}, true
	}), same)
	return v.show(page{template: "mqttsession", Title: row.ClientID, Section: sessionsSection, Live: true, Data: struct {
		*mqttSessionRow
		Endable bool
		Filters table[pubsub.SubscriptionDetails]
	}{row, v.need(auth.Configure, row.VHost, s.QueueName()) == nil, table[pubsub.SubscriptionDetails]{list: l, Rows: filters}}})
}

func (s *mqttSessionRow) stakes() []stake { return []stake{{"message", s.Messages}} }

func (v *visit) askEndMQTTSession() error {
	s, err := v.findMQTTSession()
	if err != nil {
		return err
	}
	row := v.describeMQTTSession(s)
	if err := v.need(auth.Configure, row.VHost, s.QueueName()); err != nil {
		return err
	}
	return v.showStakes(sessionsSection, form{Title: "End session", Subject: row.ClientID, Dangerous: true,
		Intro: "Its subscriptions and the messages that wait for it are deleted, and its will is published. The client may connect again, and then has a new session.",
		Facts: []pair{{"Client", row.State()}, {"Subscriptions", count(row.Subscriptions)}, {"Messages", count(row.Messages)}},
		Back:  at("mqtt/session", row.VHost, row.ClientID), Submit: "End session and delete " + plural(row.Messages, "message")}, row.stakes())
}

func (v *visit) endMQTTSession() error {
	s, err := v.findMQTTSession()
	if err != nil {
		return err
	}
	row := v.describeMQTTSession(s)
	if err := v.checkStakes(row.stakes()); err != nil {
		return err
	}
	return v.done(v.call(apiEndMQTTSession, nil, row.VHost, row.ClientID), link(sessionsSection), "Ended the session of %s.", quote(row.ClientID))
}

type retainedRow struct{ pubsub.Retained }

func (r retainedRow) Size() int64 { return int64(len(r.Message.Body())) }

// Preview is the start of a body that is text, or "".
func (r retainedRow) Preview() string {
	const shown = 80
	head := wholeRunes(r.Message.Body(), shown)
	if readable(head, shownBytes{text: shown}).Kind == "binary" {
		return ""
	}
	return string(head) + badge(len(head) < len(r.Message.Body()), "…")
}

func (v *visit) retainedMessages() error {
	vhosts, err := v.scope()
	if err != nil {
		return err
	}
	l := v.newScopedList()
	rows := pageOf(l, func(yield func(entry[retainedRow]) bool) {
		for _, vh := range vhosts {
			for _, m := range v.broker.MQTT.Retained(v.session.user, vh, nil) {
				e := entry[retainedRow]{object: retainedRow{m}, name: m.Topic(), within: vh.Name()}
				switch l.Sort {
				case "size":
					e.number = float64(e.object.Size())
				case "since":
					e.number = float64(m.Message.Arrival())
				}
				if l.matches(e.name, l.shownVHost(e.within)) && !yield(e) {
					return
				}
			}
		}
	}, same)
	return v.show(page{template: "mqttretained", Title: "Retained messages", Section: retainedSection, Live: true, Data: table[retainedRow]{list: l, Rows: rows}})
}

func (v *visit) findRetained() (retainedRow, error) {
	vh, err := v.vhost()
	if err != nil {
		return retainedRow{}, err
	}
	m, err := v.broker.MQTT.FindRetained(v.session.user, vh, v.get("name"))
	return retainedRow{m}, err
}

func (r retainedRow) facts() []pair {
	facts := []pair{{"Virtual host", r.VHost()}, {"QoS", strconv.Itoa(int(r.QoS()))}, {"Size", size(r.Size())}, {"Retained", stamp(r.Since())}}
	if until := r.Until(); !until.IsZero() {
		facts = append(facts, pair{"Expires", stamp(until)})
	}
	return facts
}

func (v *visit) retainedMessage() error {
	m, err := v.findRetained()
	if err != nil {
		return err
	}
	return v.show(page{template: "mqtttopic", Title: m.Topic(), Section: retainedSection, Data: struct {
		retainedRow
		Deletable      bool
		Facts, Headers []pair
		Body           body
	}{m, v.need(auth.Write, m.VHost(), pubsub.Exchange) == nil, m.facts(), pairsOf(m.Message.Properties().Headers), bodyOf(m.Message, inList)}})
}

func (v *visit) askDeleteRetained() error {
	m, err := v.findRetained()
	if err != nil {
		return err
	}
	if err := v.need(auth.Write, m.VHost(), pubsub.Exchange); err != nil {
		return err
	}
	return v.showForm(retainedSection, form{Title: "Delete the retained message of", Subject: m.Topic(), Dangerous: true,
		Intro: "New subscribers no longer get it. Those who have it already are not told.", Facts: m.facts(),
		Back: at("mqtt/topic", m.VHost(), m.Topic()), Submit: "Delete message"})
}

func (v *visit) deleteRetained() error {
	topic := v.get("name")
	return v.done(v.call(apiDeleteRetained, nil, v.get("vhost"), topic), link(retainedSection), "Deleted the retained message of %s.", quote(topic))
}
