package amqpclient

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// SignIn authenticates, agrees on a frame size, and opens the virtual host and
// the channel. It has no timeout: Drop ends it.
func (t *Transport) SignIn(address Address) error {
	t.SendFrames([]byte(wire.ProtocolHeader))
	start, err := t.awaitStep(wire.ConnectionStartID)
	if err != nil {
		return err
	}
	t.serverProperties = slices.Clone(start.(*wire.ConnectionStart).ServerProperties)

	answer := &wire.ConnectionStartOk{
		ClientProperties: t.options.clientProperties(),
		Mechanism:        "PLAIN",
		Response:         "\x00" + address.User + "\x00" + address.Password,
		Locale:           "en_US",
	}
	if address.External {
		answer.Mechanism, answer.Response = "EXTERNAL", ""
	}
	t.sendOnConnection(answer)
	tune, err := t.awaitStep(wire.ConnectionTuneID)
	if err != nil {
		return err
	}

	if offered := tune.(*wire.ConnectionTune).FrameMax; offered != 0 { // 0 offers any size
		t.frameMax = int(max(min(offered, uint32(t.frameMax)), wire.FrameMinSize))
	}
	t.sendOnConnection(&wire.ConnectionTuneOk{ChannelMax: Channel, FrameMax: uint32(t.frameMax), Heartbeat: t.options.Heartbeat})
	t.sendOnConnection(&wire.ConnectionOpen{VirtualHost: address.VHost})
	if _, err := t.awaitStep(wire.ConnectionOpenOkID); err != nil {
		return err
	}

	t.Send(&wire.ChannelOpen{})
	_, err = t.awaitStep(wire.ChannelOpenOkID)
	return err
}

// awaitStep flushes, and reads the broker's next method of the handshake.
func (t *Transport) awaitStep(want wire.MethodID) (wire.Method, error) {
	_ = t.Flush() // the read reports why it failed
	for {
		m, err := t.readMethod()
		if err != nil {
			return nil, err
		}
		switch m.ID() {
		case want:
			return m, nil
		case wire.ConnectionBlockedID, wire.ConnectionUnblockedID: // an alarm may start or end at any time
		default:
			return nil, errUnexpected(m.ID(), want)
		}
	}
}

func (o Options) clientProperties() field.Table {
	var capabilities field.Table
	for _, name := range o.Capabilities {
		capabilities = capabilities.Append(name, field.Bool(true))
	}
	properties := field.Table(nil).Append("product", field.String(o.Product)).Append("capabilities", field.Nested(capabilities))
	if o.Name != "" {
		properties = properties.Append("connection_name", field.String(o.Name))
	}
	return properties
}
