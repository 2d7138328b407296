//go:build e2e

package e2e_test

import (
	"bytes"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
)

var (
	migrateFrom     = flag.String("migrate-from", "", "HOST:PORT of a RabbitMQ with the user guest and nothing of value, to migrate. Debian's Python must find Celery, as by PYTHONPATH")
	migrateFromHTTP = flag.String("migrate-from-http", "", "HOST:PORT of its management API")
)

// A celeryApp is one virtual host's publisher and workers.
type celeryApp struct {
	t                     *testing.T
	vhost, queueType, dir string

	publisher *exec.Cmd
	orders    io.WriteCloser
	sent      bytes.Buffer
}

func (a *celeryApp) url(addr string) string { return "amqp://guest:guest@" + addr + "/" + a.vhost }

func (a *celeryApp) command(addr, done string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(a.t.Context(), "/usr/bin/python3", append([]string{"-B"}, args...)...)
	cmd.Dir, cmd.Stderr = "testdata", a.t.Output()
	cmd.Env = append(os.Environ(), "BROKER="+a.url(addr), "QUEUE_TYPE="+a.queueType, "DONE="+filepath.Join(a.dir, done), "C_FORCE_ROOT=1")
	a.t.Cleanup(func() { _ = cmd.Wait() }) // killed by now, or already waited for
	return cmd
}

// work starts a worker, which notes its tasks in a file of its name.
func (a *celeryApp) work(addr, name string) *exec.Cmd {
	worker := a.command(addr, name, "-m", "celery", "-A", "celery_tasks", "--quiet", "worker", "--pool", "solo", "--hostname", name, "--without-mingle")
	check.OK(a.t, worker.Start())
	return worker
}

func (a *celeryApp) publish(addr string) {
	a.publisher = a.command(addr, "", "celery_tasks.py")
	a.publisher.Stdout = &a.sent
	var err error
	a.orders, err = a.publisher.StdinPipe()
	check.OK(a.t, err)
	check.OK(a.t, a.publisher.Start())
}

func (a *celeryApp) done(workers ...string) map[string]bool {
	tasks := map[string]bool{}
	for _, worker := range workers {
		text, _ := os.ReadFile(filepath.Join(a.dir, worker)) // there is none before its first task
		for task := range strings.FieldsSeq(string(text)) {
			tasks[task] = true
		}
	}
	return tasks
}

func (a *celeryApp) awaitMore(worker string) {
	enough := len(a.done(worker)) + 20
	check.Eventually(a.t, worker+" does tasks of "+a.vhost, func() bool { return len(a.done(worker)) >= enough })
}

// addVHost makes one that is deleted when the test ends.
func addVHost(t *testing.T, api *nettest.Caller, prefix string) string {
	name := prefix + rand.Text()
	api.Gets(201, "PUT vhosts/"+name, "{}", "Content-Type: application/json")
	t.Cleanup(func() { // by now the test's context has ended
		request, err := http.NewRequest(http.MethodDelete, api.Site+"vhosts/"+name, nil)
		check.OK(t, err)
		request.SetBasicAuth("guest", "guest")
		response, err := http.DefaultClient.Do(request)
		check.OK(t, err)
		response.Body.Close()
	})
	return name
}

func TestMigrateARabbitMQWhileCeleryRuns(t *testing.T) {
	if *migrateFrom == "" {
		t.Skip("it needs -migrate-from and -migrate-from-http")
	}
	api := nettest.Call(t, "http://"+*migrateFromHTTP+"/api/")
	api.User = "guest"
	server := leveret.Serve(t, t.TempDir(), "--log-level", "warn")
	here := "http://" + server.AwaitHTTP()
	migrate := func(flags ...string) {
		t.Log(run(t, string(leveret), append([]string{"migrate", "--url", here, "--from", "http://" + *migrateFromHTTP}, flags...)...))
	}
	apps := []*celeryApp{
		{t: t, vhost: addVHost(t, api, "shop-"), queueType: "classic", dir: t.TempDir()},
		{t: t, vhost: addVHost(t, api, "billing-"), queueType: "quorum", dir: t.TempDir()},
	}
	var oldWorkers []*exec.Cmd
	for _, a := range apps {
		oldWorkers = append(oldWorkers, a.work(*migrateFrom, "old"))
		a.publish(*migrateFrom)
	}
	archive := "/" + addVHost(t, api, "archive-")
	source := amqptest.Dial(t, "amqp://guest:guest@"+*migrateFrom+archive)
	source.Queue("log", amqp.Table{"x-queue-type": "stream"})
	source.Queue("backlog", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 0})
	source.Fill("backlog", "a b c")

	// The stream's publisher goes to the broker that it was last given, and stops at nil.
	logTo, logged := make(chan *amqptest.Client), new(atomic.Int64)
	go func() {
		for c := source; c != nil; {
			confirm, err := c.PublishWithDeferredConfirm("", "log", false, false, amqptest.Text(fmt.Sprint(logged.Load())))
			if err != nil || !confirm.Wait() {
				return // and the test fails for want of a receiver
			}
			logged.Add(1)
			select {
			case c = <-logTo:
			case <-time.After(10 * time.Millisecond): // its pace
			}
		}
	}()
	redirectLog := func(c *amqptest.Client) {
		select {
		case logTo <- c:
		case <-time.After(check.Patience):
			t.Fatal("a publish to the stream failed")
		}
	}
	for _, a := range apps {
		a.awaitMore("old")
	}

	migrate("--dry-run")
	migrate()
	for i, a := range apps {
		a.work(server.Addr, "new")
		check.OK(t, oldWorkers[i].Process.Signal(syscall.SIGTERM))
	}
	for i, a := range apps {
		check.OK(t, oldWorkers[i].Wait())
		a.awaitMore("new") // over the link
	}
	migrate("--status")
	target := amqptest.Dial(t, "amqp://guest:guest@"+server.Addr+archive)
	redirectLog(target)
	for _, a := range apps {
		check.OK(t, check.Err(fmt.Fprintln(a.orders, a.url(server.Addr))))
		a.awaitMore("new")
	}
	migrate("--finish")

	for _, a := range apps {
		a.awaitMore("new")
		check.OK(t, a.orders.Close())
		check.OK(t, a.publisher.Wait())
		sent, err := strconv.Atoi(strings.TrimSpace(a.sent.String()))
		check.OK(t, err)
		check.Eventually(t, "every task of "+a.vhost+" finishes", func() bool { return len(a.done("old", "new")) == sent })
		t.Logf("%s queue: %d tasks, %d done at RabbitMQ and %d at Leveret", a.queueType, sent, len(a.done("old")), len(a.done("new")))
	}
	redirectLog(nil)
	target.Holds("backlog", "a b c")
	check.Equal(t, int64(target.Depth("log")), logged.Load())
	check.OK(t, target.Qos(int(logged.Load()), 0, false))
	deliveries, entries := amqptest.Consume(t, target.Channel, "log", "", amqp.Table{"x-stream-offset": "first"}), map[string]bool{}
	for range logged.Load() {
		entries[string(check.Receive(t, deliveries).Body)] = true
	}
	check.Equal(t, int64(len(entries)), logged.Load())
	check.Equal(t, run(t, string(leveret), "shovel", "list", "--json", "--url", here), "[]\n")
	t.Logf("stream: %d messages", len(entries))
}
