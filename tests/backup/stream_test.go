package backup_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/cli/inspect"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

func readAs(t *testing.T, c *amqptest.Client, name string) (*amqp.Channel, <-chan amqp.Delivery) {
	ch := c.Open()
	check.OK(t, ch.Qos(4, 0, false))
	return ch, amqptest.Consume(t, ch, "s", "", amqp.Table{"x-stream-offset": "first", "x-stream-consumer-name": name})
}

// hasVolume goes by size: a volume has 32 MiB, and any other segment about 8.
func hasVolume(t *testing.T, dir string) bool {
	files, err := os.ReadDir(filepath.Join(dir, "segments"))
	check.OK(t, err)
	return slices.ContainsFunc(files, func(f fs.DirEntry) bool {
		info, err := f.Info() // it may have been removed
		return err == nil && info.Size() > 30<<20
	})
}

func TestABackupHasALongStreamWithItsOffsetsAndIDs(t *testing.T) {
	t.Parallel()
	const messages, size = 100, 1 << 20
	numbered := func(n int) amqp.Publishing {
		return amqp.Publishing{MessageId: strconv.Itoa(n), Body: bytes.Repeat([]byte{byte(n)}, size)}
	}
	b := leverettest.Start(t)
	c := amqptest.Dial(t, b.AMQPURL())
	c.Queue("s", amqp.Table{"x-queue-type": "stream", "x-deduplication-window": 3_600_000})
	for n := range messages {
		c.Send("", "s", numbered(n))
	}
	ch, deliveries := readAs(t, c, "billing")
	for range 3 {
		check.OK(t, check.Receive(t, deliveries).Ack(false))
	}
	check.OK(t, ch.Close())
	c.Send("", "s", numbered(messages)) // whose confirm comes after the offset is on disk
	check.Eventually(t, "the oldest messages are in a volume", func() bool { return hasVolume(t, b.DataDir()) })

	restored := start(t, download(t, b.HTTPAddr()))
	c = amqptest.Dial(t, restored.AMQPURL())
	c.Send("", "s", numbered(0))
	c.Send("", "s", numbered(messages+1))
	_, deliveries = readAs(t, c, "billing")
	for n := 3; n <= messages+1; n++ {
		d := check.Receive(t, deliveries)
		check.Equal(t, d.Headers["x-stream-offset"], any(int64(n)))
		check.Equal(t, bytes.Equal(d.Body, numbered(n).Body), true)
		check.OK(t, d.Ack(false))
	}

	restored.Stop()
	disk, err := vfs.OpenDiskToRead(restored.DataDir())
	check.OK(t, err)
	report, err := inspect.Check(disk)
	check.OK(t, err)
	check.Equal(t, report.String(), "no damage: 1 queue, 102 messages\n")
}
