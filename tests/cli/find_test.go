package cli_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestFindAndActOnTheMatches(t *testing.T) {
	t.Parallel()
	s := open(t)
	c := s.dial()
	c.Queue("orders", nil)
	c.Queue("later", nil)
	c.Fill("orders", "order-4711 order-4712 refund-1 refund-2 \x1b[2Jnote")
	table := s.run("queue find orders 4711 --since 1h").says("ready", "order-4711", "found 1 message among 5")
	handle := strings.Fields(strings.Split(table.stdout, "\n")[1])[0]
	s.run("queue find orders note").lacks("\x1b")

	dir := filepath.Join(t.TempDir(), "found")
	s.run("queue find orders --handle", handle, "--save", dir).says("saved 1 message")
	body, err := os.ReadFile(filepath.Join(dir, handle+".body"))
	check.OK(t, err)
	check.Equal(t, string(body), "order-4711")

	s.fails("queue find orders --delete").says("needs a condition")
	s.fails("queue find orders --delete --id", "").says("is empty")
	s.run("queue find orders --delete --handle", handle).says("deleted 1 message")
	s.fails("queue find orders --delete --handle", handle).says("search again")
	s.run("queue find orders --body refund --move-to later").says("moved 2 messages")
	s.run("queue find orders 4712 --republish").says("republished 1 message")
	c.Holds("later", "refund-1 refund-2")
	c.Holds("orders", "order-4712 \x1b[2Jnote order-4712")
}

func TestTablesShowBodiesAsTheyAreMeantToBeRead(t *testing.T) {
	t.Parallel()
	s := open(t)
	c := s.dial()
	c.Queue("q", nil)
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	for i := range 5000 {
		fmt.Fprint(w, "line ", i, ", ")
	}
	check.OK(t, w.Close())
	c.Send("", "q", amqp.Publishing{ContentEncoding: "gzip", Body: zipped.Bytes()})
	c.Send("", "q", amqp.Publishing{ContentType: "text/plain; charset=iso-8859-1", Body: []byte("Gr\xfc\xdfe")})
	c.Send("", "q", amqp.Publishing{ContentEncoding: "gzip", Body: []byte("not packed at all")})
	for _, command := range []string{"queue find q", "queue peek q"} {
		s.run(command).says("line 0, line 1, ", "line 9, …", "Grüße", "not packed at all").lacks("Grüße…", "all…")
		s.run(command, "--truncate", "10").says("line 0, li…", "not packed…")
	}

	c.Exchange("later", "x-delayed-message", amqp.Table{"x-delayed-type": "fanout"})
	c.Bound("reminders", "later", "")
	c.Send("later", "", amqp.Publishing{Headers: amqp.Table{"x-delay": 3_600_000}})
	s.run("exchange find later").says("DUE").lacks("ARRIVED")
}
