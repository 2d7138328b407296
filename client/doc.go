// Package client speaks Leveret's native protocol.
//
// [Dial] returns a [Conn], and [Conn.Channel] a [Channel] in one virtual host.
// A channel declares and binds, publishes ([Channel.Publish] waits for the
// confirm; a [Producer] keeps many in flight), and takes messages by
// [Channel.Consume], [Channel.ReadStream] or [Channel.Pull]. Everything is safe for
// concurrent use, and a handler or callback may call its own channel.
//
// A lost connection is dialled again, at another node if [Dial] was given several.
// What it declared is declared again, which reclaims its parked queues and takes
// over those with an "x-owner-token", and its channels and consumers resume.
// Calls made meanwhile wait, as long as their context allows. A request that
// was under way fails with [ErrDisconnected] and is not repeated for you,
// except a publish after [Channel.UseResends].
//
// A context that ends stops the wait, not a request that is already sent.
package client

// The package calls leveretpb and frame, and nothing of the broker. Each
// connection has a reader, which never waits for the application, and a writer.
// A sender writes a lone frame itself; see write.go.
//
// Lock order: Conn.mu, then Consumer.mu, then link.mu. Producer.mu and resender.mu are leaves.
