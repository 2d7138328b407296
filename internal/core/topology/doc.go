// Package topology is the virtual hosts: their exchanges, queues and bindings, how
// a message is routed through them, and when each is deleted. They are one package
// because one deletion can reach all of them, under one lock.
//
// Where to look:
//
//	lifecycle.go   when a queue or an exchange deletes itself (E1-E3, Q1-Q5)
//	ownership.go   who may use an exclusive queue, and what follows when its owner goes (X1-X9)
//	removal.go     how any deletion is carried out (A1)
//	router.go      which queues a message reaches
//	fanout.go      how it gets into them
//	announcer.go   how amq.rabbitmq.event gets its messages
//
// The rules' numbers are those of docs/reference/lifecycle.md.
//
// It calls the packages in [Env], and spec, queue and route. It knows clients only
// as an [Actor], and checks no permission itself.
//
// Lock order:
//
//	a queue's outbox   held while its dead letters are published
//	VHost.changes      one change to a topology at a time; held over the catalog's commit
//	VHost.mu           the maps that routing reads; held briefly
//	one queue          never two at once
//	Hosts.mu, Actor.mu, announcer.mu
//
// A change is committed under VHost.changes, and only then shown to routing under
// VHost.mu. So a publisher waits for the catalog only if its own queue is being
// deleted, and no queue takes a message before it is durable itself.
//
// An operation leaves what follows from it in the actor's [queue.Effects], which
// the caller runs once it holds no lock.
package topology
