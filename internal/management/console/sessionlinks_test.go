package console

import (
	"net"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/leveret-mq/leveret/internal/protocol/amqp10"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestAConnectionsPageHasItsLinks(t *testing.T) {
	v := newRig(t).signedIn("guest")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check.OK(t, err)
	defer listener.Close()
	served := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			driver.New(v.Broker, 1).ServeConn(t.Context(), conn, amqp10.Protocol(v.Broker, false))
		}
		served <- err
	}()
	conn, err := amqp.Dial(t.Context(), "amqp://guest:guest@"+listener.Addr().String(), &amqp.ConnOptions{ContainerID: "<box>"})
	check.OK(t, err)
	session, err := conn.NewSession(t.Context(), nil)
	check.OK(t, err)
	check.OK(t, check.Err(session.NewSender(t.Context(), "", &amqp.SenderOptions{Name: "<out>"})))
	check.OK(t, check.Err(session.NewReceiver(t.Context(), "q", nil)))

	checkPage(t, v.get("connection", "name", v.Sessions.Connections()[0].Name()),
		[]string{"AMQP 1-0", "&lt;box&gt;", "Links <small>2</small>", "&lt;out&gt;", "sends to each message's own address", `receives from <span class="name">q</span>`})
	check.OK(t, conn.Close())
	check.OK(t, check.Receive(t, served))
}
