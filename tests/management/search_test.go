package management_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/management/schema"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const messagesOfQ = "queues/%2F/q/messages"

// find takes every step of a search.
func (o operator) find(where, query string) (found []schema.FoundMessage) {
	o.t.Helper()
	for cursor := ""; ; {
		step := decode[schema.Searched](o.t, o.answers(200, "GET "+where+"?cursor="+cursor+"&"+query, "").body)
		found, cursor = append(found, step.Messages...), step.Next
		if cursor == "" {
			return found
		}
	}
}

func (o operator) finds(query, ids string) {
	o.t.Helper()
	var got []string
	for _, m := range o.find(messagesOfQ, query) {
		got = append(got, *m.Properties.MessageID)
	}
	if strings.Join(got, " ") != ids {
		o.t.Errorf("%s finds %q, want %q", query, got, ids)
	}
}

// naming is the body of an action on messages, with more members.
func naming(found []schema.FoundMessage, more string) string {
	var handles []string
	for _, m := range found {
		handles = append(handles, m.Handle)
	}
	list, _ := json.Marshal(handles)
	return fmt.Sprintf(`{"handles":%s%s}`, list, more)
}

func zipped(text string) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	w.Close()
	return b.Bytes()
}

func TestSearchConditions(t *testing.T) {
	o := start(t)
	c := o.dial()
	c.Bound("q", "amq.topic", "#")
	for i, m := range []amqp.Publishing{
		{CorrelationId: "trip-7", Body: []byte(`{"city":"Z\u00fcrich","say":"\"hi\""}`)},
		{Headers: amqp.Table{"order": int32(4711), "rush": true}, Body: []byte("Zürich")},
		{Headers: amqp.Table{"order": "4711", "a.b": "dotted", "path": []any{amqp.Table{"stop": "Bern"}}}},
		{ContentEncoding: "gzip", Body: zipped("packed for Zürich")},
		{ContentType: "text/plain; charset=ISO-8859-1", Body: []byte("Z\xfcrich, order 47110")},
		{ContentEncoding: "gzip", Body: []byte("not packed"), Headers: amqp.Table{
			"price": amqp.Decimal{Scale: 1, Value: 199}, "total": 1234567.5, "id": 2e6, "at": time.Date(2026, 3, 1, 14, 30, 0, 0, time.UTC),
		}},
	} {
		m.MessageId, m.DeliveryMode = fmt.Sprint("m", i), amqp.Persistent
		c.Send("amq.topic", fmt.Sprint("key.", i%2), m)
	}
	soon := url.QueryEscape(time.Now().Add(time.Hour).Format(time.RFC3339))
	for range 2 { // in memory, and on disk
		for query, ids := range map[string]string{
			"count=1": "m0 m1 m2 m3 m4 m5", "message_id=m3": "m3", "message_id=m": "", "correlation_id=trip-7": "m0", "routing_key=key.1": "m1 m3 m5",
			"header=order%3D4711": "m1 m2", "header=order&header=rush%3Dtrue": "m1", "header=a.b%3Ddotted": "m2", "header=path.stop%3DBern": "m2",
			"header=path.stop%3DBe": "", "body=Z%C3%BCrich": "m0 m1 m3 m4", "body=%22hi%22": "m0", "body=not+packed": "m5", "body=4711": "m4",
			"text=4711": "m1 m2 m4", "text=Bern": "m2", "text=trip": "m0", "text=4711&routing_key=key.0": "m2 m4",
			"header=price%3D19.90": "m5", "header=price%3D19.09": "", "header=total%3D1234567.5": "m5", "text=1234567": "m5", "header=id%3D2000000": "m5",
			"header=id%3D2": "", "header=at%3D1772375400": "m5", "header=at%3D2026-03-01T15:30:00%2B01:00": "m5",
			"header=at%3D2026-03-01+14:30:00+UTC": "m5", "header=at%3D2026-03-01T14:30:01Z": "",
			"since=" + soon: "", "until=" + soon + "&message_id=m1": "m1", "state=unacked": "",
		} {
			o.finds(query, ids)
		}
		o.broker.Restart()
	}
	for query, reason := range map[string]string{
		"mesage_id=1": "no condition", "message_id=": "is empty", "body=a&body=b": "more than once", "since=today": "must be a time",
		"state=lost": "is not ready", "cursor=1": "not a cursor", "count=0": "from 1 to 1000", "body=a;b": "cannot be read", "body=100%": "cannot be read",
		"header=%3Dx": "has no name", "since=" + soon + "&until=" + soon: "not before until",
	} {
		o.answers(400, "GET "+messagesOfQ+"?"+query, "", reason)
	}
	body := "GET " + messagesOfQ + "/" + o.find(messagesOfQ, "message_id=m3")[0].Handle + "/body"
	check.Equal(t, o.answers(200, body, "").body, string(zipped("packed for Zürich")))
	check.Equal(t, o.answers(200, body+"?decoded=true", "").body, "packed for Zürich")
}

