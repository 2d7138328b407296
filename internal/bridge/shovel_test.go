package bridge_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
	"github.com/leveret-mq/leveret/leverettest"
)

// eachWay runs a scenario with a shovel that pulls, and then with one that pushes.
func eachWay(t *testing.T, scenario func(t *testing.T, here site, shovel func(keys string), from, to site)) {
	withEachPeer(t, func(t *testing.T, here, there site) {
		scenario(t, here, func(keys string) { here.shovel(there.uri(), here.local(), keys) }, there, here)
		_, _ = here.api.Try("DELETE "+here.path("parameters/shovel/$/s"), "") // unless it has deleted itself
		for _, s := range []site{here, there} {
			s.answers(204, "DELETE queues/$/q", "")
		}
		scenario(t, here, func(keys string) { here.shovel(here.local(), there.uri(), keys) }, here, there)
	})
}

func TestAShovelMovesInOrderAndReports(t *testing.T) {
	eachWay(t, func(t *testing.T, here site, shovel func(string), from, to site) {
		source, target := from.queue("q", nil), to.queue("q", nil)
		flood(t, source, "q", 300, 0)
		shovel(fromQToQ + `,"src-prefetch-count":40`)
		deliveries := consume(t, target, "q")
		for n := range 300 {
			check.Equal(t, numberOf(t, check.Receive(t, deliveries)), n)
		}
		here.awaits("shovels/$", `"state":"running"`, `"src_queue":"q"`)
		check.Equal(t, source.Depth("q"), 0)
	})
}

func TestAShovelDeletesItselfAfterTheQueuesLength(t *testing.T) {
	eachWay(t, func(_ *testing.T, here site, shovel func(string), from, to site) {
		source, target := from.queue("q", nil), to.queue("q", nil)
		source.Fill("q", "a b c")
		shovel(fromQToQ + `,"src-delete-after":"queue-length"`)
		here.awaits("parameters/shovel/$", "[]")
		target.Holds("q", "a b c")
		source.Holds("q", "")
	})
}

func TestWhatTheTargetRefusesIsKept(t *testing.T) {
	eachWay(t, func(t *testing.T, here site, shovel func(string), from, to site) {
		var arguments amqp.Table
		if here.broker != nil { // which gives nothing back, and so loses nothing even from this queue
			arguments = amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 0}
		}
		source, target := from.queue("q", arguments), to.queue("q", amqp.Table{"x-max-length": 2, "x-overflow": "reject-publish"})
		source.Fill("q", "a b c d")
		shovel(fromQToQ)
		if here.broker != nil {
			here.awaits("shovels/$", `"blocked_status":"flow"`, "length limit")
		}
		found := map[string]bool{}
		for deliveries := consume(t, target, "q"); len(found) < 4; {
			found[string(check.Receive(t, deliveries).Body)] = true
		}
	})
}

func TestAnUnroutableMessageWaitsAndOthersPassIt(t *testing.T) {
	withEachPeer(t, func(t *testing.T, here, there site) {
		if here.broker == nil {
			t.Skip("RabbitMQ's shovel drops it")
		}
		source, target := here.queue("q", nil), there.queue("q", nil)
		target.Exchange("by-header", "headers", nil)
		check.OK(t, target.QueueBind("q", "", "by-header", false, amqp.Table{"colour": "red"}))
		for _, colour := range []string{"red", "blue", "red", "blue", "red"} { // nothing else tells them apart
			source.Send("", "q", amqp.Publishing{DeliveryMode: amqp.Persistent, Headers: amqp.Table{"colour": colour}})
		}
		here.shovel(here.local(), there.uri(), `"src-queue":"q","dest-exchange":"by-header","src-prefetch-count":3`)
		here.awaits("shovels/$", `"forwarded":3`, `"pending":2`, "no queue for a message")
		here.awaits("queues/$/q", `"messages":2`)
		check.OK(t, target.QueueBind("q", "", "by-header", false, amqp.Table{"colour": "blue"}))
		deliveries := consume(t, target, "q")
		for _, colour := range []string{"red", "red", "red", "blue", "blue"} {
			check.Equal(t, check.Receive(t, deliveries).Headers["colour"], any(colour))
		}
		here.awaits("shovels/$", `"forwarded":5`, `"blocked_status":"running"`)
	})
}

func TestAShovelFromAnExchangeSetsHeadersAndProperties(t *testing.T) {
	withEachPeer(t, func(t *testing.T, here, there site) {
		target := here.dial()
		target.Bound("q", "amq.direct", "new")
		here.shovel(there.uri(), here.local(), `"src-exchange":"amq.topic","src-exchange-key":"eu.*","dest-exchange":"amq.direct","dest-exchange-key":"new",
			"dest-add-forward-headers":true,"dest-add-timestamp-header":true,"dest-publish-properties":{"app_id":"mover","priority":3}`)
		here.awaits("shovels/$", `"state":"running"`)
		there.dial().Send("amq.topic", "eu.1", amqp.Publishing{Body: []byte("m"), Type: "own", AppId: "old"})
		d := target.Await("q")
		check.Equal(t, []any{d.AppId, d.Priority, d.Type, d.Headers["x-shovelled-timestamp"] != nil}, []any{"mover", uint8(3), "own", true})
		latest, _ := hop(t, d, "x-shovelled")
		check.Equal(t, []any{latest["shovel-name"], latest["src-exchange-key"], latest["src-uri"]},
			[]any{"s", "eu.*", there.path("amqp://" + there.addr + "/$")})
	})
}

