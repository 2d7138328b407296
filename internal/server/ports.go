package server

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/protocol/amqp"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/mqtt"
	"github.com/leveret-mq/leveret/internal/protocol/native"
	"github.com/leveret-mq/leveret/internal/protocol/socket"
	"github.com/leveret-mq/leveret/internal/protocol/stomp"
	"github.com/leveret-mq/leveret/internal/protocol/stream"
)

// A port is a kind of listener. A node may have several of each.
type port struct {
	name          string // of its setting. It also passes between nodes, so it never changes.
	field         string // in leveret.Config
	title         string // for errors
	plain, secure string // what the API calls it
	setting       string // its addresses; empty if this node does not listen

	// Both are nil for the ports that serve HTTP.
	protocols func(*broker.Broker) []driver.Protocol
	refusal   driver.Refusal
	webSocket *webSocket // nil unless its protocol is at /ws too
}

// The names of the ports that no driver serves.
const (
	httpPort    = "http"
	monitorPort = "monitor"
)

// ports lists every protocol. One that shares a port follows that port's first.
func (c *Config) ports() []port {
	return []port{
		{"amqp", "AMQP", "AMQP", "amqp", "amqp/ssl", c.AMQP, func(b *broker.Broker) []driver.Protocol {
			return []driver.Protocol{amqp.Protocol(b, c.OwnName), amqp10.Protocol(b, c.OwnName)}
		}, amqp10.Refusal(amqp.Refusal), nil},
		{"native", "Native", "the native protocol", "leveret", "leveret/ssl", c.Native, func(b *broker.Broker) []driver.Protocol {
			return []driver.Protocol{native.Protocol(b)}
		}, native.Refusal, nil},
		{"mqtt", "MQTT", "MQTT", "mqtt", "mqtt/ssl", c.MQTT, func(b *broker.Broker) []driver.Protocol {
			return []driver.Protocol{mqtt.Protocol(b)}
		}, mqtt.Refusal, &webSocket{subprotocols: []string{"mqtt", "mqttv3.1"}, listener: "web-mqtt"}},
		{"stream", "Stream", "the stream protocol", "stream", "stream/ssl", c.Stream, func(b *broker.Broker) []driver.Protocol {
			config, _ := c.streamConfig() // endpoints has checked it
			return []driver.Protocol{stream.Protocol(b, config)}
		}, stream.Refusal, nil},
		{"stomp", "STOMP", "STOMP", "stomp", "stomp/ssl", c.STOMP, func(b *broker.Broker) []driver.Protocol {
			return []driver.Protocol{stomp.Protocol(b, c.OwnName)}
		}, stomp.Refusal, &webSocket{subprotocols: stomp.Subprotocols, unnamed: true, text: true, listener: "web-stomp"}},
		{httpPort, "HTTP", "HTTP", "http", "https", c.HTTP, nil, nil, nil},
		{monitorPort, "Monitor", "probes and metrics", "http/prometheus", "https/prometheus", c.Monitor, nil, nil, nil},
	}
}

// An endpoint is one address of a port.
type endpoint struct {
	port
	host, number string
	tls          bool
	listener     *socket.Listener // nil until it is bound
}

// endpoints returns those of all ports, in the order of the ports and then of their settings.
func (c *Config) endpoints() (all []*endpoint, err error) {
	if _, err := c.streamConfig(); err != nil {
		return nil, err
	}
	for _, p := range c.ports() {
		for text := range strings.SplitSeq(p.setting, ",") {
			text = strings.TrimSpace(text)
			if text == "" {
				continue
			}
			e, err := p.endpointAt(text, c.TLS != nil)
			if err != nil {
				return nil, &SettingError{Name: p.field, Cause: err}
			}
			all = append(all, e)
		}
	}
	forClients := slices.ContainsFunc(all, func(e *endpoint) bool { return e.name != monitorPort })
	if c.TLS != nil && forClients && !slices.ContainsFunc(all, func(e *endpoint) bool { return e.tls }) {
		return nil, errors.New("a TLS certificate is set, but every address is plain://, so nothing would use it")
	}
	return all, nil
}

func (p port) endpointAt(text string, hasCertificate bool) (e *endpoint, err error) {
	e = &endpoint{port: p}
	scheme, address, hasScheme := strings.Cut(text, "://")
	switch {
	case !hasScheme:
		address, e.tls = text, hasCertificate && p.name != monitorPort
	case scheme == "tls" && !hasCertificate:
		return nil, fmt.Errorf("%q needs a TLS certificate, and none is set", text)
	case scheme == "tls":
		e.tls = true
	case scheme != "plain":
		return nil, fmt.Errorf("%q may begin only with tls:// or plain://", text)
	}
	e.host, e.number, err = net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("%q is not HOST:PORT", address)
	}
	return e, nil
}
