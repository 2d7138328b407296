package management_test

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/management/schema"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// RabbitMQ has none of what this file tests.

// trail returns the audit records that a query chooses, oldest first.
func (o operator) trail(query string) []schema.Event {
	o.t.Helper()
	records := decode[[]schema.Event](o.t, o.answers(200, "GET events?audit=true&"+query, "").body)
	slices.Reverse(records)
	return records
}

func inWords(records []schema.Event) (lines []string) {
	for _, e := range records {
		line := fmt.Sprint(e.Action, " ", e.Kind, " ", e.Name)
		if e.Messages > 0 {
			line += fmt.Sprintf(" (%d)", e.Messages)
		}
		lines = append(lines, strings.TrimSuffix(line+": "+e.Details, ": "))
	}
	return lines
}

func logTo(log *check.Log) func(*leveret.Config) {
	return func(c *leveret.Config) { c.Logger = slog.New(slog.NewTextHandler(log, nil)) }
}

func TestAuditTrailSaysWhoChangedWhat(t *testing.T) {
	log := new(check.Log)
	o := start(t, logTo(log))
	const hash = "c2FsdAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	var want []string
	for _, step := range [][3]string{
		{"PUT users/ann", `{"password_hash":"` + hash + `","tags":"management"}`, "created user ann: password set, tags 'management'"},
		{"PUT users/ann", `{"password_hash":"` + hash + `","tags":"management"}`},
		{"PUT users/ann", `{"password_hash":"` + hash + `","tags":"administrator"}`, "changed user ann: tags 'administrator'; had tags 'management'"},
		{"PUT users/ann", `{"password_hash":"","tags":"administrator"}`, "changed user ann: password cleared"},
		{"PUT permissions/%2F/ann", `{"configure":"","write":"w","read":"r"}`, "set permission ann: configure '', write 'w', read 'r'"},
		{"PUT permissions/%2F/ann", `{"configure":"","write":"w","read":"r"}`},
		{"PUT permissions/%2F/ann", `{"configure":"(","write":"w","read":"r"}`},
		{"PUT permissions/%2F/ann", `{"configure":"c","write":"","read":""}`, "set permission ann: configure 'c', write '', read ''; was configure '', write 'w', read 'r'"},
		{"DELETE permissions/%2F/ann", "", "cleared permission ann: was configure 'c', write '', read ''"},
		{"PUT topic-permissions/%2F/ann", `{"exchange":"x","write":"w","read":"r"}`, "set topic-permission ann: exchange 'x', write 'w', read 'r'"},
		{"DELETE topic-permissions/%2F/ann", "", "cleared topic-permission ann: was exchange 'x', write 'w', read 'r'"},
		{"PUT user-limits/ann/max-channels", `{"value":3}`, "set user-limits ann: max-channels 3"},
		{"DELETE user-limits/ann/max-channels", "", "cleared user-limits ann: was max-channels 3"},
		{"PUT vhost-limits/%2F/max-queues", `{"value":9}`, "set vhost-limits /: max-queues 9"},
		{"PUT policies/%2F/p", `{"pattern":"^q","definition":{"max-length":1}}`, `set policy p: {"max-length":1} for all, priority 0, pattern '^q'`},
		{"PUT policies/%2F/p", `{"pattern":"^q","definition":{"max-length":1}}`},
		{"DELETE policies/%2F/p", "", `cleared policy p: was {"max-length":1} for all, priority 0, pattern '^q'`},
		{"PUT operator-policies/%2F/p", `{"pattern":"","definition":{"expires":5}}`, `set operator-policy p: {"expires":5} for all, priority 0, pattern ''`},
		{"PUT global-parameters/key", `{"value":"a-secret"}`, "set parameter key"},
		{"DELETE global-parameters/key", "", "cleared parameter key"},
		{"PUT cluster-name", `{"name":"eu"}`, `set parameter cluster_name: "eu"`},
		{"POST vhosts/%2F/deletion/protection", "", "changed vhost /: protected from deletion"},
		{"DELETE vhosts/%2F/deletion/protection", "", "changed vhost /: no options; was protected from deletion"},
		{"DELETE users/ann", "", "deleted user ann: had tags 'administrator'"},
		{"DELETE users/guest", ""},
		{"GET definitions/%2F", "", "exported definitions /"},
		{"DELETE vhosts/%2F", "", "deleted vhost /"},
	} {
		o.call(step[0], step[1])
		if step[2] != "" {
			want = append(want, step[2])
		}
	}
	o.broker.Restart()
	records := o.trail("")
	check.Equal(t, inWords(records), want)
	for _, e := range records {
		check.Equal(t, []any{e.User, string(e.Via), strings.HasPrefix(e.Address, "127.0.0.1:")}, []any{"guest", "api", true})
	}
	check.Equal(t, strings.Count(log.String(), "level=INFO msg=audit "), len(want))
	check.Equal(t, strings.Contains(log.String(), `action=created kind=user name=ann details="password set, tags 'management'" user=guest via=api from=127.0.0.1:`), true)
	for _, secret := range []string{hash, "a-secret"} {
		check.Equal(t, strings.Contains(log.String()+o.call("GET events", "").body, secret), false)
	}
}

