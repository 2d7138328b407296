//go:build unix

package client

import (
	"net"
	"syscall"
)

// directWriter returns a function that writes what a socket takes at once, and leaves any error for
// the link's writer to find. It is nil unless the socket is plain TCP: any wrapper may have a Write of its own.
func directWriter(socket net.Conn) func([]byte) (written int) {
	tcp, ok := socket.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	// These are out here so that a call allocates nothing.
	var data []byte
	var n int
	try := func(fd uintptr) (done bool) {
		n, _ = syscall.Write(int(fd), data)
		return true
	}
	return func(b []byte) int {
		data, n = b, 0
		_ = raw.Write(try)
		data = nil
		return max(n, 0)
	}
}
