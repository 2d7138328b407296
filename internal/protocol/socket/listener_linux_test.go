package socket

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestAProxiedSocketKeepsItsDescriptor(t *testing.T) {
	tcp, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check.OK(t, err)
	defer tcp.Close()
	proxy := proxiedPort{t: t, address: tcp.Addr().String()}.send(v2 + "hello")
	conn, err := (&Listener{TCPListener: tcp, Proxies: loopback, Timeout: time.Hour}).Accept()
	check.OK(t, err)
	s := NewBare(conn.(unintroduced).introduce(t.Context()))
	defer s.Close()

	check.Equal(t, s.direct.write([]byte("direct")), len("direct"))
	check.OK(t, check.Err(io.ReadFull(proxy, make([]byte, len("direct")))))
	check.OK(t, proxy.Close())
	unconsumed, hungUp := s.WatchForHangUp(nil)
	check.Equal(t, hungUp, true)
	check.Equal(t, unconsumed, len("hello"))
}
