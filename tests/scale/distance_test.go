//go:build linux

package scale_test

import (
	"net"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// atDistance returns an address that leads to the target, with so much added to each round trip.
func atDistance(t testing.TB, target string, roundTrip time.Duration) string {
	if roundTrip == 0 {
		return target
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check.OK(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			callee, err := net.Dial("tcp", target)
			if err != nil {
				caller.Close()
				continue
			}
			go delay(caller, callee, roundTrip/2)
			go delay(callee, caller, roundTrip/2)
		}
	}()
	return listener.Addr().String()
}

// delay passes on each read that much later, with up to 16 MiB on the way.
func delay(from, to net.Conn, by time.Duration) {
	type parcel struct {
		data []byte
		due  time.Time
	}
	const parcels, parcelSize = 256, 64 << 10
	onTheWay, spare := make(chan parcel, parcels), make(chan []byte, parcels+2)
	go func() {
		defer to.Close()
		// Go's own timers are up to a millisecond late.
		fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
		if err != nil {
			panic(err)
		}
		timer := os.NewFile(uintptr(fd), "timer")
		defer timer.Close()
		for p := range onTheWay {
			if wait := time.Until(p.due); wait > 0 && unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(wait))}, nil) == nil {
				_, _ = timer.Read(make([]byte, 8)) // it only waits
			}
			_, _ = to.Write(p.data) // the other direction's read finds a failure
			spare <- p.data[:parcelSize]
		}
	}()
	defer close(onTheWay)
	for {
		var buffer []byte
		select {
		case buffer = <-spare:
		default:
			buffer = make([]byte, parcelSize)
		}
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		onTheWay <- parcel{buffer[:n], time.Now().Add(by)}
	}
}
