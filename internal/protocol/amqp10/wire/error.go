package wire

import (
	"fmt"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
)

// The conditions of errors.
const (
	InternalError         = "amqp:internal-error"
	NotFound              = "amqp:not-found"
	UnauthorizedAccess    = "amqp:unauthorized-access"
	DecodeError           = "amqp:decode-error"
	ResourceLimitExceeded = "amqp:resource-limit-exceeded"
	NotAllowed            = "amqp:not-allowed"
	InvalidField          = "amqp:invalid-field"
	NotImplemented        = "amqp:not-implemented"
	ResourceLocked        = "amqp:resource-locked"
	PreconditionFailed    = "amqp:precondition-failed"
	ResourceDeleted       = "amqp:resource-deleted"
	IllegalState          = "amqp:illegal-state"
	FrameSizeTooSmall     = "amqp:frame-size-too-small"
	ConnectionForced      = "amqp:connection:forced"
	FramingError          = "amqp:connection:framing-error"
	WindowViolation       = "amqp:session:window-violation"
	HandleInUse           = "amqp:session:handle-in-use"
	UnattachedHandle      = "amqp:session:unattached-handle"
	TransferLimitExceeded = "amqp:link:transfer-limit-exceeded"
	MessageSizeExceeded   = "amqp:link:message-size-exceeded"
)

// An Error says why a delivery was rejected, or why a link, a session or a connection ends.
type Error struct {
	Condition, Description string
	Info                   amqp10.Value
}

// Errorf returns an error that has no info.
func Errorf(condition, format string, args ...any) *Error {
	return &Error{Condition: condition, Description: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Condition + ": " + e.Description }

func (e *Error) fields(c *coder) {
	c.text("condition", amqp10.CodeSymbol8, &e.Condition)
	c.text("description", amqp10.CodeString8, &e.Description)
	c.value("info", &e.Info)
}

func (c *coder) error(e **Error) { nested(c, "error", e, keyError, keyError, (*Error).fields) }
