//go:build !unix

package client

import "net"

// directWriter returns nil: these sockets have no write that does not wait.
func directWriter(net.Conn) func([]byte) (written int) { return nil }
