// Package leveret runs a Leveret message broker inside a program. It is the
// same broker as "leveret serve", and several can run in one process.
//
//	broker, err := leveret.Start(leveret.Config{DataDir: "data", AMQP: "127.0.0.1:0"})
//	if err != nil {
//		return err
//	}
//	defer broker.Close()
//	fmt.Println(broker.AMQPAddr())
package leveret

import (
	"errors"
	"net"

	"github.com/leveret-mq/leveret/internal/server"
)

// A Broker is a running broker.
type Broker struct{ server *server.Server }

// Start opens the data directory, recovers what is in it, and then listens. A member
// of a cluster listens at once and joins in the background: see [Broker.AwaitReady].
func Start(config Config) (*Broker, error) {
	nodeConfig, err := config.node()
	if err != nil {
		return nil, err
	}
	nodeConfig.Cluster, err = config.cluster()
	if err != nil {
		return nil, err
	}
	tokens, keepKeys, err := config.OAuth.tokens(config.Logger)
	if err != nil {
		return nil, err
	}
	nodeConfig.Broker.Tokens = tokens
	n, err := server.Start(nodeConfig)
	if err != nil {
		return nil, err
	}
	go keepKeys(n.Done())
	return &Broker{n}, nil
}

// AMQPAddr returns the first HOST:PORT that serves AMQP, or "".
func (b *Broker) AMQPAddr() string { return address(b.server.AMQP) }

// NativeAddr returns the first HOST:PORT that serves the native protocol, or "".
func (b *Broker) NativeAddr() string { return address(b.server.Native) }

// MQTTAddr returns the first HOST:PORT that serves MQTT, or "".
func (b *Broker) MQTTAddr() string { return address(b.server.Addr("mqtt")) }

// StreamAddr returns the first HOST:PORT that serves the stream protocol, or "".
func (b *Broker) StreamAddr() string { return address(b.server.Addr("stream")) }

// STOMPAddr returns the first HOST:PORT that serves STOMP, or "".
func (b *Broker) STOMPAddr() string { return address(b.server.Addr("stomp")) }

// HTTPAddr returns the first HOST:PORT that serves HTTP, or "".
func (b *Broker) HTTPAddr() string { return address(b.server.HTTP) }

// MonitorAddr returns the first HOST:PORT that serves only probes and metrics, or "".
func (b *Broker) MonitorAddr() string { return address(b.server.Addr("monitor")) }

// A Listener is an address that a broker serves.
type Listener struct {
	Protocol string // "amqp", "native", "stream", "mqtt", "stomp", "http" or "monitor"
	Addr     string // HOST:PORT
	TLS      bool
}

// Listeners returns all of them. Those of one protocol are in the order of its addresses in [Config].
func (b *Broker) Listeners() (all []Listener) {
	for _, l := range b.server.Listeners() {
		all = append(all, Listener{l.Port, l.Address.String(), l.TLS})
	}
	return all
}

// Ready returns nil while /readyz answers 200, and otherwise the reason that it gives.
func (b *Broker) Ready() error {
	if reason := b.server.Unready(); reason != "" {
		return errors.New(reason)
	}
	return nil
}

func address(a net.Addr) string {
	if a == nil {
		return ""
	}
	return a.String()
}

// Close closes the clients' connections, writes out all that is in memory and
// unlocks the data directory. It may be called more than once.
//
// A cluster's leader hands over first. If a member has stopped by itself, Close returns why.
func (b *Broker) Close() error { return b.server.Close() }

// Done is closed once the broker has stopped. A member of a cluster stops by itself if it
// cannot go on, as when its disk fails. Close then returns the cause.
func (b *Broker) Done() <-chan struct{} { return b.server.Done() }
