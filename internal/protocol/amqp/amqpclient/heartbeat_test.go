package amqpclient

import (
	"bytes"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestHeartbeatsOutlastAWaitForRoomAndSilenceEndsTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, broker := net.Pipe()
		input := frames(&wire.ConnectionStart{}, &wire.ConnectionTune{}, &wire.ConnectionOpenOk{}, &wire.ChannelOpenOk{})
		input = wire.AppendHeader(wire.AppendMethod(input, Channel, &wire.BasicDeliver{}), Channel, 0, []byte{0, 0})
		sent := make(chan []byte)
		go broker.Write(input) //nolint:errcheck // the client reads it all
		go func() {
			all, _ := io.ReadAll(broker) // until the client drops the socket
			sent <- all
		}()
		c, err := Open(t.Context(), client, Address{}, Config{Heartbeat: 10 * time.Second, Admit: func(int) bool {
			time.Sleep(time.Hour)
			return true
		}})
		check.OK(t, err)
		check.OK(t, check.Err(c.Next(t.Context())))
		check.Mentions(t, check.Err(c.Next(t.Context())), "has sent nothing for 20s")
		if beats := bytes.Count(<-sent, wire.AppendHeartbeat(nil)); beats < 720 {
			t.Fatalf("only %d heartbeats were sent", beats)
		}
	})
}
