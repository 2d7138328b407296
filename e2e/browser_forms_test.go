//go:build e2e

package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestBrowserClients(t *testing.T) {
	b := signedIn(t)
	b.dial().Queue("work", nil)
	conn, err := amqp.DialConfig(b.broker.AMQPURL(), amqp.Config{Properties: amqp.Table{"connection_name": odd}})
	check.OK(t, err)
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	ch, err := conn.Channel()
	check.OK(t, err)
	check.OK(t, ch.Qos(7, 0, false))
	check.OK(t, check.Err(ch.Consume("work", "<b>工人</b>", false, false, false, false, nil)))

	b.open("channels")
	b.sees("#channels", odd+" channel 1 prefetch 7")
	b.open("consumers")
	b.sees("#consumers", "work <b>工人</b> "+odd+" channel 1 manual 7")
	b.open("connections", "q", "订单")
	b.lists("#total", "1")
	b.followText(odd)
	b.sees("main", "prefetch 7", "<b>工人</b>", "connection_name "+odd)
	b.follow("#close")
	b.fill("f-reason", "维护/upkeep")
	b.submit("Closed connection")
	check.Equal(t, check.Receive(t, closed).Reason, "CONNECTION_FORCED - 维护/upkeep")
	b.lists("#total", "1")
}

func TestBrowserTopologyForms(t *testing.T) {
	b := signedIn(t)
	c := b.dial()
	b.open("exchanges")
	b.followText("New exchange")
	b.fill("f-name", odd, "f-type", "x-delayed-message")
	b.click("#submit")
	b.sees("#outcome", "x-delayed-type")
	b.fill("f-x-delayed-type", "topic")
	b.submit("Created exchange")
	b.sees("h1", odd+" x-delayed-message")

	b.open("queues")
	b.followText("New queue")
	b.sees("#h-durable", "survive a restart")
	b.fill("f-name", "..", "f-x-max-length", "-1", "f-x-dead-letter-exchange", "amq.default", "f-x-retry-delay", "1500", "f-arguments", "team=<i>甲</i>")
	b.warned("Nothing reads the argument 'team'")
	b.refused("x-max-length", "-1 is less than 0")
	b.fill("f-x-max-length", "10") // the rest is as it was typed
	b.submit("Created queue '..'.")
	b.sees("#settings", `x-dead-letter-exchange "" argument`, "x-max-length 10 argument", "x-retry-delay 1 s 500 ms argument", "team <i>甲</i> argument")

	b.follow("#bind")
	b.fill("f-source", odd, "f-key", "键/~%.#", "f-arguments", "n=1")
	b.warned("Only a headers exchange reads a binding's arguments")
	b.submit("Bound '..'")
	c.Send(odd, "键/~%.a", amqp.Publishing{})
	check.Equal(t, c.Depth(".."), 1)
	b.followText("Unbind")
	b.sees("#form", "键/~%.#", "n 1")
	b.submit("Removed the binding.")
	b.sees("main", "No bindings.")

	b.open("exchange", "vhost", "/", "name", odd)
	b.follow("#bind")
	b.fill("f-kind", "exchange", "f-destination", "amq.fanout")
	b.submit("Bound 'amq.fanout'")
	b.followText("Unbind")
	b.submit("Removed the binding.")
	b.follow("#delete")
	b.submit("Deleted exchange")
	check.Equal(t, c.HasExchange(odd), false)

	b.open("policies")
	b.followText("New policy")
	b.fill("f-name", odd, "f-pattern", "(", "f-delivery-limit", "3")
	b.click("#submit")
	b.sees("#outcome", "Invalid pattern '('")
	b.fill("f-pattern", `^\.`)
	b.warned("Classic queues ignore this whole policy")
	b.fill("f-apply-to", "classic_queues")
	b.submit("Saved policy")
	b.followText("Edit")
	b.fill("f-message-ttl", "1000")
	b.submit("Saved policy")
	b.lists("#policies .pair", "delivery-limit=3", "message-ttl=1000")
	b.followText("Delete")
	b.submit("Deleted policy")
	check.Equal(t, strings.TrimSpace(b.api("GET", "", "policies")), "[]")
}

func TestBrowserAccessForms(t *testing.T) {
	b := signedIn(t)
	b.open("vhosts")
	b.followText("New virtual host")
	b.fill("f-vhost", odd, "f-description", "<b>测试</b>")
	b.click("#f-protected")
	b.submit("Saved virtual host")
	b.sees("#vhosts", odd+" protected <b>测试</b>")

	b.open("users")
	b.followText("New user")
	b.fill("f-user", "guest", "f-password", "密码")
	b.click("#f-tag-management")
	b.click("#submit")
	b.sees("#outcome", "User 'guest' already exists.")
	b.fill("f-user", "<u>安</u>/")
	b.submit("Saved user")
	b.follow("#permit")
	b.fill("f-vhost", odd, "f-configure", "")
	b.submit("Saved the permission")
	b.sees("#permissions", odd+" nothing .* .*")
	b.follow("#permit-topic")
	b.fill("f-vhost", odd, "f-exchange", "amq.topic", "f-write", "^{username}")
	b.submit("Saved the topic permission")
	conn, err := amqp.DialConfig("amqp://"+b.broker.AMQPAddr(), amqp.Config{Vhost: odd, SASL: []amqp.Authentication{&amqp.PlainAuth{Username: "<u>安</u>/", Password: "密码"}}})
	check.OK(t, err)
	check.OK(t, conn.Close())

	b.open("definitions")
	exported := b.eval(`fetch(document.getElementById("export").action).then(r => r.headers.get("Content-Disposition").startsWith("attachment") && r.text())`)
	file := filepath.Join(t.TempDir(), "definitions.json")
	check.OK(t, os.WriteFile(file, []byte(strings.Replace(exported, `"queues":[]`, `"queues":[{"name":"s","vhost":"/","durable":true,"arguments":{"x-queue-type":"lazy"}}]`, 1)), 0o600))

	b.open("user", "user", "<u>安</u>/")
	b.follow(`#topics a[href*="delete"]`)
	b.submit("Removed the permission.")
	b.followText("Remove")
	b.submit("Removed the permission.")
	b.sees("main", "cannot connect yet", "every routing key is allowed")
	b.follow("#delete")
	b.submit("Deleted user")
	b.open("vhosts", "q", "protected")
	b.lists(".actions a[href]", "Edit")
	b.open("vhost/edit", "vhost", odd)
	b.click("#f-protected")
	b.submit("Saved virtual host")
	b.open("vhost/delete", "vhost", odd)
	b.submit("Deleted virtual host")
	b.lists("#vhosts a.name", "/")

	b.open("definitions")
	b.do(chromedp.SetUploadFiles(chromedp.ID("f-file"), []string{file}))
	for _, step := range [][2]string{{"check", "Nothing was"}, {"all", "Nothing was imported."}, {"skip", "Imported."}} {
		check.Equal(t, strings.Contains(b.api("GET", "", "users"), "安"), false)
		b.eval(`document.getElementById("outcome").replaceChildren()`)
		b.fill("f-mode", step[0])
		b.click("#submit")
		b.sees("#outcome", step[1], "unsupported queue type")
	}
	b.open("user", "user", "<u>安</u>/")
	b.sees("#topics", odd+" amq.topic ^{username}")
}
