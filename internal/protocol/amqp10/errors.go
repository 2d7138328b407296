package amqp10

import (
	"errors"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
)

// conditions say how each kind of fault is reported.
var conditions = [fault.Kinds]string{
	fault.Internal:           wire.InternalError,
	fault.NotFound:           wire.NotFound,
	fault.NoRoute:            wire.NotFound,
	fault.AccessRefused:      wire.UnauthorizedAccess,
	fault.ResourceLocked:     wire.ResourceLocked,
	fault.PreconditionFailed: wire.PreconditionFailed,
	fault.Malformed:          wire.DecodeError,
	fault.NotAllowed:         wire.ResourceLimitExceeded,
	fault.NotImplemented:     wire.NotImplemented,
	fault.Blocked:            wire.ResourceLimitExceeded,
	fault.ConnectionForced:   wire.ConnectionForced,
}

func errorOf(err error) *wire.Error {
	if own, ok := errors.AsType[*wire.Error](err); ok {
		return own
	}
	f := fault.Of(err)
	if errors.Is(err, queue.ErrFull) {
		return &wire.Error{Condition: wire.ResourceLimitExceeded, Description: f.Reason}
	}
	return &wire.Error{Condition: conditions[f.Kind], Description: f.Reason}
}

// errorOverhead is more than a frame takes beside the description of its error.
const errorOverhead = 192

// told returns an error as it fits in a frame of that size, or nil for none.
func told(err error, frameMax int) *wire.Error {
	if err == nil {
		return nil
	}
	e := *errorOf(err)
	e.Description = strings.ToValidUTF8(e.Description[:min(len(e.Description), min(frameMax, 2<<10)-errorOverhead)], "")
	return &e
}

func is(err error, kind fault.Kind) bool { return err != nil && fault.Of(err).Kind == kind }

// A sessionError costs its session, and not its connection.
type sessionError struct{ cause *wire.Error }

func (e sessionError) Error() string { return e.cause.Error() }

func sessionErrorf(condition, format string, args ...any) error {
	return sessionError{wire.Errorf(condition, format, args...)}
}
