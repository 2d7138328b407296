// Package amqp10 reads and writes the types and the messages of AMQP 1.0, which is also the format
// of every message in the stream protocol. It converts messages to and from AMQP 0-9-1 by the rules of RabbitMQ 4.2.
//
// The broker holds an AMQP 1.0 message in one of two forms:
//
//	encoded     from the stream protocol: its body is all the bytes that arrived, and [Convert] makes the other view
//	converted   from AMQP 1.0: it is an ordinary message, whose origin has what the conversion loses (origin.go)
//
// [AppendFront] writes either for a consumer, and any other message too. [Adopt] checks an origin from another broker.
//
// A value stays as the bytes that arrived, so reading allocates nothing, whatever
// sizes and counts the bytes claim. The package calls field and message, and has no locks.
package amqp10
