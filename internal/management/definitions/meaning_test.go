package definitions_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/management/definitions"
	"github.com/leveret-mq/leveret/internal/server"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// What each file makes is what it makes in RabbitMQ 4.2.5.
func TestFilesMeanWhatTheyDoInRabbitMQ(t *testing.T) {
	t.Parallel()
	const (
		classicQ  = `{"name":"q","vhost":"/","durable":true,"auto_delete":false,"arguments":{"x-queue-type":"classic"}}`
		quorumQ   = `{"name":"q","vhost":"/","durable":true,"auto_delete":false,"arguments":{"x-queue-type":"quorum"}}`
		protected = `{"vhosts":[{"name":"/","metadata":{"description":"old","default_queue_type":"quorum","protected_from_deletion":true}}]}`
	)
	for name, test := range map[string]struct{ before, into, file, makes, lacks, warns string }{
		"comments": {
			file:  `{"$schema":"s","description":"d","queues":[{"name":"q","vhost":"/","_comment":"a"},{"name":"r","vhost":"/","_comment":["b"]}]}`,
			makes: classicQ, warns: "'$schema': ignored|'_comment' of queues[0] (and 1 more): ignored|'description' or 'metadata': ignored",
		},
		"unread members of any type": {
			file:  `{"rabbit_version":4,"description":["a"],"queues":[{"name":"q","vhost":"/"}]}`,
			makes: classicQ, warns: "'rabbit_version': ignored|'description': ignored",
		},
		"a member given twice": {file: `{"queues":[{"name":"q","vhost":"/","durable":true,"durable":false}]}`, makes: classicQ, warns: "given twice"},
		"reserved names": {
			file:  `{"queues":[{"name":"amq.x","vhost":"/"}],"exchanges":[{"name":"amq.y","vhost":"/","type":"topic"},{"name":"amq.topic","vhost":"/","type":"topic"}]}`,
			lacks: "amq.", warns: "exchange 'amq.y'|queue 'amq.x'",
		},
		"type without the argument": {file: `{"queues":[{"name":"q","vhost":"/","type":"quorum"}]}`, makes: classicQ, warns: "member 'type'"},
		"type against the default":  {before: protected, file: `{"queues":[{"name":"q","vhost":"/","type":"classic"}]}`, makes: quorumQ, warns: "member 'type'"},
		"type that is true":         {file: `{"queues":[{"name":"q","vhost":"/","type":"classic"}]}`, makes: classicQ},
		"exclusive":                 {file: `{"queues":[{"name":"q","vhost":"/","exclusive":true}]}`, makes: classicQ, warns: "member 'exclusive'"},
		"flags in quotes": {
			file:  `{"exchanges":[{"name":"x","vhost":"/","type":"topic","durable":"false","internal":"true"}]}`,
			makes: `"durable":false,"auto_delete":false,"internal":true`,
		},
		"a binding of the default exchange": {
			file:  `{"queues":[{"name":"q","vhost":"/"}],"bindings":[{"source":"","vhost":"/","destination":"q","destination_type":"queue","routing_key":"k"}]}`,
			makes: `"bindings":[]`, warns: "takes no bindings",
		},
		"a queue that exists": {
			before: `{"queues":[{"name":"q","vhost":"/"}]}`, file: `{"queues":[{"name":"q","vhost":"/","arguments":{"x-max-length":1}}]}`,
			makes: classicQ, warns: "exists with other settings, which stay: inequivalent arg 'x-max-length'",
		},
		"an exchange that exists": {
			before: `{"exchanges":[{"name":"x","vhost":"/","type":"topic"}]}`, file: `{"exchanges":[{"name":"x","vhost":"/","type":"fanout"}]}`,
			makes: `"type":"topic"`, warns: "inequivalent arg 'type'",
		},
		"default_queue_type outside metadata": {
			file:  `{"vhosts":[{"name":"/","default_queue_type":"quorum"}],"queues":[{"name":"q","vhost":"/"}]}`,
			makes: classicQ, warns: "only inside 'metadata'",
		},
		"empty metadata wins": {
			file:  `{"vhosts":[{"name":"v","description":"outer","tags":"outer","metadata":{"description":"","tags":[]}}]}`,
			makes: `"name":"v"`, lacks: "outer",
		},
		"options are reset": {
			before: protected, file: `{"vhosts":[{"name":"/"}]}`,
			makes: `{"description":"","tags":[],"default_queue_type":"classic","protected_from_deletion":true}`,
		},
		"protection stays":    {before: protected, file: `{"vhosts":[{"name":"/","metadata":{"description":"new"}}]}`, makes: `"protected_from_deletion":true`},
		"protection is ended": {before: protected, file: `{"vhosts":[{"name":"/","metadata":{"protected_from_deletion":false}}]}`, lacks: "protected"},
		"limits of a vhost":   {file: `{"vhosts":[{"name":"v","limits":{"max-queues":5}}]}`, lacks: "max-queues", warns: "member 'limits'"},
		"a target keeps its options": {
			into: "/", file: `{"metadata":{"default_queue_type":"quorum"},"queues":[{"name":"q"}]}`,
			makes: classicQ, warns: "takes only what goes inside it",
		},
		"a whole broker into a target": {
			into: "/", file: `{"users":[{"name":"stranger","tags":""}],"queues":[{"name":"p","vhost":"a"},{"name":"q","vhost":"b"}]}`,
			makes: classicQ, lacks: "stranger", warns: "member 'users'|all go into '/'",
		},
		"administrator": {file: `{"users":[{"name":"u","administrator":true}]}`, makes: `"tags":["administrator"],"limits":{}}],"vhosts"`},
		"a new user's permissions": {
			file:  `{"users":[{"name":"u","tags":"","permissions":{"/":{"configure":"a","write":"b","read":"c"}}}]}`,
			makes: `{"user":"u","vhost":"/","configure":"a","write":"b","read":"c"}`,
		},
		"an old user's permissions": {
			before: `{"users":[{"name":"u","tags":""}]}`, file: `{"users":[{"name":"u","tags":"","permissions":{"/":{"configure":"a","write":"b","read":"c"}}}]}`,
			lacks: `"user":"u"`, warns: "the user exists",
		},
		"a hash of no password": {
			file:  `{"users":[{"name":"u","tags":"","password_hash":"c2hvcnQ="}]}`,
			makes: `{"name":"u","password_hash":"",`, warns: "no password can match it",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t)
			if test.before != "" {
				s.takes(test.before, "")
			}
			report, err := s.load(test.file, definitions.Options{VHost: test.into})
			check.OK(t, err)
			made := s.export("")
			has(t, made, test.makes)
			if test.lacks != "" && strings.Contains(made, test.lacks) {
				t.Errorf("%s is in\n%s", test.lacks, made)
			}
			warns := strings.FieldsFunc(test.warns, func(r rune) bool { return r == '|' })
			has(t, fmt.Sprint(report.Warnings), warns...)
			check.Equal(t, len(report.Warnings), len(warns))
		})
	}
}

