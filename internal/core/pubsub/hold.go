package pubsub

import (
	"math"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/session"
)

// This file is how one at a time gets to hold a session.

// ErrTakenOver closes a connection whose client id another has connected with.
var ErrTakenOver = fault.New(fault.ConnectionForced, "another connection has taken over this client id")

// hold returns a client id's session, which may be vacant, once whoever held it has let go. It closes a
// client's connection with cause, and gives up when conn is closed. mayTake is first asked about the session's user.
func (h *host) hold(clientID string, conn *session.Connection, cause error, mayTake func(s *state, user string) error) (*state, error) {
	for {
		s, user := h.find(clientID)
		if user != "" {
			if err := mayTake(s, user); err != nil {
				return nil, err
			}
		}
		held, holder := h.tryHold(s, user, conn)
		if held == nil {
			return s, nil
		}
		if holder != nil {
			holder.Interrupt(cause)
		}
		select {
		case <-held:
		case <-conn.Interrupted():
			return nil, fault.New(fault.ConnectionForced, "the session of client %s was still in use", fault.Quote(clientID))
		}
	}
}

// find returns the session, or a new one that is not listed, and its user if it exists.
func (h *host) find(clientID string) (s *state, user string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s = h.sessions[clientID]
	if s == nil {
		return &state{host: h, clientID: clientID}, ""
	}
	return s, s.user()
}

func (s *state) user() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record.User
}

// alreadyOver is what to wait for before looking again at once.
var alreadyOver = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// tryHold holds what find returned, unless that has changed or is held. Then it returns what to wait for, and for whom.
func (h *host) tryHold(s *state, user string, conn *session.Connection) (held <-chan struct{}, holder *session.Connection) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch listed := h.sessions[s.clientID]; {
	case listed != nil && listed != s, s.user() != user:
		return alreadyOver, nil
	case s.held != nil:
		return s.held, s.holder
	}
	h.sessions[s.clientID] = s
	s.held, s.holder, s.stale = make(chan struct{}), conn, false
	s.stopTimer()
	return nil, nil
}

// letGo ends a hold. After a failure, whatever is due waits a while.
func (s *state) letGo(failure error) {
	h := s.host
	gone := h.vhost.CheckExists() != nil || h.env.Gate.Stopping()
	if failure != nil && !gone {
		h.env.Logger.Error("could not update an MQTT session", "vhost", h.vhost.Name(), "client", s.clientID, "error", failure)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	close(s.held)
	s.held, s.holder = nil, nil
	if !s.exists {
		delete(h.sessions, s.clientID)
		return
	}
	switch at := s.record.nextEvent(); {
	case gone:
	case failure != nil:
		s.setTimer(retryDelay)
	case s.stale:
		s.setTimer(0)
	case at != math.MaxInt64:
		s.setTimer(h.env.Clock.Until(at))
	}
}

// lookAgain has a session tended soon, or else once its holder has let go.
func (h *host) lookAgain(clientID string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.restoring {
		return
	}
	switch s := h.sessions[clientID]; {
	case s == nil:
	case s.held != nil:
		s.stale = true
	default:
		s.setTimer(0)
	}
}

// setTimer needs host.mu.
func (s *state) setTimer(wait time.Duration) {
	s.stopTimer()
	s.timer = time.AfterFunc(wait, func() { s.host.tendSoon(s) })
}

// stopTimer needs host.mu.
func (s *state) stopTimer() {
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
}

// tendUnlessHeld may leave the session to its holder, who sets the timer again when it lets go.
func (s *state) tendUnlessHeld(fx *queue.Effects) {
	if held, _ := s.host.tryHold(s, s.user(), nil); held == nil {
		s.letGo(s.tend(fx))
	}
}
