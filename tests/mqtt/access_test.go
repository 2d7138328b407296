package mqtt_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/paho"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/issuertest"
	"github.com/leveret-mq/leveret/internal/testkit/mqtttest"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
)

// as returns a CONNECT that leaves out what is empty.
func as(user, password string) *paho.Connect {
	return &paho.Connect{CleanStart: true, Username: user, UsernameFlag: user != "", Password: []byte(password), PasswordFlag: password != ""}
}

// certify returns a certificate with that common name, which the pool then trusts.
func certify(t *testing.T, pool *x509.CertPool, name string) []tls.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	check.OK(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name, Organization: []string{"client"}}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check.OK(t, err)
	parsed, err := x509.ParseCertificate(der)
	check.OK(t, err)
	pool.AddCert(parsed)
	return []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}
}

func TestACertificateNamesTheUserAndMayChooseTheVirtualHost(t *testing.T) {
	server, trusting := nettest.TLS()
	server.ClientAuth, server.ClientCAs = tls.VerifyClientCertIfGiven, x509.NewCertPool()
	ann, meter := certify(t, server.ClientCAs, "ann"), certify(t, server.ClientCAs, "meter-7")
	b := start(t, func(c *leveret.Config) { c.TLS, c.DefinitionsJSON = server, nettest.Administrators("ann", "meter-7") })
	connect := func(certificates []tls.Certificate, request *paho.Connect) (*mqtttest.Client, error) {
		config := trusting.Clone()
		config.Certificates = certificates
		conn, err := tls.Dial("tcp", b.MQTTAddr(), config)
		check.OK(t, err)
		return mqtttest.Over(t, conn, request)
	}
	// Each virtual host has its name as a retained message.
	isIn := func(vhost string, certificates []tls.Certificate, request *paho.Connect) {
		t.Helper()
		c, err := connect(certificates, request)
		check.OK(t, err)
		c.Subscribes("vhost", 0).Gets("vhost=" + vhost)
	}
	api := nettest.Call(t, "https://"+b.HTTPAddr())
	for _, vhost := range []string{"plant", "named", "port"} {
		api.Gets(http.StatusCreated, "PUT /api/vhosts/"+vhost, "")
		api.Gets(http.StatusCreated, "PUT /api/permissions/"+vhost+"/meter-7", `{"configure":".*","write":".*","read":".*"}`)
	}
	for _, vhost := range []string{"/", "plant", "named", "port"} {
		c, err := connect(nil, as(vhost+":ann", "ann"))
		check.OK(t, err)
		c.Sends(mqtttest.Retained("vhost", vhost, 1))
	}

	isIn("/", meter, as("", ""))
	api.Reads(http.StatusOK, "/api/connections", `"auth_mechanism":"EXTERNAL"`, `"user":"meter-7"`)
	api.Gets(http.StatusCreated, "PUT /api/global-parameters/mqtt_default_vhosts", `{"value":{"O=client,CN=meter-7":"plant"}}`)
	api.Gets(http.StatusCreated, "PUT /api/global-parameters/mqtt_port_to_vhost_mapping",
		fmt.Sprintf(`{"value":{"%d":"port"}}`, netip.MustParseAddrPort(b.MQTTAddr()).Port()))
	api.Gets(http.StatusBadRequest, "PUT /api/global-parameters/mqtt_default_vhosts", `{"value":["plant"]}`)
	isIn("plant", meter, as("", ""))
	isIn("plant", meter, as("named:meter-7", ""))
	isIn("named", ann, as("named:ann", ""))
	isIn("port", ann, as("", ""))
	isIn("port", meter, as("ann", "ann")) // with a password, the certificate does not count

	check.Mentions(t, check.Err(connect(meter, as("ann", ""))), "0x86", "a TLS certificate for its user")
	check.Mentions(t, check.Err(connect(nil, as("", ""))), "0x86")
}

func TestATokenIsAPassword(t *testing.T) {
	issuer := issuertest.Start(t)
	b := start(t, func(c *leveret.Config) {
		c.OAuth = leveret.OAuth{Issuer: issuer.URL, ResourceServerID: issuertest.Audience}
	})
	const scopes = "configure:%2F/mqtt-* write:%2F/mqtt-* read:%2F/mqtt-* write:%2F/amq.topic/up.* read:%2F/amq.topic/down.*"
	token := issuer.Token(issuertest.Claims{"scope": issuertest.Scopes(scopes)})
	service := dial(t, b, "service").Subscribes("up/#", 1)

	c := mqtttest.Dial(t, b.MQTTAddr(), as("", token)).Subscribes("down/+", 1)
	check.Mentions(t, c.TrySubscribe("up/+", 1), "refused for user 'oauth:ann'")
	check.Mentions(t, check.Err(c.Publish(t.Context(), mqtttest.Message("down/a", "forged", 1))), "not authorized")
	mqtttest.Dial(t, b.MQTTAddr(), as("any name", token)).Sends(mqtttest.Message("up/a", "m", 2))
	service.Gets("up/a=m")
	service.Sends(mqtttest.Message("down/a", "m", 1))
	c.Gets("down/a=m")

	conn, err := net.Dial("tcp", b.MQTTAddr())
	check.OK(t, err)
	forged := issuer.TokenBy(issuertest.NewKey(t), issuertest.Claims{"scope": issuertest.Scopes(scopes)})
	check.Mentions(t, check.Err(mqtttest.Over(t, conn, as("", forged))), "0x86")
}
