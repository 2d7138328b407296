// Package driver serves clients of any protocol. It owns each socket: reading,
// throttling, the handshake's deadline, sign-in, heartbeats, containing panics and
// the order of a close. A protocol only turns bytes into calls of package session,
// and the results into bytes. It does no I/O, starts no goroutine and takes no lock.
//
// # What a protocol must implement
//
// A function that returns its [Protocol], which package server lists, and a [Codec]
// for each client. The driver calls the codec in this order:
//
//  1. [Codec.Handshake], until the codec has called [Conn.SignIn] and then [Conn.Open].
//     If the protocol has heartbeats, it calls [Conn.KeepAlive] too, or [Conn.ExpectInput] and [Conn.SendBeats].
//  2. [Codec.Serve] for all later input. It asks [Conn.MustWait] before each publish
//     or, if it can refuse one instead, [session.Connection.CheckUnblocked]. It returns
//     early when [Conn.Backlogged] says that replies are piling up.
//  3. [Codec.Goodbye], once, after the session has released all that it held.
//
// Beside those it needs:
//
//   - [Codec.Blocked] and [Codec.Unblocked], which write a notice if it has one;
//   - a [session.Output] for each channel that it opens, which encodes deliveries and confirms;
//   - a table from each [fault.Kind] to its own error code;
//   - a [Refusal], for a cluster's member that has no broker to give a client to.
//
// A codec writes with [Conn.Append] and [Conn.AppendDelivery], and the driver flushes.
//
// # Who may touch a codec's state
//
// The three steps and [session.Output.Closed] never overlap, so they share state
// freely. The other methods are called from any goroutine. They may read only what the
// handshake fixed, and change state only inside an Append, which holds the output's lock.
//
// The package calls socket, session and broker. One goroutine reads each
// connection, and decodes, routes and enqueues in line.
package driver
