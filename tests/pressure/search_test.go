//go:build linux

package pressure_test

import (
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// BenchmarkSearch finds the last of a million messages by a header and deletes it, and then drains the rest.
func BenchmarkSearch(b *testing.B) {
	const count = 1_000_000
	t := newTrial(b, 100)
	t.start()
	t.declareMany(t.dial(1), 1, nil)
	properties := message.Properties{Flags: message.HasDeliveryMode, DeliveryMode: message.PersistentMode}
	t.publish(count, func(c *amqpclient.Conn, n int) {
		properties.SetHeaders(field.Table(nil).Append("order", field.Int(int64(n+1))))
		c.Publish("", name(0), properties.Append(nil), body(n, kib))
	})
	t.restartAt(time.Now())
	url := "http://" + t.server.AwaitHTTP()
	t.command("status", "--url", url) // the first sign-in hashes the password

	t.quiet = &quietPublisher{}
	t.quiet.resume(t)
	start := time.Now()
	said := t.command("queue", "find", name(0), "--header", "order=1000000", "--delete", "--url", url)
	search := time.Since(start).Seconds()
	t.quiet.pause(t)
	t.report(t.quiet.take(1), "slowest-confirm-ms")
	check.Equal(t, strings.Contains(said, "deleted 1 message\n"), true)

	t.quiet = nil
	t.restartAt(time.Now())
	start = time.Now()
	t.drain(name(0), 1, count-1, kib)
	drain := time.Since(start).Seconds()
	t.report(search, "search-s")
	t.report(drain, "drain-s")
	t.report(search/drain, "ratio")
	t.checkPeak()
	b.ReportMetric(0, "ns/op")
}
