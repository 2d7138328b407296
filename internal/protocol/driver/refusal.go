package driver

import (
	"net"

	"github.com/leveret-mq/leveret/internal/protocol/socket"
)

// A Refusal tells a new client why no broker will serve it. It is given all input so
// far, and returns the only output, or else how many bytes it needs at once to go on.
type Refusal func(input []byte, cause error) (reply []byte, need int)

// Refuse sends a client its refusal and closes the connection, within a few seconds.
func Refuse(conn net.Conn, refusal Refusal, cause error) {
	s := socket.NewBare(conn)
	defer s.Close()
	s.Linger()
	if s.AnswerUpgrade() != nil {
		return
	}
	reply, need := refusal(nil, cause)
	for need > 0 {
		if err := s.Fill(need); err != nil {
			return
		}
		reply, need = refusal(s.Buffered(), cause)
	}
	s.Append(func(b []byte) []byte { return append(b, reply...) })
	s.AwaitHangUp()
}
