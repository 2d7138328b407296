//go:build !unix

package link

import "net"

// direct takes nothing here: these sockets have no write that does not wait.
type direct struct{}

func (*direct) init(net.Conn)    {}
func (*direct) write([]byte) int { return 0 }
