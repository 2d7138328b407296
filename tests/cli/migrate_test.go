package cli_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestShovelsAndFederation(t *testing.T) {
	t.Parallel()
	s := open(t)
	c := s.dial()
	c.Queue("a", nil)
	c.Fill("a", "m")
	s.run("shovel set s src-queue=a dest-queue=b dest-uri=amqp:// src-uri=amqp://guest@"+s.amqp, "--src-password-file", s.file("guest\n"))
	check.Eventually(t, "the shovel runs", func() bool { return c.Depth("a") == 0 })
	s.run("shovel list").says("/ s amqp://" + s.amqp + " amqp:// running")
	s.run("shovel show s").says("guest:xxxxx@").lacks("guest:guest")
	s.run("definitions export").says("in place of its password").lacks("guest:guest")
	s.run("definitions export --with-passwords").says("guest:guest")
	s.run("shovel restart s")
	s.run("shovel delete s")
	s.fails("shovel set s src-uri=amqp:// dest-uri=amqp:// src-queue=a ack_mode=on-confirm").says("'ack_mode'")

	s.run("federation upstream set u uri=amqp://guest:guest@" + s.amqp + " queue=a")
	s.run("federation upstream-set set some u")
	s.run("policy set f ^b$ federation-upstream-set=some")
	s.run("federation upstream list").says("/ u guest", "guest:xxxxx@").lacks("guest:guest")
	s.run("federation list").says("/ - b u")
	s.fails("federation restart none").says("no federation link")
	s.run("federation upstream-set delete some")
	s.run("federation list").lacks("b u")
}

func TestAnInterruptedMigrationSaysHowToGoOn(t *testing.T) {
	t.Parallel()
	asked := make(chan struct{}, 1)
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		<-r.Context().Done()
	}))
	t.Cleanup(silent.Close)
	var stderr strings.Builder
	cmd := open(t).command("migrate --from " + silent.URL)
	cmd.Stderr = &stderr
	check.OK(t, cmd.Start())
	check.Receive(t, asked)
	check.OK(t, cmd.Process.Signal(os.Interrupt))
	_ = cmd.Wait() // it fails, and says why
	outcome{t: t, stderr: stderr.String()}.says("interrupted; run the same command again")
}

func TestMigrate(t *testing.T) {
	t.Parallel()
	old, s := open(t), open(t)
	old.reading(`{"vhosts":[{"name":"a shop@home"}],
		"queues":[{"vhost":"a shop@home","name":"idle","arguments":{"x-queue-type":"quorum"}},{"vhost":"/","name":"brief","auto_delete":true}],
		"parameters":[{"vhost":"/","component":"shovel","name":"own","value":{"src-uri":"amqp://","src-queue":"x","dest-uri":"amqp://","dest-queue":"y"}}]}`).
		run("definitions import -")
	source, shop := old.dial(), amqptest.Dial(t, old.amqpURL()+"a%20shop%40home")
	source.Bound("work", "amq.topic", "#")
	source.Queue("log", amqp.Table{"x-queue-type": "stream"})
	source.Send("amq.topic", "eu.1", amqp.Publishing{Body: []byte("a"), UserId: "guest"})
	source.Fill("log", "one")
	source.Fill("brief", "b")
	shop.Fill("idle", "i j")
	own, err := source.QueueDeclare("", false, true, false, false, nil)
	check.OK(t, err)
	check.OK(t, source.QueueBind(own.Name, "", "amq.fanout", false, nil))
	migrate := "migrate --from http://" + old.http + " "

	s.fails("migrate --from http://" + s.http).says("the same broker")
	s.run(migrate+"--dry-run").says("would import", "copy 1 stream", "queue 'brief' in vhost '/': it is auto-delete", "shovel 'own'")
	s.run("queue list").lacks("work")
	s.run(migrate).says("linked 4 queues", "copied 1 message of queue 'log'")
	s.run("shovel list").says("migrate:work").lacks("own")
	s.run("queue list").lacks(own.Name)
	check.Equal(t, source.Depth("work"), 1)

	// A consumer moves first, and gets what was published there as it was.
	target := s.dial()
	deliveries := amqptest.Consume(t, target.Channel, "work", "", nil)
	d := amqptest.Gets(t, deliveries, "a")[0]
	check.Equal(t, []any{d.Exchange, d.RoutingKey, d.UserId, len(d.Headers)}, []any{"amq.topic", "eu.1", "guest", 0})
	source.Fill("log", "two")
	s.run(migrate+"--status").says("a shop@home idle 2 0 0 0 running 0", "copied up to 1")

	straggler := source.Open()
	amqptest.Consume(t, straggler, "work", "", nil)
	s.fails(migrate+"--finish").says("queue 'work' in vhost '/' still has 1 consumer", "still linked")
	check.OK(t, straggler.Close())
	source.Fill("work", "c")
	amqptest.Gets(t, deliveries, "c")

	source.Fill("log", "three")
	s.run(migrate+"--finish").says("removed the links", "now run here too")
	s.run("shovel list").says("own").lacks("migrate:")
	s.run("user list").lacks("leveret-migrate")
	amqptest.Dial(t, s.amqpURL()+"a%20shop%40home").Holds("idle", "i j")
	target.Holds("brief", "b")
	check.Equal(t, []int{target.Depth("log"), source.Depth("log"), source.Depth("brief"), shop.Depth("idle")}, []int{3, 3, 0, 0})
}

func TestMigrateCopiesAStreamThatWasDeclaredAnewFromItsStart(t *testing.T) {
	t.Parallel()
	old, s := open(t), open(t)
	source := old.dial()
	for _, step := range [][2]string{{"a b", "copied 2 messages"}, {"c d e", "copied 3 messages"}, {"f", "copied 1 message"}} {
		check.OK(t, check.Err(source.QueueDelete("log", false, false, false)))
		source.Queue("log", amqp.Table{"x-queue-type": "stream"})
		source.Fill("log", step[0])
		s.run("migrate --from http://" + old.http).says(step[1])
	}
	check.Equal(t, s.dial().Depth("log"), 6)
}

func TestAFlagThatWouldDoNothingIsRefused(t *testing.T) {
	t.Parallel()
	s := open(t)
	migrate := "migrate --from http://" + s.http
	s.fails(migrate + " --force").says("--force is for --finish")
	s.fails(migrate + " --status --allow-gaps").says("--allow-gaps is for")
	s.fails(migrate + " --cancel --skip-refused").says("--skip-refused is for")
	s.fails("queue copy q --allow-delete --from " + s.amqpURL()).says("--allow-delete is for --subscribe")
	s.fails("consume q --allow-delete").says("--allow-delete is for --follow")
}
