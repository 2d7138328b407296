// Package pubsub is what MQTT adds to the broker: sessions with their subscriptions and
// wills, retained messages, and the two halves of QoS 2. It knows nothing of packets.
//
// A topic is a routing key of amq.topic, and a subscription is a binding to one of its session's
// two queues, or to the queue of a shared group. All else is rows in the virtual host's
// [durable.Tables], which are read into memory at a start.
//
// Where to look:
//
//	topic.go            topics, filters and routing keys
//	connect.go          how a client gets its session, and lets it go
//	adopt.go            how imported queues become a session
//	session.go          when a session ends, and when its will is published
//	subscribe.go        subscriptions and their queues; shared.go has the groups
//	publish.go          publishing, and QoS 2 from a client
//	deliver.go, ack.go  delivering, and QoS 2 to a client
//	retained.go         retained messages
//	rows.go, restore.go what is stored
//
// It calls session, topology and durable.
//
// Lock order:
//
//	a connection's turn
//	host.sharing   held while a group's queue is deleted
//	VHost.changes  held while a session is told that its queue has gone
//	retained.mu    held while copies are appended to a queue
//	one queue, then a connection's own lock
//	Service.mu, then host.mu
//	state.mu
//	the tables, or the socket's output
//	account.mu
package pubsub