func TestAuditTrailSaysWhoTookMessagesAway(t *testing.T) {
	o := start(t)
	c := o.dial()
	o.put("queues/%2F/a", `{"durable":true}`)
	o.put("queues/%2F/b", `{"durable":true}`)
	o.put("exchanges/%2F/x", "")
	c.Fill("a", "1 2 3 4 5 6 7 8 9")
	for range 3 {
		o.answers(200, "POST queues/%2F/a/move", `{"to":"b","count":2}`)
	}
	o.answers(200, "POST queues/%2F/a/get", `{"count":2,"ackmode":"ack_requeue_true","encoding":"auto"}`)
	o.answers(200, "POST queues/%2F/a/get", `{"count":1,"ackmode":"ack_requeue_false","encoding":"auto"}`)
	o.delete("queues/%2F/a/contents")
	check.OK(t, check.Err(c.QueuePurge("b", false)))
	check.OK(t, check.Err(c.QueuePurge("a", false))) // which is empty
	c.Fill("a", "1")
	check.OK(t, check.Err(c.QueueDelete("a", false, false, false)))
	o.delete("exchanges/%2F/x")
	name := fmt.Sprint(c.Conn.LocalAddr(), " -> ", c.Conn.RemoteAddr())
	o.with("X-Reason", "stuck").delete("connections/username/guest")

	o.broker.Restart()
	check.Equal(t, inWords(o.trail("")), []string{
		"moved queue a (6): to queue 'b'", "taken queue a (1): acknowledged", "purged queue a (2)", "purged queue b (6)", "deleted queue a (1)",
		"deleted exchange x", "closed connection " + name + ": of user 'guest', with the reason 'stuck'",
	})
	o.shows("events?audit=true&name=b", fmt.Sprintf(`[{"user":"guest","via":"amqp","address":"%s","connection":%q,"count":null}]`, c.Conn.LocalAddr(), name))
	check.Equal(t, o.trail("name=a")[0].Count, 3)

	native, err := client.Dial(t.Context(), o.broker.NativeURL(), client.Config{})
	check.OK(t, err)
	defer native.Close(t.Context())
	check.OK(t, native.DeclareVirtualHost(t.Context(), "shop"))
	o.shows("events?audit=true&name=shop", `[{"action":"created","kind":"vhost","user":"guest","via":"native"}]`)
}

func TestAnImportSaysWhatItChangedWithinABound(t *testing.T) {
	const file = `{"users":[{"name":"root","password_hash":"","tags":"administrator"}],"queues":[{"vhost":"/","name":"q"}]}`
	o := start(t, func(c *leveret.Config) {
		c.AdminUser, c.AdminPassword, c.DefinitionsJSON = "guest", "guest", []byte(file)
	})
	o.broker.Restart()
	check.Equal(t, inWords(o.trail("")), []string{
		"created user root: no password, tags 'administrator'", "imported definitions : added or changed: queue 1, user 1",
		"imported definitions : added or changed: nothing",
	})
	o.shows("events?name=root", `[{"rule":"import","via":"start","user":null}]`)

	var users []string
	for i := range 300 {
		users = append(users, fmt.Sprintf(`{"name":"u%d","password_hash":"","tags":""}`, i))
	}
	many := `{"users":[` + strings.Join(users, ",") + `,{"name":"last","password_hash":"","tags":"administrator"}]}`
	o.answers(200, "POST definitions-dry-run", many)
	check.Equal(t, len(o.trail("user=guest")), 0)
	o.answers(204, "POST definitions", many)
	lines := inWords(o.trail("user=guest"))
	check.Equal(t, []any{len(lines), lines[0], lines[200]}, []any{
		201, "created user last: no password, tags 'administrator'",
		"imported definitions : added or changed: user 301; 101 of the changes have no record of their own",
	})
}

func TestAuditRecordsAreShownToThoseWhoMaySeeTheThing(t *testing.T) {
	o := start(t)
	member, watcher, stranger := o.addUser("member", "policymaker", "/"), o.addUser("watcher", "monitoring"), o.addUser("stranger", "management")
	o.put("queues/%2F/q", "")
	o.delete("queues/%2F/q/contents")
	member.put("policies/%2F/p", `{"pattern":"^p","definition":{"max-length":1}}`)
	member.put("global-parameters/g", `{"value":1}`)
	o.answers(200, "GET definitions", "")

	member.shows("events?audit=true", `[{"kind":"policy","user":"member"},{"action":"purged","user":null,"address":null,"via":null}]`)
	member.shows("events?user=guest", `[]`)
	watcher.shows("events?audit=true", `[{"action":"purged","user":"guest"}]`)
	stranger.shows("events?audit=true", `[]`)
	check.Equal(t, o.names("events?user=member"), "g p")
	o.answers(400, "GET events?audit=yes", "", "audit must be true or false")
}
