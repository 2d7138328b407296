package stomp

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/stompclient"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// A turnWatcher reports the turns for memory that a codec asks the driver for.
type turnWatcher struct {
	driver.Codec
	turns chan int
}

func (w turnWatcher) Serve(input []byte) (driver.Progress, error) {
	p, err := w.Codec.Serve(input)
	if p.Unfinished && p.Began > driver.SmallMessage {
		w.turns <- p.Began
	}
	return p, err
}

func TestALargeBodyTakesOneTurnForMemory(t *testing.T) {
	disk, err := vfs.OpenDisk(t.TempDir())
	check.OK(t, err)
	b, err := broker.Open(broker.Config{FS: disk})
	check.OK(t, err)
	defer func() { check.OK(t, b.Close()) }()

	watched, turns := Protocol(b, false), make(chan int, 1000)
	newCodec := watched.NewCodec
	watched.NewCodec = func(c *driver.Conn) driver.Codec { return turnWatcher{newCodec(c), turns} }
	near, far := net.Pipe()
	served := make(chan struct{})
	go func() {
		defer close(served)
		driver.New(b, 1).ServeConn(t.Context(), fromLoopback{far}, watched)
	}()
	defer func() {
		near.Close()
		<-served
	}()
	c := stompclient.New(near)
	check.OK(t, c.SignIn("guest", "guest", "/"))

	const size = 1 << 20
	for header, want := range map[string]int{fmt.Sprint("content-length:", size): size, "no:length": b.Limits().MessageSize} {
		check.OK(t, check.Err(fmt.Fprintf(c, "SEND\ndestination:/topic/t\nreceipt:r\n%s\n\n%s\x00", header, strings.Repeat("b", size))))
		f, err := c.Receive()
		check.OK(t, err)
		check.Equal(t, f.Text("receipt-id"), "r")
		check.Equal(t, len(turns), 1)
		check.Equal(t, <-turns, want)
	}
}

// fromLoopback lets guest sign in.
type fromLoopback struct{ net.Conn }

func (fromLoopback) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv6loopback} }
