package transfer_test

import (
	"testing"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

func TestAMessageKeepsItsChoiceOfPushOrPull(t *testing.T) {
	p := start(t, 0, nil)
	open := func(b *leverettest.Broker) *client.Channel {
		conn, err := client.Dial(t.Context(), b.NativeAddr(), client.Config{})
		check.OK(t, err)
		t.Cleanup(func() { conn.Close(t.Context()) })
		ch, err := conn.Channel(t.Context(), "/")
		check.OK(t, err)
		return ch
	}
	check.OK(t, check.Err(open(p.source).Publish(t.Context(), client.Message{RoutingKey: "q", Choice: client.Pull})))
	p.succeeds(1)
	d, _, err := open(p.destination).Pull(t.Context(), "q", client.PullOptions{})
	check.OK(t, err)
	check.Equal(t, d.Choice, client.Pull)
}
