// Package socket is a client's TCP, TLS or WebSocket connection, as the driver needs it: input
// in batches, output that never blocks its sender, heartbeats, and accepting. It knows
// no protocol. An idle socket holds a small buffer and no goroutine of its own.
//
//	listener.go           a port, with TLS and the proxies that it expects
//	preamble.go           the PROXY protocol
//	gate.go               accepting, and the bounds on sockets and handshakes
//	input.go, hangup.go   reading, and waiting without reading
//	output.go, pace.go    writing
//	room.go               how much output may wait
//	budget.go             the memory that all sockets share
//	allowance.go          turns for messages that are not small
//	arriving.go           who takes a turn to send one
//	leaving.go            and to be sent one
//	upgrade.go            a WebSocket's handshake
//	websocket.go          its messages, for which it keeps a coroutine
//	relay.go              a follower's end of a client that it pipes to the leader
//	forwarded.go          the leader's end
//	link.go               the stream between the two
//	poll_*, watcher_*     what the kernel can tell of a socket
//
// It calls only packages cidr, fair, fault and shutdown. Its locks are the last in the broker's order: a socket's
// output, then those of the budget.
package socket
