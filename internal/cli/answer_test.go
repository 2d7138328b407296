package cli

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// RabbitMQ lacks some of Leveret's members, has others, and writes an empty object as a list.
func TestListsTakeAnotherBrokersMembers(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `[{"consumer_tag":"t","queue":{"name":"q","vhost":"/"},"channel_details":[],"active":true,"arguments":{"a":null},"own":7}]`)
	}))
	defer server.Close()
	list := func(flags ...string) string {
		var out bytes.Buffer
		check.Equal(t, run(&session{ctx: t.Context(), stdout: &out, stderr: &out}, append([]string{"consumer", "list", "--url", server.URL}, flags...)), 0)
		return strings.Join(strings.Fields(out.String()), " ")
	}
	check.Equal(t, list(), "VHOST QUEUE TAG CHANNEL PREFETCH ACKS ACTIVE LAG / q t - - - true -")
	check.Equal(t, list("--json"),
		`[ { "active": true, "arguments": { "a": null }, "channel_details": [], "consumer_tag": "t", "own": 7, "queue": { "name": "q", "vhost": "/" } } ]`)
}
