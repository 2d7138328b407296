package socket

import "time"

// mediumLeaseTime is leaseTime for a medium message that arrives. It is short, since
// ordinary publishers wait for these turns, and there may be many slow peers ahead of them.
const mediumLeaseTime = 250 * time.Millisecond

// SmallMessage is the size up to which a message that arrives takes no turn.
const SmallMessage = smallMessage

// Expect is called by the reader, between reads, once for each message that has
// begun to arrive, or with 0 when none has. It gives back the room of the last
// message, and unless this one is small, waits until other sockets have left enough.
func (s *Socket) Expect(size int) error {
	in := &s.in
	in.endLease()
	in.trim()
	in.expected = size
	switch {
	case size <= smallMessage, size > largeMessage && in.slow.Load():
		return nil
	case size > largeMessage:
		in.lease = s.budget.arriving.large.take(s.ctx, size, &in.slow)
	default:
		in.lease = s.leaseMedium(size)
	}
	if in.lease == nil {
		return s.Cause()
	}
	return nil
}

// ExpectMore is Expect for a message whose first frame has had the last turn. It keeps that room while
// it waits, or every socket could pass the first turn and then hold its frame in line for the second.
func (s *Socket) ExpectMore(size int) error {
	in := &s.in
	if size <= min(2*in.expected, largeMessage) {
		return nil
	}
	if held := in.lease; held != nil {
		in.lease = nil
		held.lapse.Reset(leaseTime) // so that large messages do not hold up medium ones for long
		defer held.end()
	}
	return s.Expect(max(size, largeMessage+1)) // to wait for medium room while holding some would deadlock
}

// leaseMedium leaves a peer that was late out of one turn, but still times it. So a slow
// peer stays out, and one that only had a bad moment comes back under the bound.
func (s *Socket) leaseMedium(size int) (l *lease) {
	late := &s.in.late
	wasLate := late.Swap(false)
	if wasLate {
		l = newLease(func() {}, late)
	} else {
		l = s.budget.arriving.medium.take(s.ctx, size, late)
	}
	if l != nil {
		l.left = mediumLeaseTime
	}
	return l
}

func (in *input) endLease() {
	in.lease.end()
	in.lease = nil
}

// read counts against a lease only the time that the peer takes, not the disk's.
func (s *Socket) read(b []byte) (int, error) {
	if l := s.in.lease; l != nil {
		start := time.Now()
		l.lapse.Reset(l.left)
		defer func() { l.lapse.Stop(); l.left -= time.Since(start) }()
	}
	if s.web != nil {
		return s.web.read(b)
	}
	return s.direct.read(b)
}
