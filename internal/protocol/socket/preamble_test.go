package socket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/leveret-mq/leveret/internal/base/cidr"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const (
	v1 = "PROXY TCP4 192.0.2.1 192.0.2.2 1000 5672\r\n"
	// v2Start lacks the command, the family, the length and the rest.
	v2Start = "\r\n\r\n\x00\r\nQUIT\n"
	// v2 has the addresses of v1, and an extension.
	v2 = v2Start + "\x21\x11\x00\x10" + "\xc0\x00\x02\x01\xc0\x00\x02\x02\x03\xe8\x16\x28" + "\x04\x00\x01x"
)

var loopback = cidr.List{netip.MustParsePrefix("127.0.0.0/8")}

// A proxiedPort tells each client its two addresses, and then repeats its first bytes.
type proxiedPort struct {
	t       *testing.T
	address string
	log     *check.Log
	stop    func()
}

func listenBehindProxy(t *testing.T, l Listener, handshakes int) proxiedPort {
	tcp, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check.OK(t, err)
	log := new(check.Log)
	l.TCPListener, l.Logger = tcp, slog.New(slog.NewTextHandler(log, nil))
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() {
		NewGate(l.Logger, 64, handshakes).Admit(ctx, &l, func(conn net.Conn, _ func()) {
			s := New(ctx, conn, noBudget)
			defer s.Close()
			if s.Fill(len("hello")) == nil {
				fmt.Fprintf(conn, "%s %s %s", s.Remote().Addr(), s.Local().Addr(), s.Buffered())
			}
		})
	})
	stop := func() { cancel(); serving.Wait() }
	t.Cleanup(stop)
	return proxiedPort{t, tcp.Addr().String(), log, stop}
}

func (p proxiedPort) send(text string) *net.TCPConn {
	conn, err := net.Dial("tcp", p.address)
	check.OK(p.t, err)
	p.t.Cleanup(func() { conn.Close() })
	check.OK(p.t, errors.Join(conn.SetDeadline(time.Now().Add(check.Patience)), check.Err(io.WriteString(conn, text))))
	return conn.(*net.TCPConn)
}

// answer returns "" for a connection that is refused.
func (p proxiedPort) answer(text string) string {
	conn := p.send(text)
	_ = conn.CloseWrite() // it may have been refused by now
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func TestAPreambleNamesTheClient(t *testing.T) {
	p := listenBehindProxy(t, Listener{Proxies: loopback, Timeout: time.Hour}, 8)
	const client, proxy = "192.0.2.1 192.0.2.2 hello", "127.0.0.1 127.0.0.1 hello"
	for preamble, want := range map[string]string{
		v1: client,
		v2: client,
		"PROXY TCP6 2001:db8::1 2001:db8::2 1 2\r\n": "2001:db8::1 2001:db8::2 hello",
		"PROXY UNKNOWN\r\n":                          proxy,
		v2Start + "\x20\x00\x00\x00":                 proxy,
		strings.Replace(v2, "\x21", "\x20", 1):       proxy, // LOCAL, whose addresses mean nothing
	} {
		check.Equal(t, p.answer(preamble+"hello"), want)
	}
	check.Equal(t, p.answer(""), "")
	check.Equal(t, p.log.String(), "") // not even for one who only looked
}

func TestAPreambleIsReadToItsLastByteAndNoFurther(t *testing.T) {
	for _, preamble := range []string{v1, v2} {
		rest := bytes.NewBufferString(preamble + "hello")
		text, err := readPreamble(iotest.OneByteReader(rest))
		check.OK(t, err)
		check.Equal(t, []string{string(text), rest.String()}, []string{preamble, "hello"})
	}
}

func TestABadPreambleCostsOnlyItsConnection(t *testing.T) {
	p := listenBehindProxy(t, Listener{Proxies: loopback, Timeout: time.Hour}, 1)
	for text, reason := range map[string]string{
		"AMQP\x00\x00\x09\x01":              "it sent no PROXY preamble",
		"PROXY TCP4 a b 1 2\r\nhello":       "invalid address",
		"PROXY " + strings.Repeat("x", 200): "107 bytes",
		v2Start + "\x21\x11\xff\xff":        "has 65535 bytes, which is over the limit",
		v2Start + "\x31\x11\x00\x00":        "unsupported proxy protocol version",
		v2[:20]:                             "was cut short",
	} {
		check.Equal(t, p.answer(text), "")
		p.log.Await(t, reason)
	}
	check.Equal(t, p.answer(v1+"hello"), "192.0.2.1 192.0.2.2 hello")
}

func TestAStrangersPreambleIsRefused(t *testing.T) {
	p := listenBehindProxy(t, Listener{Proxies: cidr.List{netip.MustParsePrefix("192.0.2.0/24")}, Excused: loopback}, 8)
	check.Equal(t, p.answer(v1+"hello")+p.answer(v2+"hello"), "")
	check.Equal(t, strings.Count(p.log.String(), "it sent a PROXY preamble, and its address is not among"), 2)
	check.Equal(t, p.answer("hello"), "127.0.0.1 127.0.0.1 hello")
}

func TestAnExcusedProxyMayLeaveThePreambleOut(t *testing.T) {
	p := listenBehindProxy(t, Listener{Proxies: loopback, Excused: loopback, Timeout: time.Hour}, 8)
	check.Equal(t, p.answer("POST "), "127.0.0.1 127.0.0.1 POST ")
	check.Equal(t, p.answer(v2+"hello"), "192.0.2.1 192.0.2.2 hello")
}

func TestSlowPreamblesHoldPlacesButNotTheListener(t *testing.T) {
	p := listenBehindProxy(t, Listener{Proxies: loopback, Timeout: time.Hour}, 4)
	slow := p.send("PROXY ")
	check.Equal(t, p.answer(v1+"hello"), "192.0.2.1 192.0.2.2 hello")
	p.send("PROXY ")
	p.send("PROXY ")
	p.log.Await(t, "clients from 127.0.0.1 wait")
	p.stop()
	check.Equal(t, check.Err(slow.Read(make([]byte, 1))) != nil, true)
}

func TestAPreambleHasADeadline(t *testing.T) {
	p := listenBehindProxy(t, Listener{Proxies: loopback, Timeout: time.Millisecond}, 4)
	check.Equal(t, check.Err(p.send("").Read(make([]byte, 1))), io.EOF)
	p.log.Await(t, "its PROXY preamble did not arrive within 1ms")
}

func TestOneClientOfAProxyCannotTakeEveryHandshake(t *testing.T) {
	p := listenBehindProxy(t, Listener{Proxies: loopback, Timeout: time.Hour}, 8)
	for range 16 {
		p.send(strings.Replace(v1, "192.0.2.1", "192.0.2.66", 1))
	}
	check.Equal(t, p.answer(v1+"hello"), "192.0.2.1 192.0.2.2 hello")
}
