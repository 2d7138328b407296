package client

import (
	"errors"
	"fmt"

	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// Kinds of refusal, for [errors.Is]. The error itself is an [*Error].
var (
	ErrTooLarge      = errors.New("leveret: too large")                     // 311
	ErrUnroutable    = errors.New("leveret: the message reached no queue")  // 312
	ErrAccessRefused = errors.New("leveret: access refused")                // 403
	ErrNotFound      = errors.New("leveret: not found")                     // 404
	ErrLocked        = errors.New("leveret: the queue is exclusive")        // 405
	ErrPrecondition  = errors.New("leveret: precondition failed")           // 406
	ErrBlocked       = errors.New("leveret: the broker blocked publishing") // 506
)

var (
	// ErrClosed means that the connection or channel has ended for good.
	ErrClosed = errors.New("leveret: closed")
	// ErrCancelled means that the consumer has ended.
	ErrCancelled = errors.New("leveret: the consumer was cancelled")
	// ErrDisconnected means that the connection was lost before the answer came.
	ErrDisconnected = errors.New("leveret: connection lost")
	// ErrNotConnected marks a [context.DeadlineExceeded] that came while the client
	// was reconnecting. Nothing was sent. The error's text says why there is no connection.
	ErrNotConnected = errors.New("leveret: not connected")
	// ErrUnknownFate marks a publish or commit that was sent and not answered, or that
	// the broker failed to finish, as when a cluster changes its leader.
	// It may or may not have taken effect.
	ErrUnknownFate = errors.New("leveret: fate unknown")
	// ErrStale refuses to settle a delivery of an earlier connection. The broker
	// has taken that message back, to deliver it again, unless it is a stream's and the consumer has no name.
	ErrStale = errors.New("leveret: the delivery came over a connection that was lost")
)

const (
	codeTooLarge         = 311
	codeNoRoute          = 312
	codeConnectionForced = 320
	codeAccessRefused    = 403
	codeNotFound         = 404
	codeLocked           = 405
	codePrecondition     = 406
	codeInternal         = 541
)

// An Error is a refusal by the broker.
type Error struct {
	Code   int    // the AMQP reply code
	Reason string // names the object, as in "NOT_FOUND - no queue 'jobs'…"

	blocked bool
}

func (e *Error) Error() string { return "leveret: " + e.Reason }

// Is matches the kinds of refusal, such as [ErrNotFound].
func (e *Error) Is(target error) bool {
	switch e.Code {
	case codeTooLarge:
		return target == ErrTooLarge
	case codeNoRoute:
		return target == ErrUnroutable
	case codeAccessRefused:
		return target == ErrAccessRefused
	case codeNotFound:
		return target == ErrNotFound
	case codeLocked:
		return target == ErrLocked
	case codePrecondition:
		return target == ErrPrecondition
	}
	return e.blocked && target == ErrBlocked
}

// refusal returns the error in a response, or nil.
func refusal(r *pb.Response) error {
	if r.Ok {
		return nil
	}
	return &Error{Code: int(r.Code), Reason: r.Reason, blocked: r.GetPublish().GetBlocked()}
}

// An unanswered error ended the wait for a request that was already sent.
type unanswered struct{ error }

func (u unanswered) Unwrap() error { return u.error }

// fate marks the error of a publish or commit that may have taken effect.
func fate(err error) error {
	if u, ok := errors.AsType[unanswered](err); ok {
		return fmt.Errorf("%w: %w", ErrUnknownFate, u.error)
	}
	if e, ok := errors.AsType[*Error](err); ok && e.Code == codeInternal {
		return fmt.Errorf("%w: %w", ErrUnknownFate, err)
	}
	return err
}
