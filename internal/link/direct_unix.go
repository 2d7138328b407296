//go:build unix

package link

import (
	"net"
	"syscall"
)

// direct writes to a socket without waiting for it.
type direct struct {
	raw  syscall.RawConn // nil under TLS
	try  func(fd uintptr) bool
	data []byte
	sent int
}

func (d *direct) init(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		d.raw, _ = tcp.SyscallConn()
	}
	d.try = func(fd uintptr) bool {
		d.sent, _ = syscall.Write(int(fd), d.data)
		return true
	}
}

// write returns how much the socket took. An error is left for the blocking
// write that follows to find.
func (d *direct) write(data []byte) int {
	if d.raw == nil {
		return 0
	}
	d.data, d.sent = data, 0
	_ = d.raw.Write(d.try)
	d.data = nil
	return max(d.sent, 0)
}
