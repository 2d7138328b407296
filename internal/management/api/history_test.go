package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/schema"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/coretest"
)

const lastThree = "?lengths_age=10&lengths_incr=5&msg_rates_age=10&msg_rates_incr=5"

// A charter asks for history, as a user whose password is its name.
type charter struct {
	t    *testing.T
	api  *API
	user string
}

func newCharter(b *coretest.Broker, user, tag string, vhosts ...string) charter {
	hash, err := auth.HashPublicPassword(user)
	check.OK(b.T, err)
	d := admin.Definitions{Users: []admin.UserDefinition{{Name: user, Hash: hash, Tags: []string{tag}}}}
	for _, name := range vhosts {
		d.VHosts = append(d.VHosts, admin.VHostDefinition{Name: name})
		d.Permissions = append(d.Permissions, admin.PermissionDefinition{User: user, VHost: name, Patterns: auth.Everything()})
	}
	check.OK(b.T, b.Admin.Define(&d))
	return charter{b.T, Handler(b.Broker, Config{Metrics: http.NotFoundHandler()}), user}
}

func (c charter) send(method, path, body string, status int) string {
	c.t.Helper()
	r, w := httptest.NewRequest(method, "/api/"+path, strings.NewReader(body)), httptest.NewRecorder()
	r.SetBasicAuth(c.user, c.user)
	c.api.ServeHTTP(w, r)
	if w.Code != status {
		c.t.Fatalf("%s %s: got %d %s, want %d", method, path, w.Code, w.Body, status)
	}
	return w.Body.String()
}

func chartOf[Row any](c charter, path string) (row Row) {
	c.t.Helper()
	check.OK(c.t, json.Unmarshal([]byte(c.send("GET", path, "", http.StatusOK)), &row))
	return row
}

// samplesOf returns them newest first, as they are sent.
func samplesOf(r schema.Rate) (values []int64) {
	for _, s := range r.Samples {
		values = append(values, s.Value)
	}
	return values
}

func nextTick() {
	time.Sleep(5 * time.Second)
	synctest.Wait()
}

func TestPublishesStraightToAStreamAreInTheTotalsOnce(t *testing.T) {
	coretest.Run(t, func(t *testing.T, b *coretest.Broker) {
		ops, c := newCharter(b, "ops", auth.Administrator, "/"), b.Connect()
		c.HasQueue(spec.Queue{Name: "s", Durable: true, Arguments: field.Table{}.Append("x-queue-type", field.String("stream"))}, "through an exchange")
		nextTick()
		c.Do(func() {
			p, err := c.Channel.OpenProducer(c.VHost, session.ProducerSpec{Stream: "s", Gone: func() {}})
			check.OK(t, err)
			empty := func() message.Message { return message.New(&message.Envelope{Properties: message.NoProperties}, 0) }
			check.OK(t, p.Publish([]session.Publication{{ID: 1, Messages: []message.Message{empty(), empty()}}}))
		})
		nextTick()
		for _, stats := range []*schema.MessageStats{
			chartOf[schema.Queue](ops, "queues/%2F/s"+lastThree).MessageStats,
			chartOf[schema.VHost](ops, "vhosts/%2F"+lastThree).MessageStats,
			chartOf[schema.Overview](ops, "overview"+lastThree).MessageStats,
		} {
			check.Equal(t, stats.Publish, 3)
			check.Equal(t, samplesOf(stats.PublishDetails), []int64{3, 1, 0})
		}
	})
}

func TestRangesGiveRabbitMQsSamplesAndOutliveARestart(t *testing.T) {
	coretest.Run(t, func(t *testing.T, b *coretest.Broker) {
		ops, c := newCharter(b, "ops", auth.Administrator, "/"), b.Connect()
		c.HasQueue(coretest.Durable("q"))
		c.HasQueue(coretest.Durable("copy"))
		c.HasExchange(coretest.Fanout("x"), "q", "copy")
		for _, n := range []int{5, 10} {
			for range n {
				c.Stores(coretest.Message{Exchange: "x", Body: "m"})
			}
			nextTick()
		}
		now := time.Now().UnixMilli()
		check.Equal(t, ops.send("GET", "queues/%2F/q"+lastThree+"&columns=messages_details", "", http.StatusOK), fmt.Sprintf(
			`{"messages_details":{"rate":2,"samples":[{"sample":15,"timestamp":%d},{"sample":5,"timestamp":%d},{"sample":0,"timestamp":%d}],`+
				`"avg":6.666666666666667,"avg_rate":1.5}}`, now, now-5000, now-10_000))
		check.Equal(t, ops.send("GET", "queues/%2F/q?lengths_age=10&columns=messages_details", "", http.StatusOK), `{"messages_details":{"rate":2}}`)

		once, twice := []int64{15, 5, 0}, []int64{30, 10, 0}
		for range 2 {
			q := chartOf[[]schema.Queue](ops, "queues"+lastThree+"&sort=messages")[0]
			x := chartOf[schema.Exchange](ops, "exchanges/%2F/x"+lastThree).MessageStats
			v := chartOf[schema.VHost](ops, "vhosts/%2F"+lastThree)
			o := chartOf[schema.Overview](ops, "overview"+lastThree)
			for _, r := range []schema.Rate{
				q.ReadyDetails, q.MessageStats.PublishDetails, x.InDetails, v.MessageStats.PublishDetails, o.MessageStats.PublishDetails, o.MessageStats.ConfirmDetails,
			} {
				check.Equal(t, samplesOf(r), once)
			}
			for _, r := range []schema.Rate{x.OutDetails, v.MessagesDetails, o.QueueTotals.ReadyDetails} {
				check.Equal(t, samplesOf(r), twice)
			}
			ops = newCharter(b.OpenOn(b.Disk.Kill()), "ops", auth.Administrator)
		}
	})
}

