package cli_test

import (
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func withEvents(t *testing.T) shell {
	t.Parallel()
	s := open(t)
	s.run("stream declare events --max-age 7D --max-bytes 1GiB")
	s.dial().Fill("events", "a b c")
	return s
}

func TestStreamsAreDeclaredListedAndSearched(t *testing.T) {
	s := withEvents(t)
	s.run("queue declare plain")
	s.run("stream declare bills --keys eu,us --max-bytes 1MiB")
	s.run("stream list").says("/ bills-eu 0 0 - - 0", "/ events 3 3 0 2 0").lacks("plain")
	s.run("stream list --json").says(`"x-max-age": "7D"`, `"x-max-length-bytes": 1073741824`, `"x-max-length-bytes": 1048576`)
	s.fails("stream declare other --max-age soon").says("x-max-age")

	s.run("queue peek events --offset 1 -n 1").says("OFFSET EXCHANGE", "1 - events false 1 b", "there are more")
	s.run("queue find events --offset 2").says("OFFSET HANDLE", "found 1 message among 1")
	s.run("queue find events --offset 1h30m --body b").says("found 1 message among 3")
	s.exits(2, "queue peek events --offset frist").says("is not first, last")
	s.fails("queue peek plain --offset 0").says("is not a stream")
}

func TestConsumeReadsAStreamToItsEnd(t *testing.T) {
	s := withEvents(t)
	reads := func(flags, want string) {
		t.Helper()
		check.Equal(t, s.run("consume events --ack-unread "+flags).text(), want)
	}
	s.fails("consume events --ack-unread").says("is a stream, so say where to begin")
	reads("--offset 1", "b c")
	reads("--offset next", "")
	reads("--offset 1h --follow -n 2", "a b")

	reads("--name billing -n 1", "a")
	s.run("stream offsets events").says("billing 1 2 0")
	reads("--name billing --offset first", "b c")
	reads("--name billing", "")
	s.run("stream set-offset events billing last")
	reads("--name billing", "c")
	s.run("stream delete-offset events billing")
	s.fails("stream delete-offset events billing").says("no stored offset")
}

func TestQueueCopyReadsAStream(t *testing.T) {
	s := withEvents(t)
	s.run("queue declare q")
	line := "queue copy events --into q --from " + s.amqpURL()
	s.fails(line + " --move").says("leave out --move")
	s.fails(line + " --offset 9").says("past the end")
	s.run(line+" --offset 1").says("copied 2 of 2", "go on with --offset 3")
	s.fails("queue copy q --into events --offset 0 --from " + s.amqpURL()).says("not known to be a stream")
	s.dial().Holds("q", "b c")
}
