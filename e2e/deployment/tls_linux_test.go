//go:build e2e

package deployment_test

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/protocol/stream/streamclient"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// certificate returns a Secret with httptest's certificate, and a client's settings that trust it.
func certificate(t *testing.T, name string) (object, *tls.Config) {
	t.Helper()
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	check.OK(t, err)
	trusting := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "example.com"}
	trusting.RootCAs.AddCert(server.Certificate())
	return secret(name, map[string]string{
		"tls.crt": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		"tls.key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}), trusting
}

func TestTLSLeavesNoPlainPortForClientsUnlessAsked(t *testing.T) {
	t.Parallel()
	given, trusting := certificate(t, "mq")
	r := install(t, "{replicas: 1, tls: {existingSecret: mq, keepPlain: true}}", given)
	p := r.pods[0]
	p.client().publish("a")

	r.upgrade("{replicas: 1, tls: {existingSecret: mq}}")
	r.replaceAll()
	check.Equal(t, slices.Sorted(slices.Values(p.public)), []int{5671, 8887, 15671, 15692})
	for _, name := range []string{"native-tls", "https"} {
		conn, err := tls.Dial("tcp", p.reach(p.servicePort("leveret", name)), trusting)
		check.OK(t, err)
		conn.Close()
	}
	c := p.dial(p.servicePort("leveret", "amqps"), url.UserPassword("admin", r.password()))
	c.url.Scheme, c.tls = "amqps", trusting
	c.finds("a")
}

func TestStreamClientsAreToldOfTheService(t *testing.T) {
	t.Parallel()
	given, trusting := certificate(t, "mq")
	r := install(t, "{replicas: 1, stream: {enabled: true}}", given)
	p := r.pods[0]
	told := func(conn net.Conn, err error) string {
		check.OK(t, err)
		defer conn.Close()
		check.OK(t, conn.SetDeadline(time.Now().Add(check.Patience)))
		c := streamclient.New(conn)
		check.OK(t, c.SignIn("admin", r.password(), "/"))
		name := rand.Text()
		check.OK(t, c.Call(&wire.Create{Stream: name}))
		check.OK(t, c.Send(&wire.Metadata{Streams: []string{name}}))
		answer, _, err := c.Receive()
		check.OK(t, err)
		node := answer.(*wire.MetadataResponse).Nodes[0]
		return fmt.Sprint(node.Host, ":", node.Port)
	}
	plain := func() string { return told(net.Dial("tcp", p.reach(p.servicePort("leveret", "stream")))) }
	check.Equal(t, plain(), "leveret.shop.svc.cluster.local:5552")

	r.upgrade("{replicas: 1, stream: {enabled: true}, tls: {existingSecret: mq}}")
	r.replaceAll()
	check.Equal(t, slices.Contains(p.public, 5552), false)
	check.Equal(t, told(tls.Dial("tcp", p.reach(p.servicePort("leveret", "stream-tls")), trusting)), "leveret.shop.svc.cluster.local:5551")

	r.upgrade("{replicas: 1, stream: {enabled: true, advertise: 'mq.example.com:30552'}}")
	r.replaceAll()
	check.Equal(t, plain(), "mq.example.com:30552")
}

func TestProbesAndCommandsInThePodNeedNoClientCertificate(t *testing.T) {
	t.Parallel()
	const values = `
replicas: 1
tls: {existingSecret: mq}
settings: {tls-require-client-cert: true}
settingFiles: {tls-client-ca: {configMap: authorities, key: ca.crt}}
`
	given, trusting := certificate(t, "mq")
	authorities := object{Kind: "ConfigMap", Metadata: metadata{Name: "authorities"}, Data: map[string]string{"ca.crt": given.text(t, "tls.crt")}}
	p := install(t, values, given, authorities).pods[0]
	p.exec("", "status")
	trusting.MaxVersion = tls.VersionTLS12 // which reports a missing certificate within the handshake
	check.Mentions(t, check.Err(tls.Dial("tcp", p.reach(p.servicePort("leveret", "amqps")), trusting)), "remote error")
}
