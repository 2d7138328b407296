// Package session is what a client does with the broker, whatever its protocol:
// its connection, channels and consumers, credit, confirms and transactions. Every
// permission is checked here.
//
// Where to look:
//
//	publish.go, batch.go   how a publish reaches its queues
//	confirm.go             when it is confirmed
//	deliver.go, settle.go  credit, deliveries and acks
//	scope.go               requests about a virtual host's topology
//	reading.go             consumers of streams; subscription.go has those that take chunks
//	link.go                consumers whose client sets their credit; disposition.go settles for them
//	producer.go            publishing straight to a stream
//	streamscope.go         requests about a stream
//	rights.go              permissions
//	signin.go, token.go    signing in; the expiry and renewal of a token
//
// A protocol makes a [Connection] for each client, and calls its methods and
// those of its channels only inside [Connection.Do], once for all that one read
// brought. Publishes and acks gather in a batch. Any other request applies the
// batch first, and finishes all that follows from it before it returns.
//
// It calls topology and the packages in [topology.Env], and auth.
//
// Lock order:
//
//	Connection.turn   one goroutine acts for a connection at a time
//	Registry.copiers  a few connections make dead letters and retries at a time
//	topology's locks, down to one queue's
//	Connection.mu     credit, unacked deliveries and confirms
//	the socket's output
//
// Registry.mu is taken after any other. Sockets are written under no queue's lock.
package session
