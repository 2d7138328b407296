package socket

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/pires/go-proxyproto"
)

// Sizes in the PROXY protocol.
const (
	preambleMark = 5   // enough to tell both versions from every protocol's first bytes
	maxV1        = 107 // the whole line
	v2Head       = 16  // its last two bytes are the length of the rest
)

var errNoPreamble = errors.New("its address is among those of the setting proxy-protocol, but it sent no PROXY preamble")

func beginsPreamble(b []byte) bool {
	return bytes.HasPrefix(b, proxyproto.SIGV1) || bytes.HasPrefix(b, proxyproto.SIGV2[:preambleMark])
}

// An unintroduced is a proxy's connection whose preamble has not been read.
type unintroduced struct{ *accepted }

// introduce reads the preamble, and returns the client's connection. Failing that, it logs why and returns nil.
func (c unintroduced) introduce(ctx context.Context) net.Conn {
	_ = c.SetReadDeadline(time.Now().Add(c.listener.Timeout)) // an error is for the read to find
	stop := context.AfterFunc(ctx, func() { _ = c.SetReadDeadline(longAgo) })
	text, err := readPreamble(c.TCPConn)
	running := stop()
	switch {
	case !running:
		return nil
	case err == nil:
		err = c.adopt(text)
	case errors.Is(err, errNoPreamble) && c.listener.Excused.Contains(c.remote.Addr()):
		c.unread, err = text, nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fmt.Errorf("its PROXY preamble did not arrive within %s", c.listener.Timeout)
	case len(text) == 0: // someone only looked whether the port is open
		return nil
	}
	if err != nil {
		c.logRefusal(err.Error())
		return nil
	}
	c.screened = true
	_ = c.SetReadDeadline(time.Time{})
	return c.secured()
}

// adopt takes the addresses of a preamble. One with none, such as that of a health check, leaves the proxy's own.
func (c unintroduced) adopt(preamble []byte) error {
	header, err := proxyproto.Read(bufio.NewReaderSize(bytes.NewReader(preamble), len(preamble)))
	if err != nil {
		return fmt.Errorf("its PROXY preamble is not valid: %w", err)
	}
	c.proxy = c.remote.Addr()
	if from, to, ok := header.TCPAddrs(); ok && header.Command.IsProxy() {
		c.remote, c.local = addressOf(from), addressOf(to)
	}
	return nil
}

// readPreamble returns all that it has read, which is never more than the preamble.
// The library would read ahead, and keep some of the client's bytes from the descriptor.
func readPreamble(in io.Reader) (text []byte, err error) {
	more := func(n int) {
		text = append(text, make([]byte, n)...)
		var got int
		got, err = io.ReadFull(in, text[len(text)-n:])
		text = text[:len(text)-n+got]
	}
	more(preambleMark)
	switch {
	case err != nil:
	case !beginsPreamble(text):
		return text, errNoPreamble
	case bytes.Equal(text, proxyproto.SIGV1):
		for err == nil && text[len(text)-1] != '\n' && len(text) < maxV1 {
			more(1)
		}
	default:
		more(v2Head - preambleMark)
		if err != nil {
			break
		}
		rest := binary.BigEndian.Uint16(text[v2Head-2:])
		if rest > proxyproto.MaxV2HeaderSize {
			return text, fmt.Errorf("its PROXY preamble has %d bytes, which is over the limit of %d", rest, proxyproto.MaxV2HeaderSize)
		}
		more(int(rest))
	}
	if err != nil {
		return text, fmt.Errorf("its PROXY preamble was cut short: %w", err)
	}
	return text, nil
}
