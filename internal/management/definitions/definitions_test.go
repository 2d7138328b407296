package definitions_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/management/definitions"
	"github.com/leveret-mq/leveret/internal/server"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

type site struct {
	*broker.Broker
	t *testing.T
}

func start(t *testing.T) site {
	n, err := server.Start(server.Config{DataDir: t.TempDir()})
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, n.Close()) })
	return site{n.Broker, t}
}

func sample(t *testing.T, name string) string {
	text, err := os.ReadFile("testdata/" + name + ".json")
	check.OK(t, err)
	return string(text)
}

func (s site) load(text string, options definitions.Options) (definitions.Report, error) {
	return definitions.Import(s.Broker, strings.NewReader(text), options)
}

func (s site) takes(text, vhost string) {
	s.t.Helper()
	check.OK(s.t, check.Err(s.load(text, definitions.Options{VHost: vhost})))
}

func (s site) export(vhost string) string {
	e, err := definitions.NewExport(s.Broker, vhost)
	check.OK(s.t, err)
	var text strings.Builder
	check.OK(s.t, e.Write(&text))
	return text.String()
}

func (s site) signsIn(user, password string) bool {
	_, err := s.Sessions.SignIn(session.Credentials{User: user, Password: password}, nil)
	return err == nil
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %s in\n%s", part, text)
		}
	}
}

func TestRabbitMQ4File(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.takes(sample(t, "rabbitmq4"), "")
	first := s.export("")
	has(t, first,
		`{"name":"app","password_hash":"An4I9bkUn3KRHVa9L1QC3OtQownc0GN1uTa2dLN/fWyzhf/K","hashing_algorithm":"rabbit_password_hashing_sha256","tags":["management"],"limits":{"max-connections":20}}`,
		`"metadata":{"description":"Café","tags":["eu"],"default_queue_type":"quorum"}`,
		`{"user":"app","vhost":"shop","configure":"","write":"^events$","read":"^orders"}`,
		`{"user":"app","vhost":"shop","exchange":"events","write":"^order\\.","read":""}`,
		`{"name":"cluster_name","value":"shop-eu"}`,
		`"component":"vhost-limits","name":"limits","value":{"max-queues":1000}`,
		`"component":"operator_policy","name":"cap","value":{"pattern":".*","apply-to":"queues","priority":0,"definition":{"max-length":2000000}}`,
		`"definition":{"max-length":1000000,"overflow":"reject-publish"}`,
		`{"name":"orders","vhost":"shop","durable":true,"auto_delete":false,"arguments":{"x-queue-type":"classic"}}`,
		`{"name":"audit","vhost":"shop","type":"fanout","durable":true,"auto_delete":false,"internal":true,"arguments":{}}`,
		`"destination":"audit","destination_type":"exchange","routing_key":"order.#"`, `{"tier":1,"x-match":"all"}`)
	has(t, first, `{"name":"device","password_hash":"","hashing_algorithm":"rabbit_password_hashing_sha256","tags":[]`)
	check.Equal(t, s.signsIn("app", "app-pw"), true)
	s.takes(sample(t, "rabbitmq4"), "")
	check.Equal(t, s.export(""), first)
}

func TestRabbitMQ3FileIsAllOrNothing(t *testing.T) {
	t.Parallel()
	s, text := start(t), sample(t, "rabbitmq3")
	before := s.export("")
	report, err := s.load(text, definitions.Options{})
	refused, _ := errors.AsType[definitions.Refused](err)
	var named []string
	for _, r := range refused {
		named = append(named, strings.TrimSuffix(r.What, " in vhost 'shop'"))
	}
	check.Equal(t, named, []string{
		"topic permission of user 'élan' for exchange 'events'",
		"a key of policy 'ha'", "policy 'ha'", "a key of policy 'bounded'",
		"exchange 'odd'", "shovel 'drain'", "federation-upstream 'east'",
	})
	has(t, err.Error(), "'dest-uri'", "'ha-policy'", "'ha-mode'", "x-recent-history")
	check.Equal(t, strings.Contains(err.Error(), "hidden"), false)
	check.Equal(t, s.export(""), before)

	for _, dry := range []bool{true, false} {
		skipping, err := s.load(text, definitions.Options{SkipRefused: true, DryRun: dry})
		check.OK(t, err)
		check.Equal(t, skipping, report)
		check.Equal(t, s.export("") == before, dry)
	}
	has(t, s.export(""), `"definition":{"max-length":9007199254740993}`, `"tags":["administrator","impersonator"]`,
		`"exchange":"events","write":"","read":""`) // and not free to use every key
	check.Equal(t, []bool{s.signsIn("ops", "ops-pw"), s.signsIn("élan", "pä ss")}, []bool{true, true})
}

func TestOneRefusalOfEitherKindStopsTheImport(t *testing.T) {
	t.Parallel()
	s := start(t)
	before := s.export("")
	for rest, want := range map[string]string{
		`"queues":[{"name":"q","vhost":"none"}]`:                            "queue 'q' in vhost 'none'",
		`"users":[{"name":"u","password_hash":"plain"}]`:                    "user 'u': the password hash is not one",
		`"global_parameters":[{"name":"mqtt_default_vhosts","value":true}]`: "names of virtual hosts",
	} {
		_, err := s.load(`{"vhosts":[{"name":"new"}],`+rest+`}`, definitions.Options{})
		refused, _ := errors.AsType[definitions.Refused](err)
		has(t, refused.Error(), want)
		check.Equal(t, s.export(""), before)
	}
}

