package bridge_test

import (
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
	"github.com/leveret-mq/leveret/leverettest"
)

var (
	rabbitAMQP = flag.String("rabbitmq", "", "HOST:PORT of a RabbitMQ with the shovel and federation plugins and the user guest, to test with as well")
	rabbitHTTP = flag.String("rabbitmq-http", "", "HOST:PORT of its management API")
	secondAMQP = flag.String("rabbitmq2", "", "HOST:PORT of a second RabbitMQ, for the benchmark to shovel from")
	secondHTTP = flag.String("rabbitmq2-http", "", "HOST:PORT of its management API")
)

// password is that of the administrator of every Leveret here, and its name too.
const password = "s3cret"

// A site is a virtual host of some broker.
type site struct {
	t      testing.TB
	broker *leverettest.Broker // nil for RabbitMQ
	api    *nettest.Caller
	addr   string
	vhost  string
}

func withUsers(c *leveret.Config) { c.DefinitionsJSON = nettest.Administrators(password) }

func siteAt(t testing.TB, b *leverettest.Broker) site {
	return site{t, b, caller(t, b.HTTPAddr(), password), b.AMQPAddr(), "/"}
}

func caller(t testing.TB, addr, user string) *nettest.Caller {
	return &nettest.Caller{T: t, Site: "http://" + addr + "/api/", User: user, Transport: &http.Transport{DisableKeepAlives: true}}
}

func start(t testing.TB, options ...func(*leveret.Config)) site {
	return siteAt(t, leverettest.Start(t, append(options, withUsers)...))
}

func rabbit(t testing.TB) site { return rabbitAt(t, *rabbitAMQP, *rabbitHTTP) }

func rabbitAt(t testing.TB, amqpAddr, httpAddr string) site {
	s := site{t, nil, caller(t, httpAddr, "guest"), amqpAddr, "/"}.in("test-" + rand.Text())
	t.Cleanup(func() { s.answers(http.StatusNoContent, "DELETE vhosts/$", "") })
	return s
}

// rabbitInUse keeps scenarios apart. When an upstream is set, RabbitMQ restarts the links
// of every upstream with that name, in any virtual host, and their queues go with their messages.
var rabbitInUse sync.Mutex

// withEachPeer runs a scenario between two Leverets and, if there is one, with a RabbitMQ at either end. The links are set up here.
func withEachPeer(t *testing.T, scenario func(t *testing.T, here, there site)) {
	t.Parallel()
	t.Run("leveret", func(t *testing.T) { scenario(t, start(t), start(t)) })
	if *rabbitAMQP != "" {
		rabbitInUse.Lock()
		defer rabbitInUse.Unlock()
		t.Run("rabbitmq there", func(t *testing.T) { scenario(t, start(t), rabbit(t)) })
		t.Run("rabbitmq here", func(t *testing.T) { scenario(t, rabbit(t), start(t)) })
	}
}

// in makes another virtual host of the same broker.
func (s site) in(vhost string) site {
	s.vhost = vhost
	s.put("vhosts/$", "{}")
	return s
}

// asAnn returns the site for the user ann, whose password is her name.
func (s site) asAnn(tags, permitted string) site {
	const user = "ann"
	var file struct{ Users []map[string]any }
	check.OK(s.t, json.Unmarshal(nettest.Administrators(user), &file))
	s.put("users/"+user, `{"password_hash":%q,"tags":%q}`, file.Users[0]["password_hash"], tags)
	s.put("permissions/$/"+user, `{"configure":%q,"write":%[1]q,"read":%[1]q}`, permitted)
	s.api = caller(s.t, s.broker.HTTPAddr(), user)
	return s
}

func (s site) uri() string {
	return fmt.Sprintf("amqp://%s:%[1]s@%s/%s", s.api.User, s.addr, url.PathEscape(s.vhost))
}

func (s site) local() string { return "amqp:///" + url.PathEscape(s.vhost) }

func (s site) dial() *amqptest.Client { return amqptest.Dial(s.t, s.uri()) }

