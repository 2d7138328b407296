//go:build unix

package socket

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// direct reads and writes a TCP socket with the least work.
type direct struct {
	conn    net.Conn
	raw     syscall.RawConn // nil under TLS
	in, out attempt
	// begun is set once something has been read. Until then conn reads, since it checks the first bytes.
	begun bool
}

// An attempt is one call's arguments and results. They are fields so that no call allocates.
type attempt struct {
	try  func(fd uintptr) bool
	data []byte
	n    int
	err  error
}

func (d *direct) init(conn net.Conn) {
	d.conn = conn
	if tcp, ok := conn.(syscall.Conn); ok {
		d.raw, _ = tcp.SyscallConn()
	}
	d.in.try = func(fd uintptr) bool {
		d.in.n, d.in.err = readNow(fd, d.in.data)
		return d.in.err != syscall.EAGAIN //nolint:errorlint // it is a bare Errno
	}
	d.out.try = func(fd uintptr) bool {
		d.out.n, _ = writeNow(fd, d.out.data)
		return true
	}
}

// read is [net.Conn.Read].
func (d *direct) read(b []byte) (int, error) {
	if d.raw == nil || len(b) == 0 || !d.begun {
		n, err := d.conn.Read(b)
		d.begun = d.begun || n > 0
		return n, err
	}
	d.in.data = b
	err := d.raw.Read(d.in.try)
	d.in.data = nil
	switch {
	case err != nil:
		return 0, err
	case d.in.n > 0:
		return d.in.n, nil
	case d.in.err == nil:
		return 0, io.EOF
	case errors.Is(d.in.err, syscall.EINTR):
		return d.read(b)
	default:
		return 0, os.NewSyscallError("read", d.in.err)
	}
}

// write returns how much the socket took without waiting. An error is left for
// the blocking write that follows to find.
func (d *direct) write(data []byte) int {
	if d.raw == nil {
		return 0
	}
	d.out.data, d.out.n = data, 0
	_ = d.raw.Write(d.out.try)
	d.out.data = nil
	return max(d.out.n, 0)
}

// writeParts is write for several slices. More than one call can take are an error too.
func (d *direct) writeParts(parts [][]byte) (n int) {
	if d.raw != nil {
		_ = d.raw.Write(func(fd uintptr) bool {
			n, _ = unix.SendmsgBuffers(int(fd), parts, nil, nil, 0)
			return true
		})
	}
	return max(n, 0)
}
