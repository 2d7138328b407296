//go:build !race

package link

import (
	"syscall"
	"unsafe"
)

// A socket never blocks, so the scheduler need not hear of these calls. If it
// does, it takes each for a stall, and wakes threads that have nothing to do.

func readNow(fd uintptr, b []byte) (int, error) { return transfer(syscall.SYS_READ, fd, b) }

func writeNow(fd uintptr, b []byte) (int, error) { return transfer(syscall.SYS_WRITE, fd, b) }

func transfer(call, fd uintptr, b []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b))) //nolint:gosec // as package syscall does
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
