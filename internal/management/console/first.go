package console

import (
	"encoding/json"
	"net"
	"net/url"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// A firstMessage is a program that runs as it is pasted. Its parts are Python's expressions, and empty if AMQP is not served.
type firstMessage struct {
	VHost               string
	URL, User, Password string
}

// firstMessage returns nil if the user could run it in no virtual host.
func (v *visit) firstMessage(vhosts []*topology.VHost) *firstMessage {
	for _, vh := range vhosts {
		if v.can(auth.Configure, vh.Name(), "hello") && v.can(auth.Write, vh.Name(), defaultExchange) {
			return v.firstMessageIn(vh.Name())
		}
	}
	return nil
}

func (v *visit) firstMessageIn(vhost string) *firstMessage {
	if v.config.AMQP == nil {
		return &firstMessage{VHost: vhost}
	}
	_, port, _ := net.SplitHostPort(v.config.AMQP.String()) // a TCP listener's own
	scheme, host := "amqp", net.JoinHostPort((&url.URL{Host: v.r.Host}).Hostname(), port)
	if v.config.AMQPOverTLS {
		scheme = "amqps"
	}
	m := &firstMessage{vhost, pythonString(scheme + "://" + host + "/" + url.PathEscape(vhost)), pythonString(v.session.user.Name), "getpass.getpass()"}
	if v.session.asGuest {
		m.Password = pythonString(auth.Guest)
	} else if !v.session.user.Local() {
		m.Password = `getpass.getpass("Access token: ")`
	}
	return m
}

// pythonString relies on Python reading every escape that package json writes.
func pythonString(text string) string {
	quoted, _ := json.Marshal(text) // a string cannot fail
	return string(quoted)
}
