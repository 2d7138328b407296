package server

import (
	"errors"
	"time"

	"github.com/leveret-mq/leveret/internal/core/shutdown"
)

// stopGrace is how long shovels and federation links get, at a stop, for the confirms of the messages in hand.
const stopGrace = time.Second

// stopBridges waits only for a stop in good order. After any other, no confirm can come, and the next leader is waiting.
func (v *service) stopBridges(cause error) {
	var grace time.Duration
	if errors.Is(cause, shutdown.ErrStopping) {
		grace = stopGrace
	}
	v.bridges.Close(grace)
}