// path puts the virtual host in place of a $.
func (s site) path(text string) string { return strings.ReplaceAll(text, "$", url.PathEscape(s.vhost)) }

func (s site) answers(status int, request, body string, words ...string) string {
	s.t.Helper()
	answer := s.api.Gets(status, s.path(request), body, "Content-Type: application/json").Body
	for _, word := range words {
		if !strings.Contains(answer, word) {
			s.t.Fatalf("%s: %s lacks %s", request, answer, word)
		}
	}
	return answer
}

func (s site) put(path, format string, args ...any) {
	s.t.Helper()
	answer, err := s.api.Try("PUT "+s.path(path), fmt.Sprintf(format, args...), "Content-Type: application/json")
	if err != nil || answer.Status >= http.StatusMultipleChoices {
		s.t.Fatalf("PUT %s: %v %d %s", path, err, answer.Status, answer.Body)
	}
}

func (s site) awaits(path string, texts ...string) {
	s.t.Helper()
	var answer nettest.Answer
	defer func() {
		if s.t.Failed() {
			s.t.Logf("%s last gave %s", path, answer.Body)
		}
	}()
	for _, text := range texts {
		check.Eventually(s.t, path+" has "+text, func() bool {
			answer, _ = s.api.Try("GET "+s.path(path), "") // there is none during a restart
			return strings.Contains(answer.Body, text)
		})
	}
}

func shovelBody(from, to, keys string) string {
	return fmt.Sprintf(`{"value":{"src-uri":%q,"dest-uri":%q,%s}}`, from, to, keys)
}

const fromQToQ = `"src-queue":"q","dest-queue":"q"`

// shovel sets the shovel s.
func (s site) shovel(from, to, keys string) {
	s.t.Helper()
	s.put("parameters/shovel/$/s", "%s", shovelBody(from, to, keys))
}

// federate makes the queues or exchanges named fed follow an upstream. keys begin with a comma.
func (s site) federate(kind, uri, keys string) {
	s.t.Helper()
	s.put("parameters/federation-upstream/$/u", `{"value":{"uri":%q%s}}`, uri, keys)
	s.put("policies/$/f", `{"pattern":"^fed$","apply-to":%q,"definition":{"federation-upstream-set":"all"}}`, kind)
	s.awaits("federation-links/$", `"status":"running"`)
}

// queue returns a client that has declared one.
func (s site) queue(name string, arguments amqp.Table) *amqptest.Client {
	c := s.dial()
	c.Queue(name, arguments)
	return c
}

func awaitDepth(t testing.TB, c *amqptest.Client, queue string, depth int) {
	t.Helper()
	check.Eventually(t, fmt.Sprint(queue, " has ", depth), func() bool { return c.Depth(queue) == depth })
}

func consume(t testing.TB, c *amqptest.Client, queue string) <-chan amqp.Delivery {
	deliveries, err := c.Consume(queue, "", true, false, false, false, nil)
	check.OK(t, err)
	return deliveries
}

// flood publishes the numbers from 0 with some padding, and waits for the last confirm.
func flood(t testing.TB, c *amqptest.Client, queue string, count, padding int) {
	body := func(n int) string { return fmt.Sprint(n, " ", strings.Repeat("x", padding)) }
	for n := range count - 1 {
		check.OK(t, c.Publish("", queue, false, false, amqptest.Text(body(n))))
	}
	c.Send("", queue, amqptest.Text(body(count-1)))
}

func numberOf(t testing.TB, d amqp.Delivery) (n int) {
	check.OK(t, check.Err(fmt.Sscan(string(d.Body), &n)))
	return n
}

// hop returns the latest in a header's list, and how many there are.
func hop(t testing.TB, d amqp.Delivery, header string) (latest amqp.Table, count int) {
	t.Helper()
	hops, _ := d.Headers[header].([]any)
	if len(hops) == 0 {
		t.Fatalf("no %s in %v", header, d.Headers)
	}
	return hops[0].(amqp.Table), len(hops)
}
