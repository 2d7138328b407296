package stomp

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/socket"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/stompclient"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

var errNoLeader = fault.New(fault.ConnectionForced, "the cluster has no leader")

func TestARefusalAnswersConnect(t *testing.T) {
	near, far := net.Pipe()
	defer near.Close()
	go driver.Refuse(far, Refusal, errNoLeader)
	check.Mentions(t, stompclient.New(near).SignIn("ann", "secret", "/"), "connection_forced", "the cluster has no leader")
}

func TestARefusalFollowsTheAnswerToAnUpgrade(t *testing.T) {
	near, far := net.Pipe()
	defer near.Close()
	upgrade := socket.Upgrade{Key: "dGhlIHNhbXBsZSBub25jZQ==", Version: "13", Subprotocol: "v12.stomp", Text: true}
	go driver.Refuse(socket.Upgrading(far, netip.AddrPort{}, false, upgrade), Refusal, errNoLeader)
	in := bufio.NewReader(near)
	answer, err := http.ReadResponse(in, nil)
	check.OK(t, err)
	defer answer.Body.Close()
	check.Equal(t, answer.Header.Get("Sec-WebSocket-Accept"), "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=") // the example of RFC 6455

	const wholeText, maskedWithZeros = "\x81", "\x88\x00\x00\x00\x00"
	check.OK(t, check.Err(io.WriteString(near, wholeText+maskedWithZeros+"CONNECT\n")))
	message, err := in.ReadString('\n')
	check.OK(t, err)
	check.Equal(t, []bool{strings.HasPrefix(message, wholeText), strings.HasSuffix(message, "ERROR\n")}, []bool{true, true})
}
