package wire

import "fmt"

// A Code says how a request went, or why a connection closes.
type Code uint16

// The codes.
const (
	OK Code = iota + 1
	StreamDoesNotExist
	SubscriptionExists
	SubscriptionDoesNotExist
	StreamExists
	StreamNotAvailable
	MechanismNotSupported
	AuthenticationFailure
	SASLError
	SASLChallenge
	LoopbackOnly
	VHostAccessFailure
	UnknownFrame
	FrameTooLarge
	InternalError
	AccessRefused
	PreconditionFailed
	PublisherDoesNotExist
	NoOffset
	CannotChangeMechanism
	CannotChangeUser
)

var codeNames = [...]string{
	OK: "ok", StreamDoesNotExist: "stream does not exist", SubscriptionExists: "subscription id already exists",
	SubscriptionDoesNotExist: "subscription id does not exist", StreamExists: "stream already exists",
	StreamNotAvailable: "stream not available", MechanismNotSupported: "SASL mechanism not supported",
	AuthenticationFailure: "authentication failure", SASLError: "SASL error", SASLChallenge: "SASL challenge",
	LoopbackOnly: "user may sign in only from loopback", VHostAccessFailure: "virtual host access failure",
	UnknownFrame: "unknown frame", FrameTooLarge: "frame too large", InternalError: "internal error",
	AccessRefused: "access refused", PreconditionFailed: "precondition failed", PublisherDoesNotExist: "publisher does not exist",
	NoOffset: "no offset", CannotChangeMechanism: "cannot change the SASL mechanism", CannotChangeUser: "cannot change the user",
}

func (c Code) String() string {
	if c == 0 || int(c) >= len(codeNames) {
		return fmt.Sprintf("code %d", uint16(c))
	}
	return codeNames[c]
}

// An Error is a refusal in the protocol's terms.
type Error struct {
	Code   Code
	Reason string
}

func (e *Error) Error() string { return e.Code.String() + ": " + e.Reason }

// Errorf returns an *Error.
func Errorf(code Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}
