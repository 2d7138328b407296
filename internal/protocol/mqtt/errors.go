package mqtt

import (
	"errors"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/pubsub"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/shutdown"
	"github.com/leveret-mq/leveret/internal/protocol/mqtt/packet"
)

var codes = [fault.Kinds]packet.Code{
	fault.Internal:           packet.Unspecified,
	fault.NotFound:           packet.ImplementationError,
	fault.NoRoute:            packet.ImplementationError,
	fault.AccessRefused:      packet.NotAuthorized,
	fault.ResourceLocked:     packet.ImplementationError,
	fault.PreconditionFailed: packet.ImplementationError,
	fault.Malformed:          packet.ImplementationError,
	fault.NotAllowed:         packet.QuotaExceeded,
	fault.NotImplemented:     packet.ImplementationError,
	fault.Blocked:            packet.QuotaExceeded,
	fault.ConnectionForced:   packet.AdministrativeAction,
}

func codeOf(err error) packet.Code {
	if e, ok := errors.AsType[*packet.Error](err); ok {
		return e.Code
	}
	switch {
	case errors.Is(err, queue.ErrFull):
		return packet.QuotaExceeded
	case errors.Is(err, pubsub.ErrTakenOver):
		return packet.SessionTakenOver
	case errors.Is(err, shutdown.ErrStopping), durable.Deposed(err):
		return packet.ServerShuttingDown
	}
	return codes[fault.Of(err).Kind]
}

// connackCode is codeOf for a CONNACK, which cannot have the codes that end a connection.
func connackCode(err error) packet.Code {
	switch code := codeOf(err); code {
	case packet.AdministrativeAction, packet.SessionTakenOver, packet.ServerShuttingDown:
		return packet.ServerUnavailable
	default:
		return code
	}
}

// refusesRequest reports whether an error costs only its request. Any other closes
// the connection, after which the client sends the request again.
func refusesRequest(err error) bool {
	switch codeOf(err) {
	case packet.ImplementationError, packet.NotAuthorized, packet.QuotaExceeded, packet.InvalidFilter, packet.InvalidTopic:
		return true
	default:
		return false
	}
}

// maxReason bounds a Reason String, in bytes.
const maxReason = 1 << 10

func reasonOf(err error) packet.Properties {
	reason := err.Error()
	reason = strings.ToValidUTF8(strings.ReplaceAll(reason[:min(len(reason), maxReason)], "\x00", ""), "")
	return packet.Properties(nil).Append(packet.Property{ID: packet.ReasonString, Data: []byte(reason)})
}

// withReason returns the packet that build makes: with the error's text, unless the client could not take that.
func (c *connection) withReason(err error, build func(packet.Properties) []byte) []byte {
	if b := build(reasonOf(err)); len(b) <= c.maxOutput {
		return b
	}
	return build(nil)
}

// withProblem is withReason for an acknowledgement, in which a client may have asked for no text. err may be nil.
func (c *connection) withProblem(err error, build func(packet.Properties) []byte) []byte {
	if err == nil || !c.wantsReasons {
		return build(nil)
	}
	return c.withReason(err, build)
}