func TestEachAckModeMovesMessages(t *testing.T) {
	t.Parallel()
	s := start(t)
	c := s.queue("q", nil)
	c.Queue("to", nil)
	for _, mode := range []string{"no-ack", "on-publish", "on-confirm"} {
		s.shovel("amqp://", "amqp://", fmt.Sprintf(`"src-queue":"q","dest-queue":"to","ack-mode":%q`, mode))
		s.awaits("shovels/$", `"state":"running"`)
		s.answers(200, "GET consumers", "", fmt.Sprintf(`"ack_required":%v`, mode != "no-ack"))
		c.Fill("q", "a b")
		s.awaits("shovels/$", `"forwarded":2`)
		s.awaits("queues/$/q", `"messages":0`)
		c.Holds("to", "a b")
	}
}

func TestACountHoldsAcrossARestart(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.queue("q", nil).Fill("q", "a b c")
	const keys = `"src-queue":"q","dest-queue":"to","src-delete-after":5`
	s.shovel("amqp://", "amqp://", keys)
	s.awaits("shovels/$", `"remaining":2`)
	s.broker.Restart()
	s.shovel("amqp://", "amqp://", keys) // the same value, which changes nothing
	c := s.dial()
	c.Fill("q", "d e f")
	s.awaits("parameters/shovel", "[]")
	c.Holds("to", "a b c d e")
	check.Equal(t, string(c.Await("q").Body), "f")
	check.Equal(t, c.Depth("q"), 0)
}

func TestAShovelGoesOnInAStreamWhereItStopped(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.queue("log", amqp.Table{"x-queue-type": "stream"}).Fill("log", "a b")
	s.shovel("amqp://", "amqp://", `"src-queue":"log","dest-queue":"q","src-consumer-args":{"x-stream-offset":"first"}`)
	s.awaits("shovels/$", `"forwarded":2`)
	s.broker.Restart()
	c := s.dial()
	c.Fill("log", "c")
	amqptest.Gets(t, consume(t, c, "q"), "a b c")
}

func TestAShovelReachesItsQueueAndNoOther(t *testing.T) {
	t.Parallel()
	s := start(t)
	c := s.queue("q", nil)
	check.OK(t, check.Err(c.QueueDeclare("to", false, false, true, false, nil))) // exclusive
	s.shovel("amqp://", "amqp://", `"src-queue":"q","dest-queue":"to"`)
	c.Send("", "q", amqp.Publishing{Headers: amqp.Table{"CC": []any{"q"}}})
	check.Equal(t, c.Await("to").Headers, amqp.Table{"x-original-cc": []any{"q"}})

	s.awaits("shovels/$", `"forwarded":1`)
	check.OK(t, check.Err(c.QueueDelete("to", false, false, false)))
	c.Fill("q", "a b")
	s.awaits("shovels/$", `"forwarded":3`)
	c.Holds("to", "a b")
}

func TestAShovelTriesEachAddressAndOutlastsRestarts(t *testing.T) {
	t.Parallel()
	here, there, stopped := start(t), start(t), start(t)
	stopped.broker.Stop()
	source := here.queue("q", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 0})
	here.put("parameters/shovel/$/s", `{"value":{"src-uri":"amqp://","dest-uri":[%q,%q],%s,"reconnect-delay":0.1}}`, stopped.uri(), there.uri(), fromQToQ)
	here.awaits("shovels/$", `"state":"running"`, there.addr)
	there.broker.Stop()
	here.awaits("shovels/$", `"state":"terminated"`, "destination: ")
	source.Fill("q", "a b")
	there.broker.Restart()
	amqptest.Gets(t, consume(t, there.dial(), "q"), "a b")
}

func TestAMessageThatClosesTheTargetIsHeld(t *testing.T) {
	t.Parallel()
	s := start(t)
	c, ann := s.queue("q", nil), s.asAnn("policymaker", ".*")
	c.Send("", "q", amqp.Publishing{UserId: password, Body: []byte("a")})
	c.Fill("q", "b")
	ann.shovel("amqp://", "amqp://", `"src-queue":"q","dest-queue":"to"`)
	s.awaits("shovels/$", "impersonator")
	s.asAnn("impersonator", ".*")
	amqptest.Gets(t, consume(t, c, "to"), "a b")
}