func TestSearchSeesEveryStateAndDeletesInEach(t *testing.T) {
	o := start(t)
	c := o.dial()
	c.Queue("q", amqp.Table{"x-retry-delay": 600_000})
	c.Fill("q", "retried held ready other")
	check.OK(t, c.Hold(c.Channel, "q").Reject(true))
	held := c.Hold(c.Channel, "q")
	o.shows(messagesOfQ, `{"examined":4,"message_count":4,"messages":[{"payload":"retried","state":"delayed"},
		{"payload":"held","state":"unacked"},{"payload":"ready","state":"ready","redelivered":false},{"payload":"other"}]}`)

	c.Queue("elsewhere", nil)
	o.gives("POST "+messagesOfQ+"/move", naming(o.find(messagesOfQ, "state=unacked"), `,"to":"elsewhere"`), `{"done":0,"stayed":1}`)
	doomed := naming(o.find(messagesOfQ, "")[:3], "")
	o.gives("POST "+messagesOfQ+"/delete", doomed, `{"done":3,"gone":0,"stayed":0}`)
	o.gives("POST "+messagesOfQ+"/delete", doomed, `{"done":0,"gone":3}`)
	check.OK(t, held.Reject(true))
	o.comesToShow("queues/%2F/q", `{"messages":1,"messages_unacknowledged":0}`)
	o.answers(200, "GET events?name=q", "", `"messages":3`, "deleted")
	o.broker.Restart()
	o.dial().Holds("q", "other")
}

func TestHandleOutlivesARestartButNeverNamesAnotherMessage(t *testing.T) {
	o := start(t)
	c := o.dial()
	c.Queue("q", nil)
	filler := strings.Repeat("x", 2000)
	for i := range 400 { // several pages
		m := amqptest.Text(filler)
		m.Headers = amqp.Table{"order": i}
		check.OK(t, c.Publish("", "q", false, false, m))
	}
	check.Eventually(t, "all have arrived", func() bool { return c.Depth("q") == 400 })
	first, middle := o.find(messagesOfQ, "header=order%3D0"), o.find(messagesOfQ, "header=order%3D200")
	o.broker.Restart()
	o.gives("POST "+messagesOfQ+"/delete", naming(middle, ""), `{"done":1}`)
	o.broker.Restart()
	check.Equal(t, len(o.find(messagesOfQ, "count=7&truncate=0")), 399)
	check.Equal(t, len(o.find(messagesOfQ, "header=order%3D200")), 0)
	o.answers(404, "GET "+messagesOfQ+"/"+middle[0].Handle, "", "no longer")

	o.delete("queues/%2F/q")
	c = o.dial()
	c.Queue("q", nil)
	c.Fill("q", "newcomer")
	o.gives("POST "+messagesOfQ+"/delete", naming(first, ""), `{"done":0,"gone":1}`)
	c.Holds("q", "newcomer")
}

