package amqp10_test

import (
	"context"
	"net"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/paho"
	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/frame"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/stompclient"
	"github.com/leveret-mq/leveret/internal/protocol/stream/streamclient"
	streamwire "github.com/leveret-mq/leveret/internal/protocol/stream/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/mqtttest"
	"github.com/leveret-mq/leveret/leverettest"
)

// A letter is what every protocol can say of a message. Colour is a header.
type letter struct{ Body, ContentType, CorrelationID, Colour string }

// A post is a broker whose key "k" of amq.topic leads to the stream "log", and to a queue for each protocol that has queues.
type post struct {
	*world
	broker *leverettest.Broker
}

// A speaker sends a letter to that key or, if it knows only streams, to the stream. It returns how to wait for the first letter in a queue.
type speaker struct {
	send   func(post, letter)
	listen func(p post, queue string) (next func() letter)
}

var speakers = map[string]speaker{
	"amqp": {post.sendAMQP, post.listenAMQP}, "amqp10": {post.sendAMQP10, post.listenAMQP10}, "native": {post.sendNative, post.listenNative},
	"mqtt": {post.sendMQTT, post.listenMQTT}, "stomp": {post.sendSTOMP, post.listenSTOMP}, "stream": {post.sendStream, post.listenStream},
}

func TestEachProtocolReachesEachOther(t *testing.T) {
	sent := letter{"\x00\xff\n二", "application/x-thing", "c-7", "vert: é"}
	for from, sender := range speakers {
		t.Run(from, func(t *testing.T) {
			w, b := startOwn(t, leverettest.ServeStream(t), leverettest.ServeMQTT(t), leverettest.ServeSTOMP(t))
			p := post{w, b}
			p.old.Queue("log", stream)
			if from == "stream" { // nothing else leads out of a stream to a topic
				p.API("PUT parameters/shovel/V/out", `{"value": {"src-uri": "amqp://", "src-queue": "log", "src-consumer-args": {"x-stream-offset": "first"},
					"dest-uri": "amqp://", "dest-exchange": "amq.topic", "dest-exchange-key": "k"}}`)
			} else {
				check.OK(t, p.old.QueueBind("log", "k", "amq.topic", false, nil))
			}
			waits := map[string]func() letter{}
			for to, receiver := range speakers {
				queue := "log"
				if from != "stream" && to != "stream" && to != "mqtt" {
					queue = to
					p.old.Queue(queue, nil)
					check.OK(t, p.old.QueueBind(queue, "k", "amq.topic", false, nil))
				}
				waits[to] = receiver.listen(p, queue)
			}
			sender.send(p, sent)
			for to, next := range waits {
				if got := next(); got != sent {
					t.Errorf("%s got %q, want %q", to, got, sent)
				}
			}
		})
	}
}

func (p post) sendAMQP(l letter) {
	p.old.Send("amq.topic", "k", amqp091.Publishing{
		Body: []byte(l.Body), ContentType: l.ContentType, CorrelationId: l.CorrelationID, Headers: amqp091.Table{"colour": l.Colour},
	})
}

func (p post) listenAMQP(queue string) func() letter {
	check.OK(p.t, p.old.Qos(1, 0, false))
	deliveries, err := p.old.Consume(queue, "", false, false, false, false, nil)
	check.OK(p.t, err)
	return func() letter {
		d := check.Receive(p.t, deliveries)
		colour, _ := d.Headers["colour"].(string)
		return letter{string(d.Body), d.ContentType, d.CorrelationId, colour}
	}
}

func (l letter) inAMQP10() *amqp.Message {
	return &amqp.Message{
		Data: [][]byte{[]byte(l.Body)}, ApplicationProperties: map[string]any{"colour": l.Colour},
		Properties: &amqp.MessageProperties{ContentType: &l.ContentType, CorrelationID: l.CorrelationID},
	}
}

func letterIn(m *amqp.Message) (l letter) {
	l.Body = string(m.GetData())
	l.Colour, _ = m.ApplicationProperties["colour"].(string)
	if p := m.Properties; p != nil && p.ContentType != nil {
		l.ContentType = *p.ContentType
		l.CorrelationID, _ = p.CorrelationID.(string)
	}
	return l
}

func (p post) sendAMQP10(l letter) {
	check.OK(p.t, p.sender("/exchanges/amq.topic/k").Send(p.ctx, l.inAMQP10(), nil))
}

func (p post) listenAMQP10(queue string) func() letter {
	receiver, err := p.session.NewReceiver(p.ctx, "/queues/"+queue, nil)
	check.OK(p.t, err)
	return func() letter {
		m, err := receiver.Receive(p.ctx, nil)
		check.OK(p.t, err)
		return letterIn(m)
	}
}