func TestNobodySeesAnothersPast(t *testing.T) {
	coretest.Run(t, func(t *testing.T, b *coretest.Broker) {
		root, tenant := newCharter(b, "root", auth.Administrator, "/"), newCharter(b, "tenant", "management", "own")
		c := b.Connect()
		for _, q := range []spec.Queue{coretest.Durable("stored"), {Name: "transient"}} {
			c.HasQueue(q, "a", "b")
		}
		nextTick()
		c.Consume(session.ConsumerSpec{Queue: "stored"})
		nextTick()
		totals := chartOf[schema.Overview](root, "overview"+lastThree).QueueTotals
		check.Equal(t, [][]int64{samplesOf(totals.ReadyDetails), samplesOf(totals.UnackedDetails)}, [][]int64{{2, 4, 0}, {2, 0, 0}})
		none := []int64{0, 0, 0}
		check.Equal(t, samplesOf(chartOf[schema.Overview](tenant, "overview"+lastThree).QueueTotals.MessagesDetails), none)

		for _, q := range []spec.Queue{coretest.Durable("stored"), {Name: "transient"}} {
			check.OK(t, c.DeleteQueue(q.Name))
			c.HasQueue(q)
			row := chartOf[schema.Queue](root, "queues/%2F/"+q.Name+lastThree)
			check.Equal(t, samplesOf(row.MessagesDetails), none)
			check.Equal(t, row.MessageStats, nil)
		}
		c.Close()
		root.send("DELETE", "vhosts/%2F", "", http.StatusNoContent)
		root.send("PUT", "vhosts/%2F", "{}", http.StatusCreated)
		nextTick()
		check.Equal(t, samplesOf(chartOf[[]schema.VHost](root, "vhosts"+lastThree)[0].MessagesDetails), none)
		check.Equal(t, chartOf[[]schema.Exchange](root, "exchanges/%2F"+lastThree)[0].MessageStats, nil)
		check.Equal(t, samplesOf(chartOf[schema.Overview](root, "overview"+lastThree).QueueTotals.MessagesDetails), []int64{0, 4, 4})
	})
}

func TestBadAndHugeRangesAreRefused(t *testing.T) {
	coretest.Run(t, func(t *testing.T, b *coretest.Broker) {
		ops, c := newCharter(b, "ops", auth.Administrator, "/"), b.Connect()
		for i := range 101 {
			c.HasQueue(spec.Queue{Name: strconv.Itoa(i)})
		}
		refuses := func(path, words string) {
			t.Helper()
			if reason := ops.send("GET", path, "", http.StatusBadRequest); !strings.Contains(reason, words) {
				t.Errorf("%s: %s lacks %q", path, reason, words)
			}
		}
		for _, path := range []string{"overview", "queues", "queues/%2F/0", "vhosts", "vhosts/%2F", "exchanges", "exchanges/%2F/amq.direct"} {
			for query, words := range map[string]string{
				"lengths_age=60&lengths_incr=0":                       "lengths_incr is '0'",
				"lengths_age=-60&lengths_incr=5":                      "lengths_age is '-60'",
				"msg_rates_age=1h&msg_rates_incr=5":                   "whole number of seconds",
				"msg_rates_age=604801&msg_rates_incr=3600":            "from 1 to 604800",
				"msg_rates_age=99999999999999999999&msg_rates_incr=1": "from 1 to 604800",
				"lengths_age=604800&lengths_incr=5":                   "raise lengths_incr to 242 or more",
			} {
				refuses(path+"?"+query, words)
			}
		}
		const most = "?lengths_age=604800&lengths_incr=242"
		refuses("queues"+most, "at most 100 of the 101 objects")
		page := chartOf[struct{ Items []schema.Queue }](ops, "queues"+most+"&page=1&page_size=1")
		check.Equal(t, len(page.Items[0].MessagesDetails.Samples), 2500)
	})
}
