// Package amqp10 reads and writes the types and the messages of AMQP 1.0, which
// is the format of every message in the stream protocol. It converts messages
// to and from AMQP 0-9-1 by the rules of RabbitMQ 4.2.
//
// A value stays as the bytes that arrived, so reading allocates nothing, whatever
// sizes and counts the bytes claim. The package calls field and message, and has no locks.
package amqp10
