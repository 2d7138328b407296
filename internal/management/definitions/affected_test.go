package definitions_test

import (
	"testing"

	"github.com/leveret-mq/leveret/internal/management/definitions"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestRefusalsAreFollowedToTheirQueues(t *testing.T) {
	t.Parallel()
	const file = `{
		"queues":[{"vhost":"/","name":"mirrored"},{"vhost":"/","name":"behind"},{"vhost":"/","name":"odd","arguments":{"x-queue-type":"delayed"}}],
		"exchanges":[{"vhost":"/","name":"first","type":"x-random"},{"vhost":"/","name":"second","type":"fanout"}],
		"bindings":[{"vhost":"/","source":"second","destination":"behind","destination_type":"queue"},
			{"vhost":"/","source":"first","destination":"second","destination_type":"exchange"}],
		"policies":[{"vhost":"/","name":"ha","pattern":"^m","definition":{"ha-mode":"all","max-length":1}}],
		"parameters":[{"vhost":"/","component":"shovel","name":"s","value":{"src-protocol":"amqp10","dest-queue":"mirrored"}}]}`
	report, err := start(t).load(file, definitions.Options{DryRun: true, SkipRefused: true})
	check.OK(t, err)
	effects, err := definitions.Effects([]byte(file), report.Refused,
		[]definitions.SourceQueue{{VHost: "/", Name: "mirrored", Policy: "ha"}, {VHost: "/", Name: "behind"}, {VHost: "/", Name: "odd"}})
	check.OK(t, err)
	var got []any
	for _, e := range effects {
		check.Equal(t, len(e.Queues), 1)
		got = append(got, e.Queues[0].Name, e.Absent)
	}
	// The policy's key, the exchange, the queue, the binding and the shovel.
	check.Equal(t, got, []any{"mirrored", false, "behind", false, "odd", true, "behind", false, "mirrored", false})
}