func TestMatchesAreMovedInOrderOrRepublished(t *testing.T) {
	o := start(t)
	c := o.dial()
	c.Queue("q", nil)
	c.Queue("short", amqp.Table{"x-max-length": 3})
	c.Bound("copies", "amq.direct", "copy")
	for i, body := range strings.Fields("a1 b1 a2 a3 b2 a4") {
		c.Send("", "q", amqp.Publishing{Body: []byte(body), DeliveryMode: uint8(1 + i%2)})
	}
	o.gives("POST "+messagesOfQ+"/move", naming(o.find(messagesOfQ, "body=a"), `,"to":"short"`), `{"done":3,"stayed":1}`)
	c.Holds("short", "a1 a2 a3")
	bees := o.find(messagesOfQ, "body=b")
	o.gives("POST "+messagesOfQ+"/republish", naming(bees, `,"exchange":"amq.direct","routing_key":"copy"`), `{"done":2}`)
	o.gives("POST "+messagesOfQ+"/republish", naming(bees, `,"routing_key":"nowhere"`), `{"done":0,"stayed":2,"reason":"its copy reached no queue"}`)
	c.Holds("copies", "b1 b2")

	reader := o.addUser("reader", "management")
	o.put("permissions/%2F/reader", `{"configure":"","write":"","read":"^q$"}`)
	reader.answers(401, "GET queues/%2F/copies/messages", "")
	reader.answers(401, "POST "+messagesOfQ+"/move", naming(bees, `,"to":"short"`))
	reader.gives("POST "+messagesOfQ+"/republish", naming(bees, ""), `{"done":0,"stayed":2}`)
	c.Holds("q", "b1 b2 a4")
}

func TestDelayedMessagesAreFoundAtTheirExchange(t *testing.T) {
	const messagesOfX = "exchanges/%2F/later/messages"
	o := start(t)
	c := o.dial()
	c.Exchange("later", "x-delayed-message", amqp.Table{"x-delayed-type": "fanout"})
	c.Bound("q", "later", "")
	for i, body := range strings.Fields("cancelled hurried kept") {
		c.Send("later", "", amqp.Publishing{Body: []byte(body), Headers: amqp.Table{"x-delay": 3_600_000 << (6 * i)}})
	}
	found := o.find(messagesOfX, "count=1")
	check.Equal(t, time.Until(*found[0].Due).Round(time.Hour), time.Hour)
	o.gives("POST "+messagesOfX+"/delete", naming(found[:1], ""), `{"done":1}`)
	o.gives("POST "+messagesOfX+"/move", naming(found[1:2], `,"to":"q"`), `{"done":1}`)
	o.shows(messagesOfX, `{"messages":[{"payload":"kept","state":"delayed"}]}`)
	c.Holds("q", "hurried")
	o.answers(400, "GET exchanges/%2F/amq.direct/messages", "", "holds no messages")
}

func TestRareMessagesAreFoundAmongManyPages(t *testing.T) {
	o := start(t)
	c := o.dial()
	c.Queue("q", nil)
	const count = 12_000
	rare := map[int]bool{0: true, 3000: true, 3001: true, 3300: true, 7777: true, count - 1: true}
	ch := c.Open()
	for n := range count {
		m := amqp.Publishing{MessageId: strconv.Itoa(n), DeliveryMode: amqp.Persistent, Headers: amqp.Table{"rare": rare[n]}, Body: make([]byte, 1000)}
		if n == 5555 {
			m.ContentEncoding, m.Body = "gzip", zipped("needle")
		}
		check.OK(t, ch.Publish("", "q", false, false, m))
	}
	check.OK(t, check.Err(ch.QueueDeclarePassive("q", true, false, false, false, nil)))
	for range 2 { // in memory, and then on disk
		o.finds("header=rare=true", "0 3000 3001 3300 7777 11999")
		o.finds("body=needle", "5555")
		step := decode[schema.Searched](t, o.answers(200, "GET "+messagesOfQ+"?header=rare=true", "").body)
		check.Equal(t, step.Examined, count)
		o.broker.Restart()
	}
}
