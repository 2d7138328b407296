package client_test

import (
	"context"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/leverettest"
)

const (
	benchBodySize = 256
	benchInFlight = 1000 // unconfirmed publishes, and also unacked deliveries
)

// A driver is one library's publisher and consumer of the queue "q", each on
// its own connection.
type driver struct {
	publish func(body []byte)
	flush   func() // waits for the last confirms
	receive func()
}

// BenchmarkClients moves messages from a publisher to a consumer through a
// broker in this process. Transient ones have no confirms and are auto-acked.
// Persistent ones are confirmed, and acked one by one.
func BenchmarkClients(b *testing.B) {
	for _, workload := range []string{"transient", "persistent"} {
		for _, library := range []struct {
			name  string
			drive func(*testing.B, *leverettest.Broker, bool) driver
		}{{"client", driveClient}, {"amqp091", driveAMQP}} {
			b.Run(workload+"/"+library.name, func(b *testing.B) {
				d := library.drive(b, leverettest.Start(b), workload == "persistent")
				body, received := make([]byte, benchBodySize), make(chan struct{})
				b.ReportAllocs()
				b.ResetTimer()
				go func() {
					defer close(received)
					for range b.N {
						d.receive()
					}
				}()
				for range b.N {
					d.publish(body)
				}
				d.flush()
				<-received
				b.StopTimer()
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msgs/s")
			})
		}
	}
}

func driveClient(b *testing.B, broker *leverettest.Broker, persistent bool) driver {
	ctx := context.Background()
	open := func() *client.Channel {
		conn := must(client.Dial(ctx, broker.NativeURL(), client.Config{}))
		b.Cleanup(func() { panicOn(conn.Close(ctx)) })
		return must(conn.Channel(ctx, "/"))
	}
	out, in := open(), open()
	must(in.DeclareQueue(ctx, client.Queue{Name: "q", Durable: persistent}))
	consumer := must(in.Consume(ctx, "q", client.ConsumeOptions{AutoAck: !persistent, Prefetch: benchInFlight}))
	producer := out.Producer(client.ProducerOptions{MaxInFlight: benchInFlight})
	publish := out.PublishUnconfirmed
	if persistent {
		publish = producer.Publish
	}
	return driver{
		publish: func(body []byte) {
			panicOn(publish(ctx, client.Message{RoutingKey: "q", Body: body, Persistent: persistent}))
		},
		flush:   func() { panicOn(producer.Flush(ctx)) },
		receive: func() { panicOn(must(consumer.Next(ctx)).Ack()) },
	}
}

func driveAMQP(b *testing.B, broker *leverettest.Broker, persistent bool) driver {
	open := func() *amqp.Channel {
		conn := must(amqp.Dial(broker.AMQPURL()))
		b.Cleanup(func() { panicOn(conn.Close()) })
		return must(conn.Channel())
	}
	out, in := open(), open()
	must(in.QueueDeclare("q", persistent, false, false, false, nil))
	panicOn(in.Qos(benchInFlight, 0, false))
	deliveries := must(in.Consume("q", "", !persistent, false, false, false, nil))
	if !persistent {
		return driver{
			publish: func(body []byte) { panicOn(out.Publish("", "q", false, false, amqp.Publishing{Body: body})) },
			flush:   func() {},
			receive: func() { <-deliveries },
		}
	}
	panicOn(out.Confirm(false))
	confirms, inFlight := out.NotifyPublish(make(chan amqp.Confirmation, benchInFlight)), 0
	awaitConfirms := func(leave int) {
		for ; inFlight > leave; inFlight-- {
			if !(<-confirms).Ack {
				b.Fatal("a publish was not confirmed")
			}
		}
	}
	return driver{
		publish: func(body []byte) {
			awaitConfirms(benchInFlight - 1)
			panicOn(out.Publish("", "q", false, false, amqp.Publishing{Body: body, DeliveryMode: amqp.Persistent}))
			inFlight++
		},
		flush:   func() { awaitConfirms(0) },
		receive: func() { panicOn((<-deliveries).Ack(false)) },
	}
}
