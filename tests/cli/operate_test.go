package cli_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

// fill puts the numbers below n in a new queue, and returns them as words.
func fill(t *testing.T, c *amqptest.Client, queue string, n int) []string {
	c.Queue(queue, nil)
	words := make([]string, n)
	for i := range words {
		words[i] = strconv.Itoa(i)
		check.OK(t, c.Publish("", queue, false, false, amqp.Publishing{Body: []byte(words[i])}))
	}
	check.Equal(t, c.Depth(queue), n)
	return words
}

// peeked returns the bodies of all of a queue's ready messages.
func (s shell) peeked(queue string) (bodies []string) {
	for line := range strings.Lines(s.run("queue peek --count 0 --json", queue).stdout) {
		var m struct{ Payload string }
		check.OK(s.t, json.Unmarshal([]byte(line), &m))
		bodies = append(bodies, m.Payload)
	}
	return bodies
}

func TestEvents(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.run("queue declare", "q\x1b[2J")
	s.run("queue declare orders")
	s.run("publish orders a")
	s.run("queue delete orders")
	s.run("events orders").says("created queue 'orders' in vhost '/': it was declared",
		"deleted queue 'orders' in vhost '/', with 1 message: a client or an operator asked for it (user 'guest'").lacks("[2J")
	s.run("events --search Q --kind queue").says(`'q\x1b[2J'`).lacks("\x1b", "orders")
	s.run("events --count 1 --json").says(`[ { "id":`, `"action": "deleted"`).lacks("created")
	check.Equal(t, s.run("events --vhost other --json").stdout, "[]\n")
	s.fails("events --kind binding").says("is not one of")
	s.fails("queue purge orders").says("no queue 'orders' in vhost '/'; deleted at")

	cmd := s.command("events --follow --count 1")
	out, err := cmd.StdoutPipe()
	check.OK(t, err)
	check.OK(t, cmd.Start())
	lines := bufio.NewScanner(out)
	next := func(want string) {
		lines.Scan()
		outcome{t, lines.Text(), ""}.says(want)
	}
	next("deleted queue 'orders'")
	c := s.dial()
	for _, name := range []string{"a", "b", "c"} { // more than --count
		c.Queue(name, nil)
	}
	for _, name := range []string{"a", "b", "c"} {
		next("created queue '" + name)
	}
	check.OK(t, cmd.Process.Signal(os.Interrupt))
	check.Equal(t, lines.Scan(), false)
	check.OK(t, cmd.Wait())
}

func TestFollowingEventsOutlastsARestart(t *testing.T) {
	t.Parallel()
	b := leverettest.Start(t)
	s := shell{t: t, env: []string{"LEVERET_URL=http://" + b.HTTPAddr()}}
	amqptest.Dial(t, b.AMQPURL()).Queue("before", nil)
	cmd := s.command("events --follow --kind queue")
	out, err := cmd.StdoutPipe()
	check.OK(t, err)
	cmd.Stderr = cmd.Stdout
	check.OK(t, cmd.Start())
	lines := bufio.NewScanner(out)
	next := func(want string) {
		lines.Scan()
		outcome{t, lines.Text(), ""}.says(want)
	}
	next("created queue 'before'")
	b.Stop()
	next("waiting for the broker")
	s.fails("events --follow").says("no answer") // a wrong address is not waited for
	b.Restart()
	amqptest.Dial(t, b.AMQPURL()).Queue("after", nil)
	next("created queue 'after'")
	check.OK(t, cmd.Process.Signal(os.Interrupt))
	check.Equal(t, lines.Scan(), false)
	check.OK(t, cmd.Wait())
}

func TestQueuePeek(t *testing.T) {
	t.Parallel()
	s := open(t)
	c := s.dial()
	c.Queue("q", nil)
	c.Fill("q", "\x1b[2J é b")
	first := s.run("queue peek q --count 2").says(`BODY - q false 4 \x1b[2J - q false 2 é there are more`)
	_, cursor, _ := strings.Cut(first.stderr, "--cursor")
	s.run("queue peek q --cursor"+cursor).says("1 b").lacks("é", "more")
	s.run("queue peek q --truncate 1").says(`\xc3…`)
	c.Holds("q", "\x1b[2J é b")
	check.Equal(t, fill(t, c, "long", 1001), s.peeked("long"))
	s.fails("queue peek absent").says("no queue 'absent'")
}

