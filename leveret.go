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
	nodeConfig.Broker.Tokens, err = config.OAuth.tokens(config.Logger)
	if err != nil {
		return nil, err
	}
	n, err := server.Start(nodeConfig)
	if err != nil {
		return nil, err
	}
	return &Broker{n}, nil
}

// AMQPAddr returns the HOST:PORT that serves AMQP, or "".
func (b *Broker) AMQPAddr() string { return address(b.server.AMQP) }

// NativeAddr returns the HOST:PORT that serves the native protocol, or "".
func (b *Broker) NativeAddr() string { return address(b.server.Native) }

// HTTPAddr returns the HOST:PORT that serves HTTP, or "".
func (b *Broker) HTTPAddr() string { return address(b.server.HTTP) }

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
