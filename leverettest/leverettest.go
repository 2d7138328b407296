// Package leverettest gives a test its own broker, on free ports and in a
// directory of its own, and cleans up after it.
//
//	func TestOrders(t *testing.T) {
//		broker := leverettest.Start(t)
//		conn, err := amqp.Dial(broker.AMQPURL())
//		...
//	}
//
// [StartCluster] gives it a cluster, whose nodes it can stop, crash and cut off.
package leverettest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/url"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/leveret-mq/leveret"
)

// A Broker is one test's broker. It is closed when the test ends.
type Broker struct {
	t       testing.TB
	config  leveret.Config
	running atomic.Pointer[leveret.Broker]
}

// Start starts a broker, or fails the test. Each option may change the
// configuration first. Warnings and errors go to the test's log.
func Start(t testing.TB, options ...func(*leveret.Config)) *Broker {
	t.Helper()
	b := &Broker{t: t, config: newConfig(t)}
	for _, option := range options {
		option(&b.config)
	}
	b.mustStart()
	t.Cleanup(b.Stop)
	return b
}

func newConfig(t testing.TB) leveret.Config {
	t.Helper()
	return leveret.Config{
		DataDir: t.TempDir(), AMQP: reservePort(t), Native: reservePort(t), HTTP: reservePort(t),
		Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
}

// ServeMQTT is an option that turns on MQTT, on a free port.
func ServeMQTT(t testing.TB) func(*leveret.Config) {
	return func(config *leveret.Config) { config.MQTT = reservePort(t) }
}

// ServeStream is an option that turns on RabbitMQ's stream protocol, on a free port.
func ServeStream(t testing.TB) func(*leveret.Config) {
	return func(config *leveret.Config) { config.Stream = reservePort(t) }
}

// ServeSTOMP is an option that turns on STOMP, on a free port and over WebSocket.
func ServeSTOMP(t testing.TB) func(*leveret.Config) {
	return func(config *leveret.Config) { config.STOMP = reservePort(t) }
}

func (b *Broker) mustStart() {
	b.t.Helper()
	if err := b.start(); err != nil {
		b.t.Fatalf("starting the broker: %v", err)
	}
}

func (b *Broker) start() error {
	// While the test forks a process, the child has a copy of each listener that was open a moment ago.
	for attempt := 1; ; attempt++ {
		running, err := leveret.Start(b.config)
		if err == nil {
			b.running.Store(running)
		}
		if !errors.Is(err, syscall.EADDRINUSE) || attempt == 20 {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// Stop stops the broker in good order. Restart can start it again.
func (b *Broker) Stop() {
	b.t.Helper()
	if err := b.running.Load().Close(); err != nil {
		b.t.Errorf("stopping the broker: %v", err)
	}
}

// Restart stops the broker and starts it on the same directory and the same ports.
// If an option has asked for port 0, that one is picked anew.
func (b *Broker) Restart() {
	b.t.Helper()
	b.Stop()
	b.mustStart()
}

// Backup writes a backup to w, as [leveret.Broker.Backup] does.
func (b *Broker) Backup(ctx context.Context, w io.Writer) error {
	return b.running.Load().Backup(ctx, w)
}

// DataDir returns the data directory.
func (b *Broker) DataDir() string { return b.config.DataDir }

// AMQPAddr returns the HOST:PORT that serves AMQP.
func (b *Broker) AMQPAddr() string { return b.running.Load().AMQPAddr() }

// NativeAddr returns the HOST:PORT that serves the native protocol.
func (b *Broker) NativeAddr() string { return b.running.Load().NativeAddr() }

// MQTTAddr returns the HOST:PORT that serves MQTT, which needs [ServeMQTT].
func (b *Broker) MQTTAddr() string { return b.running.Load().MQTTAddr() }

// StreamAddr returns the HOST:PORT that serves the stream protocol, which needs [ServeStream].
func (b *Broker) StreamAddr() string { return b.running.Load().StreamAddr() }

// STOMPAddr returns the HOST:PORT that serves STOMP, which needs [ServeSTOMP].
func (b *Broker) STOMPAddr() string { return b.running.Load().STOMPAddr() }

// HTTPAddr returns the HOST:PORT that serves HTTP.
func (b *Broker) HTTPAddr() string { return b.running.Load().HTTPAddr() }

// Listeners returns all of the broker's addresses.
func (b *Broker) Listeners() []leveret.Listener { return b.running.Load().Listeners() }

// AMQPURL returns the URL that signs in to the virtual host "/" as the administrator.
func (b *Broker) AMQPURL() string { return b.url("amqp", "amqps", b.AMQPAddr()) }

// NativeURL is AMQPURL for package client.
func (b *Broker) NativeURL() string { return b.url("leveret", "leverets", b.NativeAddr()) }

// StreamURL is AMQPURL for RabbitMQ's stream clients.
func (b *Broker) StreamURL() string {
	return b.url("rabbitmq-stream", "rabbitmq-stream+tls", b.StreamAddr())
}

// WebSocketURL returns the URL of the protocols that are served over WebSocket. It has no user, since each signs in for itself.
func (b *Broker) WebSocketURL() string {
	host := b.HTTPAddr()
	return b.scheme("ws", "wss", host) + "://" + host + "/ws"
}

func (b *Broker) scheme(plain, secure, host string) string {
	if slices.ContainsFunc(b.Listeners(), func(l leveret.Listener) bool { return l.Addr == host && l.TLS }) {
		return secure
	}
	return plain
}

func (b *Broker) url(scheme, secureScheme, host string) string {
	user := url.UserPassword(cmp.Or(b.config.AdminUser, "guest"), cmp.Or(b.config.AdminPassword, "guest"))
	return (&url.URL{Scheme: b.scheme(scheme, secureScheme, host), User: user, Host: host, Path: "/"}).String()
}
