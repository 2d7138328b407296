package leveret_test

import (
	"fmt"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret"
)

func Example() {
	dir, err := os.MkdirTemp("", "leveret")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // only tidying up

	broker, err := leveret.Start(leveret.Config{DataDir: dir, AMQP: "127.0.0.1:0"})
	if err != nil {
		panic(err)
	}
	defer broker.Close()

	conn, err := amqp.Dial("amqp://guest:guest@" + broker.AMQPAddr())
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		panic(err)
	}
	if _, err := ch.QueueDeclare("greetings", true, false, false, false, nil); err != nil {
		panic(err)
	}
	if err := ch.Publish("", "greetings", false, false, amqp.Publishing{Body: []byte("hello")}); err != nil {
		panic(err)
	}
	delivery, _, err := ch.Get("greetings", true)
	fmt.Println(string(delivery.Body), err)
	// Output: hello <nil>
}
