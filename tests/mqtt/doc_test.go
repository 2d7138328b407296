// Package mqtt_test checks MQTT through Eclipse Paho's client, over real sockets. The
// rules of the protocol itself are scenarios in internal/protocol/mqtt/testdata.
package mqtt_test

import (
	"testing"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/mqtttest"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
	"github.com/leveret-mq/leveret/leverettest"
)

func start(t *testing.T, options ...func(*leveret.Config)) *leverettest.Broker {
	t.Parallel()
	return leverettest.Start(t, append([]func(*leveret.Config){leverettest.ServeMQTT(t)}, options...)...)
}

func dial(t *testing.T, b *leverettest.Broker, clientID string) *mqtttest.Client {
	t.Helper()
	return mqtttest.Dial(t, b.MQTTAddr(), mqtttest.Lasting(clientID))
}

func asGuest(t *testing.T, b *leverettest.Broker) *nettest.Caller {
	api := nettest.Call(t, "http://"+b.HTTPAddr())
	api.User = "guest"
	return api
}
