package cluster_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

func TestTheGoClientResendsAndReadsAcrossAFailover(t *testing.T) {
	t.Parallel()
	c := leverettest.StartCluster(t, 3)
	ctx, cancel := context.WithTimeout(t.Context(), check.Patience)
	defer cancel()
	leader := c.Leader()
	conn, err := client.Dial(ctx, leader.NativeAddr()+","+c.Followers()[0].NativeAddr(), client.Config{})
	check.OK(t, err)
	defer conn.Close(ctx)
	ch, err := conn.Channel(ctx, "/")
	check.OK(t, err)
	args := client.Args{"x-queue-type": "stream", "x-deduplication-window": "600000"}
	check.OK(t, check.Err(ch.DeclareQueue(ctx, client.Queue{Name: "s", Durable: true, Args: args})))
	reader, err := ch.ReadStream(ctx, "s", client.StreamOptions{})
	check.OK(t, err)

	const count = 2000
	ch.UseResends(time.Minute)
	published := make(chan error, 1)
	go func() {
		p := ch.Producer(client.ProducerOptions{MaxInFlight: 100})
		for n := range count {
			if err := p.Publish(ctx, client.Message{RoutingKey: "s", Body: []byte(strconv.Itoa(n))}); err != nil {
				published <- err
				return
			}
		}
		published <- p.Flush(ctx)
	}()
	for n := range count {
		d, err := reader.Next(ctx)
		check.OK(t, err)
		check.Equal(t, string(d.Body), strconv.Itoa(n))
		check.Equal(t, d.Offset, uint64(n))
		if n == 100 {
			leader.Crash()
		}
	}
	check.OK(t, <-published)
	info, err := ch.InspectQueue(ctx, "s")
	check.OK(t, err)
	check.Equal(t, info.Messages, count)
}