func TestExportServesBothBrokers(t *testing.T) {
	t.Parallel()
	from, to := start(t), start(t)
	from.takes(sample(t, "rabbitmq4"), "")
	from.takes(sample(t, "leveret"), "")
	hash, err := auth.HashPublicPassword("new-pw") // Leveret's own kind, but quick
	check.OK(t, err)
	check.OK(t, from.Admin.Define(&admin.Definitions{Users: []admin.UserDefinition{{Name: "new", Hash: hash}}}))
	text := from.export("")
	to.takes(text, "")
	check.Equal(t, to.export(""), text)
	check.Equal(t, to.signsIn("new", "new-pw"), true)

	forRabbitMQ, own, _ := strings.Cut(text, `"leveret":`)
	has(t, forRabbitMQ, `"definition":{"max-length":5},"leveret_definition":{"on-owner-exit":"park"}`, `{"name":"new","password_hash":"",`)
	for _, name := range []string{`"inbox"`, `"safe"`, "internal_cluster_id"} {
		check.Equal(t, strings.Contains(forRabbitMQ, name), false)
	}
	has(t, own, "user 'new' needs a new password", "queue 'inbox' in vhost 'own' is exclusive", "queue 'jobs' in vhost 'own' will go", `"exclusive":true`)
	check.Equal(t, strings.Contains(own, "user 'app'"), false)
}

func TestDelaysAndDeliveryLimitsTravelAndTokensDoNot(t *testing.T) {
	t.Parallel()
	from, to := start(t), start(t)
	from.takes(`{"exchanges":[{"name":"later","type":"x-delayed-message","arguments":{"x-delayed-type":"topic"}}],
		"policies":[{"name":"p","pattern":"","apply-to":"queues","definition":{"delivery-limit":5,"retry-delay":10}}],
		"queues":[{"name":"q","arguments":{"x-delivery-limit":3,"x-retry-delay":100}},
			{"name":"mine","exclusive":true,"arguments":{"x-on-owner-exit":"park","x-owner-token":"hunter2"}}],
		"bindings":[{"source":"later","destination":"q","destination_type":"queue","routing_key":"#"}]}`, "/")
	text := from.export("/")
	has(t, text, `"type":"x-delayed-message"`, `{"x-delayed-type":"topic"}`, `"definition":{"delivery-limit":5},"leveret_definition":{"retry-delay":10}`,
		`"x-retry-delay":100},"leveret_arguments":{"x-delivery-limit":3}`, "has x-retry-delay, which will have no effect", `"name":"mine"`)
	check.Equal(t, strings.Contains(text, "hunter2") || strings.Contains(text, "token"), false)
	to.takes(text, "/")
	check.Equal(t, to.export("/"), text)
}

func TestFileOfOneVHost(t *testing.T) {
	t.Parallel()
	from, to := start(t), start(t)
	from.takes(sample(t, "rabbitmq4"), "")
	text := from.export("shop")
	check.Equal(t, strings.Contains(text, `"vhost":`) || strings.Contains(text, `"users":`), false)
	to.takes(text, "") // it names its own
	check.Equal(t, to.export("shop"), text)
	to.takes(text, "/")
	_, contents, _ := strings.Cut(text, `"parameters":`)
	has(t, to.export("/"), contents)
	has(t, check.Err(to.load(text, definitions.Options{VHost: "typo"})).Error(), "no vhost 'typo'")
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	t.Parallel()
	crlf := "\r\n" + strings.ReplaceAll(sample(t, "rabbitmq4"), "\n", "\r\n")
	little, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	check.OK(t, err)
	for _, text := range []string{crlf, "\ufeff" + crlf, little} {
		s := start(t)
		s.takes(text, "")
		has(t, s.export("shop"), `"description":"Café"`, `"name":"payments"`)
	}
}

func TestMalformedFilesNameThePlaceAndTheCause(t *testing.T) {
	t.Parallel()
	s := start(t)
	for text, want := range map[string]string{
		" \n":                       "it is empty",
		"\n []":                     "line 2, column 2: expected an object",
		"{\n\"é\": \"caf\xe9\"}":    "line 2, column 10: this is not UTF-8",
		"{\x00}\x00":                "line 1, column 2: this is not UTF-8",
		"{\"queues\": [],\n}":       "line 2, column 1: this is not JSON",
		`{"queues":[`:               "unexpected end",
		`{"queues":{}}`:             "line 1, column 11: queues: expected a list",
		`{"queues":[null]}`:         "queues[0]: expected an object",
		`{"queues":[{}]}`:           "line 1, column 12: queues[0]: 'name' is missing",
		`{"queues":[{"name":"q"}]}`: `queue 'q' has no "vhost"`,
		"{\"queues\": [{\"name\": \"a\"},\n {\"name\": \"b\", \"durable\": \"yes\"}]}":       "line 2, column 27: queues[1].durable: expected true or false, got string",
		`{"queues":[{"name":"q","arguments":{"a":null}}]}`:                                   "queues[0].arguments: field 'a': null is not allowed",
		`{"bindings":[{"destination_type":"q"}]}`:                                            `expected "queue" or "exchange"`,
		`{"parameters":[{"vhost":"/","component":"operator_policy","name":"p","value":{}}]}`: "the value of parameter 'p' in vhost '/': 'pattern' is missing",
	} {
		_, err := s.load(text, definitions.Options{SkipRefused: true})
		malformed, _ := errors.AsType[definitions.FormatError](err)
		has(t, malformed.Error(), want)
	}
}
