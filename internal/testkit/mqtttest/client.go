// Package mqtttest is Eclipse Paho's client of MQTT 5, as tests use it. Its one lock is taken after any other.
package mqtttest

import (
	"net"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// A Client ends its test if a request fails.
type Client struct {
	*paho.Client
	Resumed bool // it has found its session

	t     testing.TB
	inbox chan *paho.Publish
}

// Lasting returns the CONNECT of guest for a session that lasts an hour.
func Lasting(clientID string) *paho.Connect {
	return &paho.Connect{
		ClientID: clientID, Username: "guest", UsernameFlag: true, Password: []byte("guest"), PasswordFlag: true,
		Properties: &paho.ConnectProperties{SessionExpiryInterval: new(uint32(3600)), RequestProblemInfo: true, ReceiveMaximum: new(uint16(500))},
	}
}

// Dial connects over TCP.
func Dial(t testing.TB, address string, connect *paho.Connect) *Client {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	check.OK(t, err)
	c, err := Over(t, conn, connect)
	check.OK(t, err)
	return c
}

// Over connects over any transport, which is closed when the test ends.
func Over(t testing.TB, conn net.Conn, connect *paho.Connect) (*Client, error) {
	c := &Client{t: t, inbox: make(chan *paho.Publish, 100)}
	c.Client = paho.NewClient(configOf(conn, func(m *paho.Publish) { c.inbox <- m }))
	t.Cleanup(func() { conn.Close() })
	answer, err := c.Connect(t.Context(), connect)
	c.Resumed = err == nil && answer.SessionPresent
	return c, err
}

func configOf(conn net.Conn, receive func(*paho.Publish)) paho.ClientConfig {
	handle := func(r paho.PublishReceived) (bool, error) {
		receive(r.Packet)
		return true, nil
	}
	return paho.ClientConfig{
		Conn: packets.NewThreadSafeConn(conn), PacketTimeout: check.Patience, OnPublishReceived: []func(paho.PublishReceived) (bool, error){handle},
	}
}

// TrySubscribe returns a refusal.
func (c *Client) TrySubscribe(filter string, qos byte) error {
	return check.Err(c.Subscribe(c.t.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: qos}}}))
}

// Subscribes returns the client.
func (c *Client) Subscribes(filter string, qos byte) *Client {
	c.t.Helper()
	check.OK(c.t, c.TrySubscribe(filter, qos))
	return c
}

// Sends returns once the message is acknowledged, if it has a QoS.
func (c *Client) Sends(m *paho.Publish) {
	c.t.Helper()
	check.OK(c.t, check.Err(c.Publish(c.t.Context(), m)))
}

// Message returns one with no properties.
func Message(topic, payload string, qos byte) *paho.Publish {
	return &paho.Publish{Topic: topic, Payload: []byte(payload), QoS: qos}
}

// Retained is Message with the retain flag.
func Retained(topic, payload string, qos byte) *paho.Publish {
	return &paho.Publish{Topic: topic, Payload: []byte(payload), QoS: qos, Retain: true}
}

// Next waits for a message.
func (c *Client) Next() *paho.Publish {
	c.t.Helper()
	return check.Receive(c.t, c.inbox)
}

// Gets waits for so many messages as want has, each written as topic=payload.
func (c *Client) Gets(want string) {
	c.t.Helper()
	var got []string
	for range strings.FieldsSeq(want) {
		m := c.Next()
		got = append(got, m.Topic+"="+string(m.Payload))
	}
	check.Equal(c.t, strings.Join(got, " "), want)
}

// Leaves disconnects in good order.
func (c *Client) Leaves() {
	c.t.Helper()
	check.OK(c.t, c.Disconnect(&paho.Disconnect{}))
}
