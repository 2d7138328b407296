package management_test

import (
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// RabbitMQ has none of what this file tests.

const hour = 3_600_000

func TestEventsSayWhatHappenedWhyAndThroughWhom(t *testing.T) {
	o := start(t)
	o.put("vhosts/shop", "")
	o.put("exchanges/shop/Orders", "")
	c := o.dial()
	check.OK(t, check.Err(c.QueueDeclare("orders", true, true, false, false, nil)))
	c.Fill("orders", "a b")
	check.OK(t, check.Err(c.Consume("orders", "k", false, false, false, false, nil)))
	check.OK(t, c.Cancel("k", false))

	o.shows("events?name=orders", fmt.Sprintf(`[{"vhost":"/","kind":"queue","action":"deleted","rule":"unused","messages":2,"user":"guest",
		"connection":"%s -> %s","reason":"it was auto-delete, and its last consumer went"},{"action":"created"}]`, c.Conn.LocalAddr(), c.Conn.RemoteAddr()))
	o.shows("events?kind=vhost&name=shop", `[{"action":"created","user":"guest","connection":null}]`)
	check.Equal(t, o.names("events?vhost=shop"), "Orders guest shop") // with its maker's permission
	check.Equal(t, o.names("events?search=RDER"), "orders orders Orders")
	latest := decode[[]struct{ ID uint64 }](t, o.answers(200, "GET events?limit=2", "").body)
	check.Equal(t, len(latest), 2)
	o.shows(fmt.Sprint("events?after=", latest[1].ID), `[{"action":"deleted"}]`)
	check.Equal(t, o.names(fmt.Sprint("events?limit=2&before=", latest[1].ID)), "Orders guest")
	for query, want := range map[string]string{"limit=-1": "limit must be", "after=x": "after must be", "kind=binding": "kind 'binding'"} {
		o.answers(400, "GET events?"+query, "", want)
	}

	o.answers(204, "POST definitions", `{"queues":[{"vhost":"/","name":"imported","durable":true}]}`)
	o.shows("events?name=imported", `[{"action":"created","user":"guest"}]`)

	o.broker.Restart()
	check.Equal(t, o.names("events?search=orders"), "orders orders Orders")
	o.answers(404, "GET queues/%2F/orders", "", "its last consumer went")
}

func TestAUserReadsOnlyTheEventsOfItsVirtualHosts(t *testing.T) {
	o := start(t)
	o.put("vhosts/shop", "")
	user, watcher := o.addUser("user", "management", "shop"), o.addUser("watcher", "monitoring")
	o.put("queues/%2F/private", "")
	o.put("queues/shop/theirs", "")
	user.put("queues/shop/own", "")
	user.shows("events?kind=queue", `[{"name":"own","user":"user"},{"name":"theirs","user":null}]`)
	user.shows("events?vhost=%2F", `[]`)
	watcher.shows("events?kind=queue", `[{"name":"own"},{"name":"theirs","user":"guest"},{"name":"private"}]`)
	o.delete("queues/%2F/private")
	check.Equal(t, strings.Contains(user.answers(401, "GET queues/%2F/private", "").body, "deleted"), false)
}

func TestA404SaysWhenAndWhyOnlyOfWhatWasThere(t *testing.T) {
	o := start(t)
	const odd = "%3B%20deleted%20at%20'" // reads like an explanation
	for path, object := range map[string]string{"queues/%2F/": "no queue", "exchanges/%2F/": "no exchange", "vhosts/": "vhost"} {
		check.Equal(t, o.answers(404, "GET "+path+odd, "").body, notFound)
		o.put(path+"gone", "")
		o.delete(path + "gone")
		for _, method := range []string{"GET ", "DELETE "} {
			o.answers(404, method+path+"gone", "", departed+`"`+object+" 'gone'", "; deleted at 2", "asked for it")
		}
	}
	o.answers(404, "DELETE queues/%2F/gone/contents", "", "deleted at")
	o.answers(404, "GET queues/%2F/gone/peek", "", "deleted at")
	o.answers(404, "PUT queues/gone/q", "", `"reason":"vhost_not_found"`, "deleted at")
	check.Equal(t, o.answers(404, "DELETE queues/%2F/never/contents", "").body, notFound)
}

func TestDetailsSayWhatKeepsAnObjectAlive(t *testing.T) {
	o := start(t)
	c := o.dial()
	o.put("exchanges/%2F/x", fmt.Sprintf(`{"auto_delete":true,"arguments":{"x-auto-delete-after":%d}}`, hour))
	o.put("queues/%2F/q", fmt.Sprintf(`{"auto_delete":true,"arguments":{"x-auto-delete-when":"drained","x-auto-delete-after":%d}}`, hour))
	check.OK(t, c.QueueBind("q", "", "x", false, nil))
	c.Fill("q", "a")
	o.shows("exchanges/%2F/x", `{"kept_alive_by":["bindings"],"auto_delete_after":3600000,"auto_delete_at":null}`)
	o.shows("queues", `[{"kept_alive_by":["bindings","messages"],"auto_delete_at":null,"held_since":null,"has_owner_token":null}]`)

	began := time.Now().Truncate(time.Millisecond)
	check.OK(t, c.QueueUnbind("q", "", "x", nil))
	o.delete("queues/%2F/q/contents")
	for _, path := range []string{"exchanges/%2F/x", "queues/%2F/q"} {
		o.shows(path, `{"kept_alive_by":null}`)
		end := decode[map[string]time.Time](t, o.answers(200, "GET "+path+"?columns=auto_delete_at", "").body)["auto_delete_at"]
		if from := end.Add(-time.Hour); from.Before(began) || from.After(time.Now()) {
			t.Errorf("%s: the grace ends at %v, and began at %v", path, end, began)
		}
	}
}

func TestDelayedMessagesAreCountedApart(t *testing.T) {
	o := start(t)
	c := o.dial()
	o.put("exchanges/%2F/later", `{"type":"x-delayed-message","arguments":{"x-delayed-type":"fanout"}}`)
	o.put("queues/%2F/q", `{"durable":true,"arguments":{"x-retry-delay":3600000}}`)
	check.OK(t, c.QueueBind("q", "", "later", false, nil))
	c.Fill("q", "a b c d e f g")
	for range 4 {
		check.OK(t, c.Hold(c.Channel, "q").Reject(true))
	}
	c.Hold(c.Channel, "q")
	// This one is no queue's yet, or an autoscaler would start a worker for it.
	o.gives("POST exchanges/%2F/later/publish", message("", "", `{"headers":{"x-delay":3600000}}`), `{"routed":true}`)
	const depths = `{"messages":7,"messages_ready":2,"messages_delayed":4,"messages_unacknowledged":1}`
	o.shows("queues/%2F/q", depths)
	o.shows("vhosts/%2F", depths)
	o.shows("overview", `{"queue_totals":`+depths+`}`)
	o.answers(200, "GET overview?columns=exchange_types", "", `"x-delayed-message"`)
	o.shows("exchanges/%2F/later", `{"type":"x-delayed-message"}`)
}

func TestATokenIsInNoAnswerLogOrFile(t *testing.T) {
	var log check.Log
	o := start(t, func(c *leveret.Config) {
		c.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	})
	const secret = "hunter2"
	seen := map[string]string{}
	declare := func(token any, exclusive bool) string {
		answer := fmt.Sprint(check.Err(o.dial().QueueDeclare("q", true, false, exclusive, false, amqp.Table{"x-on-owner-exit": "park", "x-owner-token": token})))
		seen["declares"] += answer
		return answer
	}
	check.Equal(t, declare(secret, true)+declare(secret, true), "<nil><nil>")
	for _, refusal := range []string{declare(secret+"-wrong", true), declare(secret, false), declare([]any{secret}, true)} {
		check.Equal(t, strings.Contains(refusal, "x-owner-token"), true)
	}
	o.shows("events?name=q", `[{"action":"taken-over"},{"action":"created"}]`)
	o.answers(200, "GET queues/%2F/q", "", `"has_owner_token":true`, `"held_since":"2`)
	seen["put"] = o.answers(400, "PUT queues/%2F/other", `{"arguments":{"x-owner-token":"`+secret+`"}}`).body
	seen["policy"] = o.answers(400, "PUT policies/%2F/p", policy("", 0, `{"owner-token":"`+secret+`"}`)).body

	o.broker.Restart()
	o.shows("queues/%2F/q", `{"state":"unclaimed","has_owner_token":true}`)
	for path := range strings.FieldsSeq("queues queues/%2F/q definitions definitions/%2F events connections parameters global-parameters") {
		seen[path] = o.answers(200, "GET "+path, "").body
	}
	o.broker.Stop()
	seen["log"] = log.String()
	for place, text := range seen {
		if strings.Contains(text, secret) || strings.Contains(text, "hmac") {
			t.Errorf("%s shows the token or its hash: %s", place, text)
		}
	}
	files, named := os.DirFS(o.broker.DataDir()), false
	check.OK(t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(files, path)
		named = named || strings.Contains(string(text), "token_hash")
		if strings.Contains(string(text), secret) {
			t.Errorf("%s holds the token", path)
		}
		return err
	}))
	check.Equal(t, named, true) // so the search did cover the table that would hold it
}
