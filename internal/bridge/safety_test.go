package bridge_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

func TestNoPasswordIsShown(t *testing.T) {
	t.Parallel()
	log := new(check.Log)
	here := start(t, func(c *leveret.Config) {
		c.Logger, c.MetricsPerQueue = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug})), true
	})
	there := start(t)
	const secret = "hunter2"
	there.put("users/mover", `{"password":%q,"tags":""}`, secret)
	there.put("permissions/$/mover", `{"configure":".*","write":".*","read":".*"}`)
	uri := "amqp://mover:" + secret + "@" + there.addr
	here.put("exchanges/$/amq.rabbitmq.event", `{"type":"topic","durable":true,"internal":true}`)
	c := here.exchange("#")
	c.Bound("events", "amq.rabbitmq.event", "parameter.*")

	here.shovel(uri, "amqp://", fromQToQ+`,"dest-add-forward-headers":true`)
	here.federate("exchanges", uri, "")
	here.put("parameters/shovel/$/broken", "%s", shovelBody(uri+"/missing", "amqp://", fromQToQ))
	here.awaits("shovels", `"state":"terminated"`, `"state":"running"`)
	source := there.dial()
	source.Fill("q", "a")
	source.Send("fed", "k", amqptest.Text("b"))
	shown := []string{fmt.Sprint(c.Await("q"), c.Await("q"), c.Await("events"), c.Await("events")), log.String()}
	for _, bad := range []string{uri + "/a/b", uri + "?depth=1", "amqp://mover:" + secret, "amqp://mover:1/" + secret + "@host", "http://a:" + secret + "@b"} {
		shown = append(shown, here.answers(400, "PUT parameters/shovel/$/bad", shovelBody(bad, "amqp://", fromQToQ), "src-uri"))
	}
	for path := range strings.FieldsSeq("parameters shovels federation-links definitions events connections consumers queues bindings ../metrics") {
		for _, s := range []site{here, there} {
			s.api = caller(t, s.broker.HTTPAddr(), password)
			if rest, outside := strings.CutPrefix(path, "../"); outside {
				s.api.Site = strings.TrimSuffix(s.api.Site, "api/")
				shown = append(shown, s.answers(200, "GET "+rest, ""))
			} else {
				shown = append(shown, s.answers(200, "GET "+path, ""))
			}
		}
	}
	for _, text := range shown {
		if strings.Contains(text, secret) {
			t.Fatalf("the password is in %s", text)
		}
	}

	// What was read can be written back, but not with another host.
	read := here.answers(200, "GET parameters/shovel/$/s", "", "mover:xxxxx@")
	here.put("parameters/shovel/$/s", "%s", strings.Replace(read, `"dest-queue":"q"`, `"dest-queue":"changed"`, 1))
	here.awaits("shovels/vhost/$/s", `"dest_queue":"changed"`, `"state":"running"`)
	here.answers(400, "PUT parameters/shovel/$/s", strings.Replace(read, there.addr, here.addr, 1), "in place of its password")

	plain, whole := here.answers(200, "GET definitions", ""), here.answers(200, "GET definitions?passwords=true", "", secret)
	here.answers(204, "POST definitions", plain)
	other := start(t)
	other.answers(400, "POST definitions", plain, "in place of its password")
	other.answers(204, "POST definitions", whole)
	check.Equal(t, other.answers(200, "GET definitions?passwords=true", ""), whole)
}

