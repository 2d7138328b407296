package backup_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/leverettest"
)

var backups = flag.Int("backups", 3, "how many backups to take under load, of one node and of a cluster")

// A load sends each numbered message to three queues: one that keeps it, and two that pass it
// on by dead-lettering. Of those, one is deleted as soon as it has, and declared again.
type load struct {
	*amqptest.Client
	confirmed atomic.Int64
}

func passingTo(queue string, ttl int) amqp.Table {
	return amqp.Table{"x-message-ttl": ttl, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
}

func newLoad(t *testing.T, url string) *load {
	l := &load{Client: amqptest.Dial(t, url)}
	l.Exchange("in", "fanout", nil)
	l.Bound("kept", "in", "")
	l.Queue("relay", passingTo("relayed", 30))
	check.OK(t, l.QueueBind("relay", "", "in", false, nil))
	l.Queue("relayed", nil)
	l.Queue("rescued", nil)
	l.Queue("ballast", amqp.Table{"x-max-length": 40})
	return l
}

// step also sends ballast, so that segments come and go.
func (l *load) step(ballast []byte) error {
	const batch = 10
	first := int(l.confirmed.Load())
	temporary := fmt.Sprint("temporary-", first)
	_, err := l.QueueDeclare(temporary, true, false, false, false, passingTo("rescued", 1))
	err = cmp.Or(err, l.QueueBind(temporary, "", "in", false, nil), l.Publish("", "ballast", false, false, amqptest.Text(string(ballast))))
	confirms := make([]*amqp.DeferredConfirmation, batch)
	for i := 0; i < batch && err == nil; i++ {
		confirms[i], err = l.PublishWithDeferredConfirm("in", "", false, false, amqptest.Text(fmt.Sprintf("%0100d", first+i)))
	}
	for i := 0; i < batch && err == nil; i++ {
		if !confirms[i].Wait() {
			return fmt.Errorf("message %d was not confirmed", first+i)
		}
	}
	l.confirmed.Add(batch)
	for rescued := (amqp.Queue{}); err == nil && rescued.Messages < first+batch; {
		rescued, err = l.QueueDeclarePassive("rescued", true, false, false, false, nil)
	}
	return cmp.Or(err, check.Err(l.QueueDelete(temporary, false, false, false)))
}

// during runs the load around take, and returns how many were confirmed before that began.
func (l *load) during(t *testing.T, take func()) (confirmed int) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended, before := make(chan error, 1), l.confirmed.Load()
	go func() {
		var err error
		for ballast := make([]byte, 200<<10); err == nil && ctx.Err() == nil; {
			err = l.step(ballast)
		}
		ended <- err
	}()
	check.Eventually(t, "the load goes on", func() bool { return l.confirmed.Load() > before+20 })
	confirmed = int(l.confirmed.Load())
	take()
	stop()
	check.OK(t, check.Receive(t, ended))
	return confirmed
}

// hasAll allows repeats, since a backup may catch a dead letter in both of its queues.
func hasAll(t *testing.T, url string, count int) {
	t.Helper()
	c := amqptest.Dial(t, url)
	defer c.Conn.Close()
	for _, queue := range []string{"kept", "relayed", "rescued"} {
		deliveries := amqptest.Consume(t, c.Open(), queue, queue, nil)
		for next := 0; next < count; {
			n, err := strconv.Atoi(string(check.Receive(t, deliveries).Body))
			check.OK(t, err)
			if n > next || n < next && queue == "kept" {
				t.Fatalf("%s has message %d where %d should be", queue, n, next)
			}
			next = max(next, n+1)
		}
	}
}

func backUpUnderLoad(t *testing.T, url string, addresses ...string) (file []byte, confirmed int) {
	l := newLoad(t, url)
	for i := range *backups {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			confirmed = l.during(t, func() { file = download(t, addresses[i%len(addresses)]) })
			hasAll(t, start(t, file).AMQPURL(), confirmed)
		})
	}
	return file, confirmed
}

func TestBackupsUnderLoadHaveAllThatWasConfirmedBefore(t *testing.T) {
	t.Parallel()
	b := leverettest.Start(t)
	backUpUnderLoad(t, b.AMQPURL(), b.HTTPAddr())
}

func TestBackupsThroughAnyMemberFoundANewCluster(t *testing.T) {
	t.Parallel()
	nodes := leverettest.StartCluster(t, 3).Nodes
	file, confirmed := backUpUnderLoad(t, nodes[1].AMQPURL(), nodes[0].HTTPAddr(), nodes[1].HTTPAddr(), nodes[2].HTTPAddr())
	founded := leverettest.StartCluster(t, 3, restored(t, file))
	founded.Nodes[1].Wipe()
	hasAll(t, founded.Leader().AMQPURL(), confirmed)
}
