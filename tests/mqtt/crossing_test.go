package mqtt_test

import (
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/paho"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/mqtttest"
)

func userProperties(pairs string) (all paho.UserProperties) {
	for pair := range strings.FieldsSeq(pairs) {
		name, value, _ := strings.Cut(pair, "=")
		all.Add(name, value)
	}
	return all
}

func TestWhatAMQPSeesOfAMessage(t *testing.T) {
	b := start(t)
	device, service := dial(t, b, "device"), amqptest.Dial(t, b.AMQPURL())
	service.Queue("q", nil)
	check.OK(t, service.QueueBind("q", "firmware.*", "amq.topic", false, nil))
	crosses := func(qos byte, properties *paho.PublishProperties) amqp.Delivery {
		device.Sends(&paho.Publish{Topic: "firmware/v1.2", QoS: qos, Payload: []byte("m"), Properties: properties})
		return service.Await("q")
	}

	d := crosses(1, &paho.PublishProperties{
		ContentType: "text/plain", CorrelationData: []byte("c-1"), ResponseTopic: "replies/v1.2", MessageExpiry: new(uint32(60)),
		User: userProperties("k=first k=second CC=other BCC=other x-delivery=pull"),
	})
	check.Equal(t, []string{d.Exchange, d.RoutingKey, string(d.Body)}, []string{"amq.topic", "firmware.v1/2", "m"})
	check.Equal(t, []string{d.ContentType, d.CorrelationId, d.Expiration}, []string{"text/plain", "c-1", "60000"})
	check.Equal(t, d.Headers, amqp.Table{"k": "first", "x-reply-to-topic": "replies.v1/2"})

	for _, data := range []string{"\xff\x00", strings.Repeat("c", 256)} {
		d = crosses(1, &paho.PublishProperties{CorrelationData: []byte(data)})
		check.Equal(t, d.CorrelationId, "")
		check.Equal(t, d.Headers, amqp.Table{"x-correlation-id": data})
	}
	for qos, mode := range []uint8{amqp.Transient, amqp.Persistent, amqp.Persistent} {
		check.Equal(t, crosses(byte(qos), nil).DeliveryMode, mode)
	}
}

func TestWhatMQTTSeesOfAMessage(t *testing.T) {
	b := start(t)
	device, service := dial(t, b, "device").Subscribes("#", 2), amqptest.Dial(t, b.AMQPURL())
	crosses := func(key string, m amqp.Publishing) *paho.Publish {
		service.Send("amq.topic", key, m)
		return device.Next()
	}

	m := crosses("firmware.v1/2", amqp.Publishing{
		Body: []byte("m"), DeliveryMode: amqp.Persistent, ContentType: "text/plain", CorrelationId: "c-1", Expiration: "600000",
		Headers: amqp.Table{
			"x-reply-to-topic": "replies.v1/2", "text": "é", "number": int32(-7), "fraction": 1.5, "boolean": true,
			"table": amqp.Table{}, "array": []any{"a"}, "void": nil, "bytes": []byte{0xff},
		},
	})
	p, headers := m.Properties, map[string]string{}
	for _, property := range p.User {
		headers[property.Key] = property.Value
	}
	check.Equal(t, []string{m.Topic, string(m.Payload)}, []string{"firmware/v1.2", "m"})
	check.Equal(t, []string{p.ContentType, string(p.CorrelationData), p.ResponseTopic}, []string{"text/plain", "c-1", "replies/v1.2"})
	check.Equal(t, headers, map[string]string{"text": "é", "number": "-7", "fraction": "1.5", "boolean": "true"})
	check.Equal(t, []bool{m.QoS == 1, m.Retain, *p.MessageExpiry > 500 && *p.MessageExpiry <= 600}, []bool{true, false, true})

	m = crosses("t", amqp.Publishing{Headers: amqp.Table{"x-correlation-id": []byte{0xff, 0}}})
	check.Equal(t, []byte{m.QoS}, []byte{0})
	check.Equal(t, m.Properties.CorrelationData, []byte{0xff, 0})
	for key, topic := range map[string]string{"a+.#": "a_/_", "": "_", "\xff.\x00.é": "_/_/é"} {
		check.Equal(t, crosses(key, amqp.Publishing{}).Topic, topic)
	}
	service.Send("amq.topic", "$hidden", amqp.Publishing{})
	device.Sends(mqtttest.Message("last", "m", 1))
	device.Gets("last=m")
}
