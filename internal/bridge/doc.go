// Package bridge runs shovels and federation links, which it calls bridges. Each is an AMQP
// client at both of its ends, also where an end is this broker. So it has no way past a permission.
//
//	supervisor.go    which bridges should run; blueprint.go is what each is made from
//	bridge.go        one bridge's life: connecting, backing off, stopping
//	mover.go         moving messages, for every kind of bridge; ledger.go has its acks
//	outlet.go        publishing, and matching confirms and returns with messages
//	demand.go        taking messages only for a consumer
//	shovel.go, exchangelink.go, queuelink.go   what differs between the kinds
//	traits.go        whether a shovel's source is a stream or auto-delete; pull.go reads the latter
//	stream.go        a shovel's place in a stream, which lookout.go finds and checks
//	end.go           dialling
//	memory.go        the bound on the messages that all bridges hold
//
// A message that the target does not take is held and tried again, and never given back. A RabbitMQ
// quorum queue would count each return towards its delivery limit, and then drop the message.
//
// It calls the core, driver and amqpclient.
//
// Lock order: Supervisor.mu, then the core's locks. The other locks are taken after any other.
package bridge