func TestExportsBringNoWarnings(t *testing.T) {
	t.Parallel()
	s := start(t)
	quiet := func(text, vhost string) {
		report, err := s.load(text, definitions.Options{VHost: vhost})
		check.OK(t, err)
		check.Equal(t, report.Warnings, []definitions.Remark{})
	}
	quiet(sample(t, "rabbitmq4"), "")
	quiet(s.export(""), "")
	quiet(s.export("shop"), "shop")
}

func TestTracingIsRefusedAndNotIgnored(t *testing.T) {
	t.Parallel()
	check.Mentions(t, check.Err(start(t).load(`{"vhosts":[{"name":"v","tracing":true}]}`, definitions.Options{})), "no firehose")
}

func TestConsistentHashingNamesTheQueuesToDrain(t *testing.T) {
	t.Parallel()
	s := start(t)
	report, err := s.load(`{"queues":[{"name":"a"},{"name":"b"},{"name":"other"}],
		"exchanges":[{"name":"shards","type":"x-consistent-hash"},{"name":"plain","type":"fanout"},
			{"name":"later","type":"x-delayed-message","arguments":{"x-delayed-type":"x-consistent-hash"}}],
		"bindings":[{"source":"shards","destination":"a","destination_type":"queue","routing_key":"1"},
			{"source":"shards","destination":"b","destination_type":"queue","routing_key":"1"},
			{"source":"later","destination":"plain","destination_type":"exchange","routing_key":"1"},
			{"source":"plain","destination":"other","destination_type":"queue"}]}`, definitions.Options{VHost: "/"})
	check.OK(t, err)
	check.Equal(t, len(report.Warnings), 2)
	has(t, report.Warnings[0].String(), "exchange 'shards'", "drain its queues", ": 'a', 'b'")
	has(t, report.Warnings[1].String(), "exchange 'later'", ": those behind exchange 'plain'")

	// The way back has the same risk, and one Leveret places keys as another does.
	text := s.export("")
	has(t, text, "exchange 'shards' in vhost '/' will place keys in other queues in RabbitMQ")
	report, err = start(t).load(text, definitions.Options{})
	check.OK(t, err)
	check.Equal(t, len(report.Warnings), 0)
}

func TestStartWarnsOfAQueueThatExistsWithOtherSettings(t *testing.T) {
	t.Parallel()
	var log check.Log
	config := server.Config{DataDir: t.TempDir(), Definitions: server.Definitions{Path: filepath.Join(t.TempDir(), "definitions.json")}}
	config.Broker.Logger = slog.New(slog.NewTextHandler(&log, nil))
	var made string
	for _, file := range []string{
		`{"queues":[{"name":"q","vhost":"/","arguments":{"x-max-length":1}}]}`,
		`{"queues":[{"name":"q","vhost":"/","arguments":{"x-max-length":2}}],
		  "bindings":[{"source":"amq.direct","vhost":"/","destination":"q","destination_type":"queue","routing_key":"new"}]}`,
	} {
		check.OK(t, os.WriteFile(config.Definitions.Path, []byte(file), 0o600))
		n, err := server.Start(config)
		check.OK(t, err)
		made = site{n.Broker, t}.export("")
		check.OK(t, n.Close())
	}
	has(t, made, `"x-max-length":1`, `"routing_key":"new"`)
	has(t, log.String(), "level=WARN", "queue 'q' in vhost '/'", "inequivalent arg 'x-max-length'")
}
