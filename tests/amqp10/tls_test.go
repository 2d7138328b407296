package amqp10_test

import (
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
)

func TestACertificateInPlaceOfAPassword(t *testing.T) {
	server, client := nettest.MutualTLS(t, "guest")
	w, b := startOwn(t, func(c *leveret.Config) {
		c.TLS, c.HTTP, c.AMQP = server, "plain://"+c.HTTP, "plain://"+c.AMQP+",tls://127.0.0.1:0"
	})
	conn, err := amqp.Dial(w.ctx, "amqps://"+nettest.SecureAddress(b, "amqp"), &amqp.ConnOptions{TLSConfig: client, SASLType: amqp.SASLTypeExternal("")})
	check.OK(t, err)
	defer conn.Close()
	w.session, err = conn.NewSession(w.ctx, nil)
	check.OK(t, err)
	w.old.Queue("q", nil)
	w.send("/queues/q", durable("a"))
	w.shows(w.API("GET connections?columns=auth_mechanism,ssl,user", ""), `"auth_mechanism":"EXTERNAL"`, `"ssl":true`)
}
