package stream_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// reads polls, since RabbitMQ gathers its figures only now and then.
func (w *world) reads(request string, texts ...string) {
	w.t.Helper()
	var answer string
	defer func() {
		if w.t.Failed() {
			w.t.Logf("the answer was %s", answer)
		}
	}()
	check.Eventually(w.t, request+" has "+strings.Join(texts, " "), func() bool {
		_, answer = w.TryAPI(request, "")
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(answer, text) })
	})
}

func TestTheAPIListsStreamClients(t *testing.T) {
	w := start(t)
	c := w.signIn("guest")
	c.answers(wire.OK, &wire.DeclarePublisher{ID: 3, Name: "p", Stream: "s"})
	c.publish(3, entry(1, "a"))
	c.receives(&wire.PublishConfirm{Publisher: 3, IDs: []uint64{1}})
	c.answers(wire.OK, &wire.Subscribe{ID: 4, Stream: "s", Start: first, Credit: 10, Properties: properties("name=c")})

	name := c.LocalAddr().String() + " -> " + w.stream
	connection := "stream/connections/V/" + url.PathEscape(name)
	for _, path := range []string{"stream/publishers/V", "stream/publishers/V/s", connection + "/publishers"} {
		w.reads("GET "+path, `"publisher_id":3`, `"reference":"p"`, `"published":1`, `"confirmed":1`, `"errored":0`, `"name":"s"`, `"user":"guest"`)
	}
	for _, path := range []string{"stream/consumers/V", connection + "/consumers"} {
		w.reads("GET "+path, `"subscription_id":4`, `"credits":9`, `"consumed":1`, `"offset":0`, `"offset_lag":0`,
			`"active":true`, `"activity_status":"up"`, `"properties":{"name":"c"}`)
	}

	w.overAMQP()
	var connections []struct{ Name, Protocol string }
	check.OK(t, json.Unmarshal([]byte(w.API("GET stream/connections/V", "")), &connections))
	check.Equal(t, len(connections) > 0, true)
	for _, c := range connections {
		check.Equal(t, c.Protocol, "stream")
	}
	w.API("DELETE "+connection, "")
	check.Equal(t, errors.Is(c.Await(wire.KeyHeartbeat), io.EOF), true)
	check.Eventually(t, "the connection is gone", func() bool {
		status, _ := w.TryAPI("GET "+connection, "")
		return status == http.StatusNotFound
	})
}