func TestAnAlarmAtTheTargetHoldsAShovelUp(t *testing.T) {
	t.Parallel()
	here, full := start(t), start(t, func(c *leveret.Config) { c.DiskFreeLimit = 1 << 60 })
	source := here.queue("q", nil)
	flood(t, source, "q", 40, 256<<10) // more than the sockets take
	here.shovel("amqp://", full.uri(), fromQToQ)
	here.awaits("shovels/$", `"blocked_status":"blocked"`)
	here.answers(204, "DELETE shovels/vhost/$/s", "")
	check.Equal(t, source.Depth("q"), 40)
}

func TestLargeMessagesArriveWhole(t *testing.T) {
	t.Parallel()
	s := start(t)
	c := s.queue("q", nil)
	flood(t, c, "q", 4, 1<<20-8)
	s.shovel("amqp://", "amqp://", `"src-queue":"q","dest-queue":"to"`)
	s.awaits("shovels/$", `"forwarded":4`)
	check.Equal(t, len(c.Await("to").Body), 1<<20-6)
}

func TestTLSIsVerified(t *testing.T) {
	t.Parallel()
	server, _ := nettest.TLS()
	here := start(t)
	secure := leverettest.Start(t, withUsers, func(c *leveret.Config) { c.TLS = server })
	uri := fmt.Sprintf("amqps://%s:%[1]s@%s", password, secure.AMQPAddr())
	authority := filepath.Join(t.TempDir(), "ca.pem")
	check.OK(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificates[0].Certificate[0]}), 0o600))
	for options, want := range map[string]string{
		"":                    "unknown authority",
		"?verify=verify_none": `"state":"running"`,
		"?cacertfile=" + authority + "&server_name_indication=other.test": "not other.test",
		"?cacertfile=" + authority:                                        `"state":"running"`,
		"?cacertfile=" + filepath.Dir(authority):                          "is not a file",
	} {
		here.shovel("amqp://", uri+options, fromQToQ)
		here.awaits("shovels/$", want)
	}
}

func TestACertificateSignsIn(t *testing.T) {
	t.Parallel()
	public, private, err := ed25519.GenerateKey(nil)
	check.OK(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: password}, NotAfter: time.Now().Add(time.Hour)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check.OK(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check.OK(t, err)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	file := filepath.Join(t.TempDir(), "client.pem")
	check.OK(t, os.WriteFile(file, both, 0o600))

	server, _ := nettest.TLS()
	server.ClientAuth, server.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	server.ClientCAs.AppendCertsFromPEM(both)
	here, secure := start(t), leverettest.Start(t, withUsers, func(c *leveret.Config) { c.TLS = server })
	here.shovel("amqp://", fmt.Sprintf("amqps://%s?verify=verify_none&auth_mechanism=external&certfile=%s&keyfile=%[2]s", secure.AMQPAddr(), file), fromQToQ)
	here.awaits("shovels/$", `"state":"running"`)
}

func TestEachShovelRunsOnceInAClusterAndResumes(t *testing.T) {
	t.Parallel()
	cluster, there := leverettest.StartCluster(t, 3, withUsers), start(t)
	source := there.queue("q", nil)
	first := siteAt(t, &cluster.Followers()[0].Broker)
	first.shovel(there.uri(), "amqp://", fromQToQ+`,"src-delete-after":4`)
	source.Fill("q", "a b")
	there.awaits("queues/$/q", `"messages":0`)
	check.Equal(t, strings.Count(there.answers(200, "GET consumers", ""), `"consumer_tag"`), 1)

	cluster.Leader().Crash()
	source.Fill("q", "c d e")
	first.awaits("parameters/shovel", "[]")
	c := first.dial()
	for want := range strings.FieldsSeq("a b c d") {
		check.Equal(t, string(c.Await("q").Body), want)
	}
	check.Equal(t, []int{c.Depth("q"), source.Depth("q")}, []int{0, 1})
}

// BenchmarkShovel moves persistent messages of 100 bytes, with confirms. With -rabbitmq and -rabbitmq2 it measures those too.
// Give it a fixed number of them, such as -benchtime 200000x.
func BenchmarkShovel(b *testing.B) {
	measure := func(b *testing.B, here, there site) {
		source, target := there.queue("q", nil), here.queue("q", nil)
		flood(b, source, "q", b.N, 92)
		awaitDepth(b, source, "q", b.N)
		b.ResetTimer()
		here.shovel(there.uri(), here.local(), fromQToQ)
		for step := 1; step <= 20; step++ { // so that no one wait is long
			check.Eventually(b, "more messages arrive", func() bool { return target.Depth("q") >= b.N*step/20 })
		}
		b.StopTimer()
		b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msg/s")
	}
	b.Run("leveret", func(b *testing.B) { measure(b, start(b), start(b)) })
	if *rabbitAMQP != "" && *secondAMQP != "" {
		b.Run("rabbitmq", func(b *testing.B) { measure(b, rabbit(b), rabbitAt(b, *secondAMQP, *secondHTTP)) })
	}
}
