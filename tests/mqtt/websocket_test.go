package mqtt_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/eclipse/paho.golang/packets"

	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/mqtttest"
	"github.com/leveret-mq/leveret/leverettest"
)

func upgrade(t *testing.T, b *leverettest.Broker, subprotocols ...string) (*websocket.Conn, error) {
	options := &websocket.DialOptions{Subprotocols: subprotocols, HTTPClient: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	conn, _, err := websocket.Dial(t.Context(), b.WebSocketURL(), options) //nolint:bodyclose // the library has closed it
	if err == nil {
		t.Cleanup(func() { _ = conn.CloseNow() })
	}
	return conn, err
}

// openWeb's stream fails if the broker sends a message that is not binary.
func openWeb(t *testing.T, b *leverettest.Broker) (*websocket.Conn, net.Conn) {
	conn, err := upgrade(t, b, "mqtt")
	check.OK(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), check.Patience)
	t.Cleanup(cancel)
	return conn, websocket.NetConn(ctx, conn, websocket.MessageBinary)
}

func TestWebSocketSubprotocol(t *testing.T) {
	b := start(t)
	for offered, chosen := range map[string]string{"mqtt": "mqtt", "other mqttv3.1 mqtt": "mqtt", "mqttv3.1": "mqttv3.1"} {
		conn, err := upgrade(t, b, strings.Fields(offered)...)
		check.OK(t, err)
		check.Equal(t, conn.Subprotocol(), chosen)
	}
	check.Mentions(t, check.Err(upgrade(t, b)), "400")
	check.Mentions(t, check.Err(upgrade(t, b, "other")), "400")
}

func TestWebSocketTakesOnlyBinaryMessages(t *testing.T) {
	b := start(t)
	conn, stream := openWeb(t, b)
	request := mqtttest.Lasting("web")
	request.WillMessage = will("status/web")
	web, err := mqtttest.Over(t, stream, request)
	check.OK(t, err)
	other, large := dial(t, b, "other").Subscribes("status/+", 1), strings.Repeat("x", 300_000)
	web.Subscribes("t", 2).Sends(mqtttest.Message("t", large, 2))
	check.Equal(t, string(web.Next().Payload) == large, true)

	asGuest(t, b).Reads(http.StatusOK, "/api/connections", `"protocol":"Web MQTT 5.0"`, `"protocol":"MQTT 5.0"`)

	const publishAsText = "\x30\x0b\x00\x08status/x\x00"
	check.OK(t, conn.Write(t.Context(), websocket.MessageText, []byte(publishAsText)))
	other.Gets("status/web=gone")
	check.Eventually(t, "the close", func() bool {
		select {
		case <-web.Done():
			return true
		default:
			return false
		}
	})
}

func TestPacketsNeedNotFitWebSocketMessages(t *testing.T) {
	b := start(t)
	connect := mqtttest.Lasting("").Packet()
	connect.ProtocolName, connect.ProtocolVersion = "MQTT", 5
	var input bytes.Buffer
	for _, p := range []io.WriterTo{connect, &packets.Pingreq{}, &packets.Publish{Topic: "t", QoS: 1, PacketID: 1, Properties: &packets.Properties{}}} {
		check.OK(t, check.Err(p.WriteTo(&input)))
	}
	for _, size := range []int{1, 7, input.Len()} {
		_, stream := openWeb(t, b)
		for message := range slices.Chunk(input.Bytes(), size) {
			check.OK(t, check.Err(stream.Write(message)))
		}
		for _, want := range []string{"CONNACK", "PINGRESP", "PUBACK"} {
			answer, err := packets.ReadPacket(stream)
			check.OK(t, err)
			check.Equal(t, answer.PacketType(), want)
		}
	}
}
