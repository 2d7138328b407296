package stomp

import (
	"errors"
	"fmt"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/frame"
)

// summaries has the message header for each kind of fault. As in RabbitMQ, they are the names of AMQP's reply codes.
var summaries = [fault.Kinds]string{
	fault.Internal:           "internal_error",
	fault.NotFound:           "not_found",
	fault.NoRoute:            "no_route",
	fault.AccessRefused:      "access_refused",
	fault.ResourceLocked:     "resource_locked",
	fault.PreconditionFailed: "precondition_failed",
	fault.Malformed:          "frame_error",
	fault.NotAllowed:         "not_allowed",
	fault.NotImplemented:     "not_implemented",
	fault.Blocked:            "resource_error",
	fault.ConnectionForced:   "connection_forced",
}

// A refusal is an ERROR frame.
type refusal struct {
	summary, detail string
	// about is the header, if any, that says which request or subscription has failed.
	about, value string
}

func refuse(summary, format string, args ...any) *refusal {
	return &refusal{summary: summary, detail: fmt.Sprintf(format, args...)}
}

func (r *refusal) Error() string { return r.detail }

// Unwrap makes it a cause for [driver.Conn.Interrupt].
func (r *refusal) Unwrap() error { return fault.New(fault.ConnectionForced, "%s", r.detail) }

// refusalOf puts any error in STOMP's terms.
func refusalOf(err error) *refusal {
	if own, ok := errors.AsType[*refusal](err); ok {
		return own
	}
	if syntax, ok := errors.AsType[*frame.SyntaxError](err); ok {
		return refuse("Bad frame", "%s", syntax.Reason)
	}
	if errors.Is(err, queue.ErrFull) {
		err = fault.New(fault.PreconditionFailed, "%v", err)
	}
	f := fault.Of(err)
	return refuse(summaries[f.Kind], "%s - %s", strings.ToUpper(summaries[f.Kind]), f.Reason)
}

func (r refusal) naming(header, value string) *refusal {
	r.about, r.value = header, value
	return &r
}

func (r *refusal) append(b []byte, v frame.Version) []byte {
	b = frame.AppendHeader(frame.AppendCommand(b, frame.Error), v, "message", r.summary)
	if r.about != "" {
		b = frame.AppendHeader(b, v, r.about, r.value)
	}
	b = append(b, "content-type:text/plain\nversion:"+allVersions+"\n"...)
	return frame.AppendEnd(append(frame.AppendLength(b, len(r.detail)), r.detail...))
}

// Goodbye implements [driver.Codec].
func (c *connection) Goodbye(ending driver.Ending) driver.Farewell {
	switch ending.Kind {
	case driver.ClientClosed:
		if c.receipt.wanted {
			c.sendReceipt(c.receipt.id)
		}
		return driver.Farewell{Then: driver.HalfClose}
	case driver.Refused:
		told := refusalOf(ending.Cause)
		c.Append(func(b []byte) []byte { return told.append(b, c.version) })
		return driver.Farewell{Told: told, Then: driver.HalfClose}
	case driver.Silent:
		told := refuse("Missed heartbeats", "the client has sent nothing for twice the interval that it agreed to")
		c.Append(func(b []byte) []byte { return told.append(b, c.version) })
	}
	return driver.Farewell{}
}

// Refusal is the protocol's [driver.Refusal]. Its ERROR takes the place of CONNECTED.
func Refusal(input []byte, cause error) (reply []byte, need int) {
	if len(input) == 0 { // a client may not listen before it has sent its CONNECT
		return nil, 1
	}
	return refusalOf(cause).append(nil, frame.V10), 0
}
