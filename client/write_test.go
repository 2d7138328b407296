package client

import (
	"context"
	"encoding/binary"
	"net"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/leveret-mq/leveret/internal/protocol/native/frame"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

func TestASenderWritesLoneFramesUntilTheSocketIsFull(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check.OK(t, err)
	defer listener.Close()
	tcp, err := net.Dial("tcp", listener.Addr().String())
	check.OK(t, err)
	peer, err := listener.Accept()
	check.OK(t, err)
	defer peer.Close()
	l := &link{
		tcp: tcp, socket: tcp, direct: directWriter(tcp), terms: &pb.ConnectionResult{MaxBodySize: 1 << 20, MaxOverheadSize: 1 << 10},
		wake: make(chan struct{}, 1), done: make(chan struct{}),
	}
	defer l.fail(ErrClosed)
	if l.direct == nil {
		t.Skip("this system has no write that does not wait")
	}
	if directWriter(struct{ *net.TCPConn }{tcp.(*net.TCPConn)}) != nil {
		t.Error("a wrapper's Write would be passed over")
	}

	// There is no writer yet, and the peer does not read.
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	p := publication{message: Message{Body: make([]byte, 10_001)}}
	var sent, direct uint32
	for {
		l.loneWrite = time.Now().Add(-loneGap)
		binary.BigEndian.PutUint32(p.message.Body, sent)
		if l.publish(ended, new(Channel), &p, nil) != nil {
			break
		}
		sent++
		if len(l.wake) == 0 {
			direct++
		}
	}
	if direct == 0 || len(l.wake) == 0 {
		t.Fatalf("the sender wrote %d of %d frames, and woke the writer %d times", direct, sent, len(l.wake))
	}

	go l.write()
	frames := frame.NewReader(peer)
	for n := range sent {
		contents, err := frames.Next(maxIncoming)
		check.OK(t, err)
		var e pb.ClientEnvelope
		check.OK(t, proto.Unmarshal(contents, &e))
		check.Equal(t, binary.BigEndian.Uint32(e.GetPublish().GetBody()), n)
	}
}