func TestQueueMove(t *testing.T) {
	t.Parallel()
	s := open(t)
	c := s.dial()
	words := fill(t, c, "q", 2500)
	c.Queue("to", nil)
	c.Queue("small", amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	s.run("queue move q --to to --count 1002").says("moved 1002 messages; 0 stayed")
	s.fails("queue move q --to small").says("moved 1 message; 1497 stayed", "length limit")
	s.fails("queue move q --to-origin --json").says(`"moved": 0, "stayed": 1497`, "not a dead letter")
	check.Equal(t, s.peeked("to"), words[:1002])
	check.Equal(t, s.peeked("q"), words[1003:])
	s.fails("queue move q --to absent").says("no queue 'absent'")
	s.exits(2, "queue move q")
	s.exits(2, "queue move q --to to --to-origin")

	c.Queue("dead", nil)
	c.Queue("work", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	c.Fill("work", "a")
	check.OK(t, c.Hold(c.Channel, "work").Reject(false))
	check.Equal(t, c.Depth("dead"), 1)
	s.run("queue move dead --to-origin").says("moved 1 message;")
	c.Holds("work", "a")
}

func TestAnInterruptedMoveLosesNothingAndCountsTruly(t *testing.T) {
	t.Parallel()
	s := open(t)
	c := s.dial()
	words := fill(t, c, "q", 2500)
	c.Queue("to", nil)
	// The relay holds the answer to the first step until the signal has been sent.
	stepped, signalled := make(chan struct{}, 3), make(chan struct{})
	relay := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { // with no header that would bar guest
		r.SetURL(&url.URL{Scheme: "http", Host: s.http})
	}}
	relay.ModifyResponse = func(r *http.Response) error {
		if r.Request.Method == http.MethodPost {
			stepped <- struct{}{}
			select {
			case <-signalled:
			case <-t.Context().Done():
			}
		}
		return nil
	}
	server := httptest.NewServer(relay)
	t.Cleanup(server.Close)

	var out bytes.Buffer
	cmd := s.command("queue move q --to to --url", server.URL)
	cmd.Stdout = &out
	check.OK(t, cmd.Start())
	check.Receive(t, stepped)
	check.OK(t, cmd.Process.Signal(os.Interrupt))
	close(signalled)
	err := cmd.Wait()
	left := c.Depth("q") // it may take a step more before it sees the signal
	check.Equal(t, err != nil, left > 0)
	check.Equal(t, out.String(), fmt.Sprintf("moved %d messages; %d stayed\n", len(words)-left, left))
	s.run("queue move q --to to")
	check.Equal(t, s.peeked("to"), words)
}

func TestRoute(t *testing.T) {
	t.Parallel()
	s := open(t)
	c := s.dial()
	c.Exchange("front", "topic", amqp.Table{"alternate-exchange": "amq.fanout"})
	c.Exchange("later", "x-delayed-message", amqp.Table{"x-delayed-type": "headers"})
	c.Bound("now\x1b", "front", "a.*")
	c.Queue("then", nil)
	check.OK(t, c.QueueBind("then", "", "later", false, amqp.Table{"n": 1}))
	check.OK(t, c.ExchangeBind("later", "a.#", "front", false, nil))
	check.OK(t, c.ExchangeBind("front", "", "later", false, nil))
	check.Equal(t, s.run("route front a.b --header n=1 --header x-delay=500").stdout, `exchange 'front' (topic)
├─ 'a.#' → exchange 'later' (x-delayed-message): it is delayed by 500 ms
│  ├─ '' → exchange 'front' (not shown again)
│  └─ '' {"n":1} → queue 'then', after 500 ms
└─ 'a.*' → queue 'now\x1b'
reaches 2 queues
`)
	s.fails("route front b").says("matches the key 'b' └─ alternate → exchange 'amq.fanout' (fanout): it has no bindings", "would reach no queue")
	s.run("route front a.b --header n=1.0").says("├─ not to queue 'then': header 'n' is the float 1, not the integer 1")
	s.run("route amq.default then --json").says(`"routed": true`)
	s.run("status").says("Messages ready 0", "Messages delayed 0")
}

func TestCommandsCountDelayedMessagesApart(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.run("queue declare q --auto-delete --arg x-auto-delete-when=drained --arg x-retry-delay=3600000")
	s.run("queue declare to")
	s.run("queue bind q amq.fanout")
	s.run("publish q a b c")
	c := s.dial()
	for range 2 {
		check.OK(t, c.Hold(c.Channel, "q").Reject(true))
	}
	check.OK(t, amqptest.RoundTrip(c.Channel))
	s.run("queue list").says("READY UNACKED DELAYED", "/ q classic running true 1 0 2 0 - bindings,messages")
	s.run("status").says("Messages unacked 0 Messages delayed 2")
	s.run("queue move q --to to").says("moved 1 message; 0 stayed", "2 delayed")
	s.run("publish q d")
	s.run("queue copy q --into to --from", s.amqpURL()).says("copied 1 of 1")
	s.fails("queue delete q --if-empty").says("not empty")
}