func (p post) native() *client.Channel {
	conn, err := client.Dial(p.ctx, p.broker.NativeURL(), client.Config{})
	check.OK(p.t, err)
	p.t.Cleanup(func() { _ = conn.Close(context.Background()) }) // the broker may have gone
	ch, err := conn.Channel(p.ctx, "/")
	check.OK(p.t, err)
	return ch
}

func (p post) sendNative(l letter) {
	check.OK(p.t, check.Err(p.native().Publish(p.ctx, client.Message{
		Exchange: "amq.topic", RoutingKey: "k", Body: []byte(l.Body), ContentType: l.ContentType, CorrelationID: l.CorrelationID,
		Headers: client.Table{{Name: "colour", Value: client.String(l.Colour)}},
	})))
}

func (p post) listenNative(queue string) func() letter {
	consumer, err := p.native().Consume(p.ctx, queue, client.ConsumeOptions{Prefetch: 1})
	check.OK(p.t, err)
	return func() letter {
		d, err := consumer.Next(p.ctx)
		check.OK(p.t, err)
		colour, _ := d.Headers.Get("colour").(client.String)
		return letter{string(d.Body), d.ContentType, d.CorrelationID, string(colour)}
	}
}

func (p post) sendMQTT(l letter) {
	mqtttest.Dial(p.t, p.broker.MQTTAddr(), mqtttest.Lasting("sender")).Sends(&paho.Publish{
		Topic: "k", QoS: 1, Payload: []byte(l.Body), Properties: &paho.PublishProperties{
			ContentType: l.ContentType, CorrelationData: []byte(l.CorrelationID), User: paho.UserProperties{{Key: "colour", Value: l.Colour}},
		},
	})
}

func (p post) listenMQTT(string) func() letter {
	device := mqtttest.Dial(p.t, p.broker.MQTTAddr(), mqtttest.Lasting("listener")).Subscribes("k", 1)
	return func() letter {
		m := device.Next()
		return letter{string(m.Payload), m.Properties.ContentType, string(m.Properties.CorrelationData), m.Properties.User.Get("colour")}
	}
}

func (p post) socket(address string) net.Conn {
	conn, err := net.Dial("tcp", address)
	check.OK(p.t, err)
	p.t.Cleanup(func() { conn.Close() })
	deadline, _ := p.ctx.Deadline()
	check.OK(p.t, conn.SetDeadline(deadline))
	return conn
}

func (p post) stomp() *stompclient.Conn {
	c := stompclient.New(p.socket(p.broker.STOMPAddr()))
	check.OK(p.t, c.SignIn("guest", "guest", "/"))
	return c
}

func (p post) sendSTOMP(l letter) {
	head := stompclient.AppendHead(nil, frame.Send, "destination", "/topic/k", "content-type", l.ContentType, "correlation-id", l.CorrelationID, "colour", l.Colour)
	check.OK(p.t, check.Err(p.stomp().Write(frame.AppendEnd(append(frame.AppendLength(head, len(l.Body)), l.Body...)))))
}

func (p post) listenSTOMP(queue string) func() letter {
	c := p.stomp()
	check.OK(p.t, c.Call(frame.Subscribe, "id", "1", "destination", "/amq/queue/"+queue, "ack", "client", "prefetch-count", "1"))
	return func() letter {
		f, err := c.Receive()
		check.OK(p.t, err)
		return letter{string(f.Body), f.Text("content-type"), f.Text("correlation-id"), f.Text("colour")}
	}
}

func (p post) stream(request streamwire.Command) *streamclient.Conn {
	c := streamclient.New(p.socket(p.broker.StreamAddr()))
	check.OK(p.t, c.SignIn("guest", "guest", "/"))
	check.OK(p.t, c.Call(request))
	return c
}

func (p post) sendStream(l letter) {
	encoded, err := l.inAMQP10().MarshalBinary()
	check.OK(p.t, err)
	var b streamwire.PublishBuilder
	check.OK(p.t, check.Err(p.stream(&streamwire.DeclarePublisher{Stream: "log"}).Write(b.End(b.Add(b.Begin(nil, 0), &streamwire.Entry{ID: 1, Data: encoded})))))
}

func (p post) listenStream(queue string) func() letter {
	c := p.stream(&streamwire.Subscribe{Stream: queue, Start: streamwire.Start{Kind: streamwire.First}, Credit: 1})
	return func() letter {
		f, err := c.ReadFrame()
		check.OK(p.t, err)
		_, entries, err := streamwire.ParseDeliver(f)
		check.OK(p.t, err)
		encoded, _, _ := streamwire.CutMessage(entries)
		var m amqp.Message
		check.OK(p.t, m.UnmarshalBinary(encoded))
		return letterIn(&m)
	}
}
