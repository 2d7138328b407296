package driver

import (
	"errors"
	"io"
	"log/slog"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/shutdown"
	"github.com/leveret-mq/leveret/internal/protocol/socket"
)

// A socketError came from waiting for the socket, and not from the codec.
type socketError struct{ error }

func endingOf(err error) Ending {
	waiting, fromSocket := errors.AsType[socketError](err)
	if !fromSocket {
		if errors.Is(err, ErrClientClosed) {
			return Ending{ClientClosed, err}
		}
		return Ending{Refused, err}
	}
	cause := waiting.error
	_, interrupted := errors.AsType[*fault.Error](cause)
	switch {
	case interrupted:
		return Ending{Refused, cause}
	case errors.Is(cause, io.EOF):
		return Ending{HungUp, cause}
	case errors.Is(cause, socket.ErrSilent):
		return Ending{Silent, cause}
	}
	return Ending{Lost, cause}
}

// close releases all that the connection holds, and only then says goodbye. So a
// client that has seen the close can at once declare its exclusive queues again (X4).
func (c *Conn) close(ending Ending) {
	if c.session != nil {
		_ = c.session.Do(func() error { // Do logs a panic
			c.session.Close()
			return nil
		})
		c.driver.sessions.Leave()
	}
	if c.codec == nil { // a panic came first, or the WebSocket's handshake failed
		return
	}
	c.socket.Linger()
	farewell := c.codec.Goodbye(ending)
	c.log(ending, farewell)
	switch farewell.Then {
	case HalfClose:
		c.socket.Discard()
	case AwaitHangUp:
		c.socket.AwaitHangUp()
	case AwaitAnswer:
		c.awaitAnswer(farewell.Answer)
	}
}

func (c *Conn) awaitAnswer(answer func(input []byte) (Progress, error)) {
	var err error
	for err == nil {
		err = c.step(answer)
	}
	if !errors.Is(err, ErrClientClosed) {
		c.socket.Discard()
	}
}

func (c *Conn) log(ending Ending, farewell Farewell) {
	logger := func() *slog.Logger {
		logger := c.driver.broker.Logger().With("from", c.socket.Remote().String())
		if c.name != "" {
			return logger.With("name", c.name)
		}
		return logger
	}
	switch {
	case errors.Is(ending.Cause, shutdown.ErrStopping), errors.Is(ending.Cause, durable.ErrDeposed):
	case farewell.Told != nil:
		logger().Warn("closing "+c.protocol.Noun, "reason", farewell.Told.Error())
	case farewell.Then == CloseNow && ending.Kind != HungUp:
		logger().Info("lost "+c.protocol.Noun, "reason", ending.Cause.Error())
	}
}
