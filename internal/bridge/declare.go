package bridge

import (
	"context"
	"errors"

	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// ask sends a request whose answer says only that it worked.
func ask[Answer wire.Method](ctx context.Context, c *connection, request wire.Method) error {
	_, err := amqpclient.Call[Answer](ctx, c.Conn, request)
	return err
}

// exists sends a passive declare.
func exists[Answer wire.Method](ctx context.Context, c *connection, request wire.Method) (answer Answer, found bool, err error) {
	answer, refusal, err := amqpclient.Try[Answer](ctx, c.Conn, request)
	if err == nil && refusal != nil && refusal.Code != uint16(wire.NotFound) {
		err = refusal
	}
	return answer, refusal == nil, err
}

// refusedWith reports whether a broker has answered with that code.
func refusedWith(err error, code wire.ReplyCode) bool {
	refusal, refused := errors.AsType[*amqpclient.CloseError](err)
	return refused && refusal.Code == uint16(code)
}

func (c *connection) hasExchange(ctx context.Context, name string) (bool, error) {
	_, found, err := exists[*wire.ExchangeDeclareOk](ctx, c, &wire.ExchangeDeclare{Exchange: name, Passive: true})
	return found, err
}

// ensureQueue leaves a queue that exists as it is.
func (c *connection) ensureQueue(ctx context.Context, declare *wire.QueueDeclare) (*wire.QueueDeclareOk, error) {
	ok, found, err := exists[*wire.QueueDeclareOk](ctx, c, &wire.QueueDeclare{Queue: declare.Queue, Passive: true})
	if err == nil && !found {
		return amqpclient.Call[*wire.QueueDeclareOk](ctx, c.Conn, declare)
	}
	return ok, err
}
