package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/client"
)

// Jobs wait in a durable queue until a worker has done them and said so.
func Example_workQueue() {
	address, stop := startBroker()
	defer stop()
	ctx := context.Background()
	conn := must(client.Dial(ctx, address, client.Config{}))
	defer conn.Close(ctx)
	ch := must(conn.Channel(ctx, "/"))
	must(ch.DeclareQueue(ctx, client.Queue{Name: "jobs", Durable: true}))

	producer := ch.Producer(client.ProducerOptions{
		Tag: "uploads",
		OnConfirm: func(_ context.Context, c client.Confirm) {
			fmt.Printf("%s: %s %s\n", c.ProducerTag, c.Message.Body, c.Status)
		},
	})
	for _, job := range []string{"a.png", "b.png"} {
		panicOn(producer.Publish(ctx, client.Message{RoutingKey: "jobs", Body: []byte(job), Persistent: true}))
	}
	panicOn(producer.Flush(ctx))

	worker := must(ch.Consume(ctx, "jobs", client.ConsumeOptions{Prefetch: 10}))
	panicOn(worker.Handle(ctx, func(job client.Delivery) error {
		fmt.Printf("resized %s\n", job.Body)
		if string(job.Body) == "b.png" {
			panicOn(worker.Cancel(ctx))
		}
		return job.Ack()
	}))
	// Output:
	// uploads: a.png confirmed
	// uploads: b.png confirmed
	// resized a.png
	// resized b.png
}

// Each subscriber has a queue of its own, bound to the topics that it wants.
func Example_topicSubscribers() {
	address, stop := startBroker()
	defer stop()
	ctx := context.Background()
	conn := must(client.Dial(ctx, address, client.Config{}))
	defer conn.Close(ctx)
	ch := must(conn.Channel(ctx, "/"))
	panicOn(ch.DeclareExchange(ctx, client.Exchange{Name: "logs", Type: "topic"}))

	var subscribers []*client.Consumer
	for _, pattern := range []string{"*.error", "billing.#"} {
		queue := must(ch.DeclareQueue(ctx, client.Queue{Exclusive: true}))
		panicOn(ch.Bind(ctx, client.Binding{Exchange: "logs", Queue: queue.Name, Key: pattern}))
		subscribers = append(subscribers, must(ch.Consume(ctx, queue.Name, client.ConsumeOptions{Tag: pattern, AutoAck: true})))
	}
	for _, topic := range []string{"web.error", "billing.info", "billing.error"} {
		must(ch.Publish(ctx, client.Message{Exchange: "logs", RoutingKey: topic}))
	}

	for _, subscriber := range subscribers {
		for d, err := range subscriber.All(ctx) {
			panicOn(err)
			fmt.Println(subscriber.Tag(), "got", d.RoutingKey)
			if d.RoutingKey == "billing.error" {
				break
			}
		}
	}
	// Output:
	// *.error got web.error
	// *.error got billing.error
	// billing.# got billing.info
	// billing.# got billing.error
}

// A message published for a pull waits until it is asked for, and holds up no other.
func Example_pullOnDemand() {
	address, stop := startBroker()
	defer stop()
	ctx := context.Background()
	conn := must(client.Dial(ctx, address, client.Config{}))
	defer conn.Close(ctx)
	ch := must(conn.Channel(ctx, "/"))
	must(ch.DeclareQueue(ctx, client.Queue{Name: "inbox"}))
	must(ch.Publish(ctx, client.Message{RoutingKey: "inbox", Body: []byte("report"), Choice: client.Pull}))
	must(ch.Publish(ctx, client.Message{RoutingKey: "inbox", Body: []byte("alert"), Choice: client.Push}))

	consumer := must(ch.Consume(ctx, "inbox", client.ConsumeOptions{AutoAck: true}))
	fmt.Printf("pushed %s\n", must(consumer.Next(ctx)).Body)

	for {
		d, ok, err := ch.Pull(ctx, "inbox", client.PullOptions{})
		if panicOn(err); !ok {
			break
		}
		fmt.Printf("pulled %s\n", d.Body)
		panicOn(d.Ack())
	}
	// Output:
	// pushed alert
	// pulled report
}

// A durable exclusive queue is parked while its owner is away, and keeps its messages.
func Example_parkedQueue() {
	address, stop := startBroker()
	defer stop()
	ctx := context.Background()
	mailbox := client.Queue{Name: "device-7", Durable: true, Exclusive: true}
	sender := must(client.Dial(ctx, address, client.Config{}))
	defer sender.Close(ctx)
	out := must(sender.Channel(ctx, "/"))

	owner := must(client.Dial(ctx, address, client.Config{}))
	must(must(owner.Channel(ctx, "/")).DeclareQueue(ctx, mailbox))
	must(out.Publish(ctx, client.Message{RoutingKey: "device-7", Body: []byte("update"), Persistent: true}))
	panicOn(owner.Close(ctx))

	_, err := out.Publish(ctx, client.Message{RoutingKey: "device-7"})
	fmt.Println("unroutable while parked:", errors.Is(err, client.ErrUnroutable))

	owner = must(client.Dial(ctx, address, client.Config{}))
	defer owner.Close(ctx)
	ch := must(owner.Channel(ctx, "/"))
	fmt.Println("waiting:", must(ch.DeclareQueue(ctx, mailbox)).Messages)
	d := must(must(ch.Consume(ctx, "device-7", client.ConsumeOptions{})).Next(ctx))
	fmt.Printf("got %s\n", d.Body)
	panicOn(d.Ack())
	// Output:
	// unroutable while parked: true
	// waiting: 1
	// got update
}

// A message waits for its x-delay. One that fails comes back later, until its delivery limit.
func Example_delayAndRetry() {
	address, stop := startBroker()
	defer stop()
	ctx := context.Background()
	conn := must(client.Dial(ctx, address, client.Config{}))
	defer conn.Close(ctx)
	ch := must(conn.Channel(ctx, "/"))
	panicOn(ch.DeclareExchange(ctx, client.Exchange{Name: "later", Type: "x-delayed-message", Args: client.Args{"x-delayed-type": "fanout"}}))
	must(ch.DeclareQueue(ctx, client.Queue{Name: "failed"}))
	must(ch.DeclareQueue(ctx, client.Queue{Name: "jobs", Args: client.Args{
		"x-retry-delay": "10", "x-delivery-limit": "2", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "failed",
	}}))
	panicOn(ch.Bind(ctx, client.Binding{Exchange: "later", Queue: "jobs"}))
	must(ch.Publish(ctx, client.Message{Exchange: "later", Body: []byte("job"), Headers: client.Table{{Name: "x-delay", Value: client.Int64(20)}}}))

	worker := must(ch.Consume(ctx, "jobs", client.ConsumeOptions{}))
	for attempt := range 3 {
		d := must(worker.Next(ctx))
		fmt.Println("attempt", attempt+1)
		panicOn(d.Requeue())
	}
	fmt.Printf("gave up on %s\n", must(must(ch.Consume(ctx, "failed", client.ConsumeOptions{})).Next(ctx)).Body)
	// Output:
	// attempt 1
	// attempt 2
	// attempt 3
	// gave up on job
}

func startBroker() (address string, stop func()) {
	dir := must(os.MkdirTemp("", "leveret-example"))
	broker := must(leveret.Start(leveret.Config{DataDir: dir, Native: "127.0.0.1:0"}))
	return broker.NativeAddr(), func() { panicOn(errors.Join(broker.Close(), os.RemoveAll(dir))) }
}

func panicOn(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	panicOn(err)
	return value
}