func TestAPolicymakerCannotMakeTheBrokerDial(t *testing.T) {
	t.Parallel()
	s := start(t)
	ann := s.asAnn("policymaker", ".*")
	const elsewhere = `"src-queue":"q","dest-queue":"to"`
	s.shovel(s.uri(), "amqp://", elsewhere)
	s.put("parameters/federation-upstream/$/theirs", `{"value":{"uri":"amqp://"}}`)
	s.put("policies/$/kept", `{"pattern":"^x","definition":{"federation-upstream":"theirs"}}`)
	ann.put("parameters/federation-upstream/$/own", `{"value":{"uri":"amqp://"}}`)
	ann.put("parameters/federation-upstream-set/$/own", `{"value":[{"upstream":"own"}]}`)
	ann.put("policies/$/a", `{"pattern":"^a","definition":{"federation-upstream":"own"}}`)
	ann.put("policies/$/b", `{"pattern":"^b","definition":{"federation-upstream-set":"own"}}`)
	ann.put("policies/$/kept", `{"pattern":"^x","definition":{"federation-upstream":"theirs","max-length":1}}`)
	for _, refused := range [][2]string{
		{"PUT parameters/shovel/$/new", shovelBody("amqp://", ann.uri(), elsewhere)},
		{"PUT parameters/shovel/$/new", shovelBody("amqp://"+password+"@", "amqp://", elsewhere)},
		{"PUT parameters/shovel/$/new", `{"leveret_owner":"` + password + `",` + shovelBody("amqp://", "amqp://", elsewhere)[1:]},
		{"PUT parameters/shovel/$/s", shovelBody("amqp://", "amqp://", elsewhere)},
		{"DELETE parameters/shovel/$/s"},
		{"DELETE shovels/vhost/$/s"},
		{"DELETE shovels/vhost/$/s/restart"},
		{"PUT parameters/federation-upstream/$/new", fmt.Sprintf(`{"value":{"uri":["amqp://",%q]}}`, ann.uri())},
		{"PUT parameters/federation-upstream-set/$/new", `{"value":[{"upstream":"theirs"}]}`},
		{"PUT policies/$/new", `{"pattern":"","definition":{"federation-upstream":"theirs"}}`},
		{"PUT policies/$/new", `{"pattern":"","definition":{"federation-upstream-set":"all"}}`},
		{"PUT policies/$/new", `{"pattern":"","definition":{"federation-upstream-pattern":"own"}}`},
		{"PUT policies/$/kept", `{"pattern":"","definition":{"federation-upstream":"theirs"}}`},
	} {
		ann.answers(401, refused[0], refused[1], "administrator")
	}
	s.answers(204, "DELETE shovels/vhost/$/s/restart", "")
	s.awaits("shovels", `"state":"running"`)

	// Nor can it borrow a password that is stored.
	s.shovel(fmt.Sprintf("amqp://%s:%[1]s@", password), "amqp://", elsewhere)
	s.awaits("shovels", `"state":"running"`)
	ann.answers(400, "PUT parameters/shovel/$/s", ann.answers(200, "GET parameters/shovel/$/s", ""), "in place of its password")
}

func TestALocalEndHasItsOwnersRights(t *testing.T) {
	t.Parallel()
	s := start(t)
	private := s.in("private")
	ann := s.asAnn("policymaker", ".*")
	ann.shovel(private.local(), "amqp://", fromQToQ)
	s.awaits("shovels", "access to vhost 'private' refused for user 'ann'")

	const keys = `"src-queue":"q","dest-queue":"to","reconnect-delay":0.05`
	ann.shovel("amqp://", "amqp://", keys)
	s.awaits("shovels", `"state":"running"`, `"owner":"ann"`)
	s.answers(204, "POST definitions", s.answers(200, "GET definitions", "", `"leveret_owner":"ann"`))
	s.asAnn("policymaker", "^to$")
	s.awaits("shovels", `"state":"terminated"`, "refused for user 'ann'")

	s.answers(204, "DELETE users/ann", "")
	s.asAnn("policymaker", ".*")
	s.broker.Restart()
	s.awaits("shovels", "has been deleted")
	s.answers(200, "GET definitions", "", `"parameters":[]`, "its owner has been deleted")
	s.shovel("amqp://", "amqp://", keys)
	s.awaits("shovels", `"state":"running"`)
}

func TestAShovelFromTheStartsDefinitionsNeedsNoUser(t *testing.T) {
	t.Parallel()
	b := leverettest.Start(t, func(c *leveret.Config) {
		c.DefinitionsJSON = []byte(`{"queues":[{"vhost":"/","name":"q"},{"vhost":"/","name":"to"}],"parameters":[
			{"vhost":"/","component":"shovel","name":"s","value":{"src-uri":"amqp://","src-queue":"q","dest-uri":"amqp://","dest-queue":"to"}},
			{"vhost":"/","component":"shovel","name":"t","value":{"src-uri":"amqp://guest:guest@","src-queue":"to","dest-uri":"amqp://","dest-queue":"q"}}]}`)
	})
	c := amqptest.Dial(t, b.AMQPURL())
	c.Fill("q", "a")
	check.Equal(t, string(c.Await("to").Body), "a")
	caller(t, b.HTTPAddr(), "guest").Awaits(200, "shovels/vhost/%2F/t", "Login was refused") // as guest is not from loopback
}
