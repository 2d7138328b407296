package amqpclient

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// A scriptedSocket gives prepared bytes, and records what is written.
type scriptedSocket struct {
	net.Conn
	input  io.Reader
	output bytes.Buffer
}

func (s *scriptedSocket) Read(b []byte) (int, error)  { return s.input.Read(b) }
func (s *scriptedSocket) Write(b []byte) (int, error) { return s.output.Write(b) }

func scripted(input []byte) (*Transport, *scriptedSocket) {
	socket := &scriptedSocket{input: bytes.NewReader(input)}
	return NewTransport(socket, Options{FrameMax: connFrameMax}), socket
}

func frames(methods ...wire.Method) (b []byte) {
	for _, m := range methods {
		b = wire.AppendHeartbeat(wire.AppendMethod(b, 0, m))
	}
	return b
}

func TestSignInAgreesOnAFrameSizeEvenDuringAnAlarm(t *testing.T) {
	for offered, want := range map[uint32]uint32{0: connFrameMax, 1: wire.FrameMinSize, 8192: 8192, 1 << 31: connFrameMax} {
		transport, socket := scripted(frames(&wire.ConnectionStart{}, &wire.ConnectionTune{FrameMax: offered},
			&wire.ConnectionOpenOk{}, &wire.ConnectionBlocked{}, &wire.ChannelOpenOk{}))
		check.OK(t, transport.SignIn(Address{}))
		tuneOk := wire.AppendMethod(nil, 0, &wire.ConnectionTuneOk{ChannelMax: 1, FrameMax: want})
		check.Equal(t, bytes.Contains(socket.output.Bytes(), tuneOk), true)
	}
}

func TestAFailedSignInSaysWhy(t *testing.T) {
	for want, input := range map[string][]byte{
		"wrong password":                      frames(&wire.ConnectionStart{}, &wire.ConnectionClose{ReplyText: "wrong password"}),
		"sent connection.tune where":          frames(&wire.ConnectionTune{}),
		"the connection was lost":             frames(&wire.ConnectionStart{}),
		"this is not AMQP":                    []byte("HTTP/1.1 400 Bad Request\r\n"),
		"frame of type 2 where one of type 1": wire.AppendHeader(nil, Channel, 0, []byte{0, 0}),
	} {
		transport, _ := scripted(input)
		check.Mentions(t, transport.SignIn(Address{}), want)
	}
}

func TestARefusalIsToldApartFromAnAnsweredClose(t *testing.T) {
	transport, _ := scripted(frames(&wire.ChannelClose{ReplyText: "no queue"}, &wire.ConnectionCloseOk{}))
	check.Equal[error](t, check.Err(transport.ReadFrame()), &CloseError{ReplyText: "no queue", OnlyChannel: true})
	check.Equal(t, errors.Is(check.Err(transport.ReadFrame()), ErrClosed), true)
}

func TestEventsOutliveTheReadBuffer(t *testing.T) {
	encoder, _ := scripted(nil)
	var input []byte
	var want []Event
	for i, size := range []int{0, 1, idleReadSize, busyReadSize, 2*connFrameMax + 1, 1, connFrameMax} {
		e := Event{Method: &wire.BasicDeliver{DeliveryTag: uint64(i)}, Properties: []byte{0x08, 0, byte(i)}} // a priority
		e.Body = append(e.Body, bytes.Repeat([]byte{byte(i)}, size)...)
		input = wire.AppendHeader(wire.AppendMethod(input, Channel, e.Method), Channel, size, e.Properties)
		input = encoder.AppendBody(input, e.Body)
		want = append(want, e)
	}
	transport, _ := scripted(input)
	events := make(chan Event, len(want))
	check.Mentions(t, (&Conn{transport: transport}).readEvents(events), "the connection was lost")
	for _, e := range want {
		check.Equal(t, check.Receive(t, events), e)
	}
}
