//go:build e2e

package deployment_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// A client uses the durable queue "orders" through one node.
type client struct {
	t   *testing.T
	url url.URL
	tls *tls.Config // for the scheme amqps
}

func (c *container) dial(port int, user *url.Userinfo) client {
	c.t.Helper()
	return client{t: c.t, url: url.URL{Scheme: "amqp", User: user, Host: c.reach(port)}}
}

// do repeats work on new connections until it succeeds, since an election may close any.
func (c client) do(what string, work func(*amqp.Channel) error) {
	c.t.Helper()
	var last string
	check.Eventually(c.t, what, func() bool {
		err := c.attempt(work)
		if err != nil && err.Error() != last {
			last = err.Error()
			c.t.Log(last)
		}
		return err == nil
	})
}

func (c client) attempt(work func(*amqp.Channel) error) error {
	conn, err := amqp.DialTLS(c.url.String(), c.tls)
	if err != nil {
		return err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	return work(ch)
}

// publish returns once a message is confirmed.
func (c client) publish(body string) {
	c.t.Helper()
	c.do(body+" is confirmed", func(ch *amqp.Channel) error {
		if err := errors.Join(check.Err(ch.QueueDeclare("orders", true, false, false, false, nil)), ch.Confirm(false)); err != nil {
			return err
		}
		confirm, err := ch.PublishWithDeferredConfirm("", "orders", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body)})
		if err == nil && !confirm.Wait() {
			err = errors.New("the message was not confirmed")
		}
		return err
	})
}

// finds requires these bodies in order, and leaves them there. One that was published again counts once.
func (c client) finds(want string) {
	c.t.Helper()
	c.do("the queue holds "+want, func(ch *amqp.Channel) error {
		var bodies []string
		for {
			delivery, found, err := ch.Get("orders", false)
			if err != nil {
				return err
			}
			if !found {
				break
			}
			bodies = append(bodies, string(delivery.Body))
		}
		if got := strings.Join(slices.Compact(bodies), " "); got != want {
			return fmt.Errorf("the queue holds %q", got)
		}
		return nil
	})
}
