package management_test

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestListsArePagedFilteredSortedAndCut(t *testing.T) {
	o := start(t)
	c := o.dial()
	c.Queue("a.1", amqp.Table{"x-max-length": 100})
	c.Queue("b", amqp.Table{"x-max-length": 20})
	c.Queue("ax1", nil)
	c.Fill("a.1", "m m")
	c.Fill("b", "m")
	o.put("vhosts/v", "")
	o.put("queues/v/A", "")
	for query, want := range map[string]string{
		"":                                    "a.1 ax1 b A",
		"sort=name":                           "A a.1 ax1 b",
		"sort_reverse=true":                   "A b ax1 a.1",
		"sort=messages&sort_reverse=true":     "a.1 b A ax1",
		"sort=arguments.x-max-length":         "ax1 A b a.1",
		"sort=message_stats.publish":          "ax1 A b a.1",
		"sort=durable":                        "A a.1 ax1 b",
		"name=A.":                             "a.1",
		"name=%5EA.1&use_regex=true":          "a.1 ax1",
		"name=&use_regex=false&page_size=1":   "a.1 ax1 b A",
		"disable_stats=true&lengths_age=1800": "a.1 ax1 b A",
	} {
		if got := o.names("queues?" + query); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
	o.shows("queues?page=2&page_size=2&name=a", `{"items":[{"name":"A"}],"page":2,"page_size":2,"page_count":2,"item_count":1,"filtered_count":3,"total_count":4}`)
	o.shows("queues?page=1&name=none", `{"items":[],"page_size":100,"page_count":0,"filtered_count":0,"total_count":4}`)
	for query, want := range map[string]string{
		"page=3&page_size=2": "page_out_of_range", "page=9223372036854775807": "page_out_of_range", "page=a": "whole numbers",
		"page=0": "invalid_pagination", "page=1&page_size=501": "invalid_pagination", "name=(&use_regex=true": "invalid name filter",
	} {
		o.answers(400, "GET queues?"+query, "", want)
	}
	check.Equal(t, o.call("GET queues/%2F?name=x&columns=name,message_stats.ack,absent", "").body, `[{"name":"ax1"}]`)
	check.Equal(t, o.call("GET queues/%2F/b?columns=message_stats.publish,name,message_stats.ack", "").body, `{"message_stats":{"ack":0,"publish":1},"name":"b"}`)
	check.Equal(t, o.call("GET overview?columns=listeners.protocol", "").body, `{"listeners":[{"protocol":"amqp"},{"protocol":"http"},{"protocol":"leveret"}]}`)
}

// RabbitMQ has these features, or refuses the request too.
func TestWhatLeveretWouldNotActOnIsRefusedWithAReason(t *testing.T) {
	o := start(t)
	for _, test := range []struct{ path, body, reason string }{
		{"vhosts/v", `{"tracing":true}`, "no firehose"},
		{"vhosts/v", `{"default_queue_type":"lazy"}`, "'lazy' is not one"},
		{"queues/%2F/q", `{"arguments":{"x-queue-type":"lazy"},"durable":true}`, "unsupported queue type"},
		{"queues/%2F/q", `{"node":"rabbit@other"}`, "one node"},
		{"exchanges/%2F/x", `{"type":"x-local-random"}`, "unknown exchange type"},
		{"policies/%2F/p", policy("", 0, `{"ha-mode":"all"}`), "mirrors no queues"},
		{"policies/%2F/p", policy("", 0, `{"federation-upstream":"u","federation-upstream-set":"all"}`), "only one of"},
		{"policies/%2F/p", policy("", 0, `{"max-length":"many"}`), "expected integer"},
		{"policies/%2F/p", policy("", 0, `{"on-owner-exit":"stay"}`), "on-owner-exit"},
		{"policies/%2F/p", policy("(", 0, `{"max-length":1}`), "invalid pattern"},
		{"operator-policies/%2F/p", policy("", 0, `{"dead-letter-exchange":"x"}`), "operator policy cannot"},
		{"parameters/other/%2F/s", `{"value":{}}`, "no plugins"},
		{"vhost-limits/%2F/max-exchanges", `{"value":1}`, "not one of the limits"},
		{"users/u", `{"tags":"","password_hash":"plain"}`, "password hash"},
		{"users/u", `{"tags":"","password":"p","password_hash":"h"}`, "not both"},
		{"feature-flags/khepri_db/enable", ``, "no feature flags"},
	} {
		o.answers(400, "PUT "+test.path, test.body, test.reason)
	}
	for _, path := range []string{"queues", "policies", "parameters"} {
		o.shows(path, `[]`)
	}
	check.Equal(t, o.names("vhosts")+" "+o.names("users"), "/ guest")
	o.answers(201, "PUT queues/%2F/q", `{"name":"q","vhost":"/","node":null,"internal":false,"arguments":[]}`)
}

func TestMalformedRequestsAreToldWhy(t *testing.T) {
	o := start(t)
	for body, reason := range map[string]string{
		`{`: "not_json", `[1]`: "expected an object", `{} {}`: "not_json", "{\"type\":\"\xff\"}": "UTF-8",
		`{"durable":1}`: "invalid 'durable'", `{"type":1}`: "expected string", `{"arguments":{"a":null}}`: "null is not allowed",
	} {
		o.answers(400, "PUT exchanges/%2F/x", body, reason)
	}
	o.answers(400, "PUT users/u", `{}`, "'tags' is required")
	o.answers(413, "PUT exchanges/%2F/x", strings.Repeat(" ", 1<<20+1), "over the limit")
	o.answers(404, "GET nothing", "", notFound)
	check.Equal(t, o.answers(405, "POST queues/%2F/q", "").header.Get("Allow"), "DELETE, GET, PUT")
	check.Equal(t, o.answers(200, "HEAD overview", "").header.Get("Content-Type"), "application/json")
	check.Equal(t, o.as("").answers(401, "GET overview", "").header.Get("WWW-Authenticate"), `Basic realm="Leveret management"`)
}
