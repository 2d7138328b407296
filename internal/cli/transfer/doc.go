// Package transfer carries a queue's messages from any AMQP broker to a Leveret.
// It calls amqpclient and wire, and has no locks.
//
// A RabbitMQ quorum queue charges every message that comes back, however it
// comes, against a delivery limit that AMQP cannot read and that may be 0. So a
// transfer gives nothing back to a source that may charge for it:
//
//   - it takes no more than it expects to finish (intake.go);
//   - it finishes what it has taken, even when interrupted (relay.go);
//   - it keeps what the destination did not confirm in a holding queue at the
//     source, which the next move empties first (holding.go);
//   - it refuses a copy, which would have to give everything back (requeue.go).
//
// A stream gives nothing up, so it is simply read as far as it went at the start (stream.go, streamprobe.go).
package transfer
