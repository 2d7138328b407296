package amqp10_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
)

func TestACertificateInPlaceOfAPassword(t *testing.T) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check.OK(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "guest"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check.OK(t, err)
	certificate, err := x509.ParseCertificate(der)
	check.OK(t, err)
	server, client := nettest.TLS()
	server.ClientAuth, server.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	server.ClientCAs.AddCert(certificate)
	client.Certificates = []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}

	w, b := startOwn(t, func(c *leveret.Config) {
		c.TLS, c.HTTP, c.AMQP = server, "plain://"+c.HTTP, "plain://"+c.AMQP+",tls://127.0.0.1:0"
	})
	var address string
	for _, l := range b.Listeners() {
		if l.Protocol == "amqp" && l.TLS {
			address = l.Addr
		}
	}
	conn, err := amqp.Dial(w.ctx, "amqps://"+address, &amqp.ConnOptions{TLSConfig: client, SASLType: amqp.SASLTypeExternal("")})
	check.OK(t, err)
	defer conn.Close()
	w.session, err = conn.NewSession(w.ctx, nil)
	check.OK(t, err)
	w.old.Queue("q", nil)
	w.send("/queues/q", durable("a"))
	w.shows(w.api("GET connections?columns=auth_mechanism,ssl,user", ""), `"auth_mechanism":"EXTERNAL"`, `"ssl":true`)
}
