//go:build linux

package pressure_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// BenchmarkLongStream shows that what a stream costs in memory, at a start and for a seek does not follow its length.
func BenchmarkLongStream(b *testing.B) {
	for _, gib := range []int{2, 20} {
		b.Run(fmt.Sprintf("%dGiB", gib), func(b *testing.B) {
			t := newTrial(b, 50*gib)
			t.start()
			longStream(t)
			t.checkPeak()
			b.ReportMetric(0, "ns/op")
		})
	}
}

// longStream has 2 GiB at its full size.
func longStream(t *trial) {
	count := t.scaled(2 << 20)
	t.declare(t.dial(1), name(0), field.Table(nil).Append("x-queue-type", field.String("stream")))
	began := time.Now()
	t.deal(1, count, kib)
	filling := time.Since(began)
	t.report(filling.Seconds(), "fill-s")
	t.report(float64(t.bytesOnDisk())/mib, "disk-MiB")

	t.restartAt(time.Now())
	t.report(t.startTook.Seconds()*1000, "start-ms")
	t.atMost("read-at-start", t.readAtStart, 32*mib)
	t.reportResident("resident-at-start")

	t.seek("offset", func(share float64) field.Value { return field.Int(int64(share * float64(count))) })
	t.seek("time", func(share float64) field.Value {
		return field.Timestamp(began.Add(time.Duration(share * 0.9 * float64(filling))).Unix())
	})
	t.readSideBySide(100, count)
	t.reportResident("resident-after-reading")
}

func (t *trial) reportResident(what string) {
	status, err := t.process().NewStatus()
	check.OK(t, err)
	t.report(float64(status.VmRSS)/mib, what+"-MiB")
}

func (t *trial) readFrom(start field.Value, prefetch int) *amqpclient.Conn {
	c := t.dial(prefetch + 1)
	call[*wire.BasicQosOk](t, c, &wire.BasicQos{PrefetchCount: uint16(prefetch)})
	call[*wire.BasicConsumeOk](t, c, &wire.BasicConsume{Queue: name(0), Arguments: field.Table(nil).Append("x-stream-offset", start)})
	return c
}

// seek takes one message from each of many places, and bounds what the broker reads for one.
// That is the median, since what the broker reads in the background counts too.
func (t *trial) seek(by string, place func(share float64) field.Value) {
	const seeks = 50
	var read []int
	for i := range seeks {
		before := t.bytesRead()
		c := t.readFrom(place(float64(i)/seeks), 1)
		t.numberOf(t.next(c), kib)
		check.OK(t, c.Close())
		read = append(read, t.bytesRead()-before)
	}
	slices.Sort(read)
	t.atMost("read-to-seek-by-"+by, read[seeks/2], mib/2)
}

// readSideBySide spreads readers over the stream. Each reads up to 20 MiB, and all have messages on their way at once.
func (t *trial) readSideBySide(readers, count int) {
	const prefetch, batch = 200, 100
	apart, began := count/readers, time.Now()
	each := min(apart, 20<<10) / batch * batch
	var connections []*amqpclient.Conn
	for i := range readers {
		connections = append(connections, t.readFrom(field.Int(int64(i*apart)), prefetch))
	}
	for done := 0; done < each; done += batch {
		for i, c := range connections {
			for n := range batch {
				check.Equal(t, t.numberOf(t.next(c), kib), i*apart+done+n)
			}
			c.Send(&wire.BasicAck{DeliveryTag: uint64(done + batch), Multiple: true})
			c.Flush()
		}
	}
	t.report(float64(readers*each)/time.Since(began).Seconds(), "read/s")
}
