package stream

import (
	"errors"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
)

// codes says how each kind of fault is reported.
var codes = [fault.Kinds]wire.Code{
	fault.Internal:           wire.InternalError,
	fault.NotFound:           wire.StreamDoesNotExist,
	fault.NoRoute:            wire.StreamDoesNotExist, // it was deleted while the message was on its way
	fault.AccessRefused:      wire.AccessRefused,
	fault.ResourceLocked:     wire.PreconditionFailed,
	fault.PreconditionFailed: wire.PreconditionFailed,
	fault.Malformed:          wire.PreconditionFailed,
	fault.NotAllowed:         wire.PreconditionFailed,
	fault.NotImplemented:     wire.PreconditionFailed,
	fault.Blocked:            wire.PreconditionFailed,
	fault.ConnectionForced:   wire.StreamNotAvailable,
}

func codeOf(err error) wire.Code {
	if err == nil {
		return wire.OK
	}
	if own, ok := errors.AsType[*wire.Error](err); ok {
		return own.Code
	}
	return codes[fault.Of(err).Kind]
}

// report returns the code for a request's error. A response has no room for text,
// so the reason is logged, unless the code says it all.
func (c *connection) report(request wire.Key, err error) wire.Code {
	code := codeOf(err)
	switch code {
	case wire.AccessRefused, wire.PreconditionFailed, wire.FrameTooLarge, wire.InternalError:
		c.server.broker.Logger().Warn("refused a stream request", "connection", c.core.Name(), "request", request.String(), "reason", err.Error())
	}
	return code
}
