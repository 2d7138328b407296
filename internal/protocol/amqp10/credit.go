package amqp10

import (
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
)

// This file is how much a client may send.
//
// Credit is renewed as messages are read, and the driver reads at the pace of the disk. During an alarm none
// is renewed, and a session that publishes has its window shut. The connection is still read, so its consumers go on.
// Credit is never taken back, since some clients then compute a negative amount, and take it for a huge one.

const (
	// A link's credit is for about creditSize bytes of its messages, since some clients buffer all that they may send.
	creditSize                           = 8 << 20
	leastCredit, firstCredit, mostCredit = 16, 256, 4096
	// requestCredit is that of a link for management, whose replies may have to wait.
	requestCredit = 8
)

// useCredit counts a delivery that begins, and reports whether there was credit for it.
func (ch *channel) useCredit(in *intake) bool {
	if in.count == in.known {
		ch.conn.locked(func() { in.known = in.limit })
	}
	if in.count == in.known {
		return false
	}
	in.count++
	return true
}

// touch has a link's credit looked at when Serve ends.
func (ch *channel) touch(l *link) {
	if l.in.touched {
		return
	}
	if len(ch.touched) == 0 {
		ch.conn.touched = append(ch.conn.touched, ch)
	}
	l.in.touched, ch.touched = true, append(ch.touched, l)
}

func (c *connection) renewCredit() {
	if len(c.touched) == 0 {
		return
	}
	c.Append(func(b []byte) []byte {
		for _, ch := range c.touched {
			b = ch.renewCredit(b)
		}
		return b
	})
	clear(c.touched)
	c.touched = c.touched[:0]
}

func (ch *channel) renewCredit(b []byte) []byte {
	ch.nextIncoming = ch.received
	publishes := false
	for _, l := range ch.touched {
		l.in.touched, publishes = false, publishes || l.pair == nil && !l.ended
		l.in.share()
		b = ch.grant(b, l)
	}
	clear(ch.touched)
	ch.touched = ch.touched[:0]

	// A message that has begun may finish, or it would hold its memory for as long as the alarm lasts.
	shuts := ch.conn.blocked && publishes && !ch.shut && ch.conn.partials == 0
	if shuts || !ch.ended && ch.nextIncoming-ch.announced > window/2 {
		ch.shut = ch.shut || shuts
		b = ch.appendFlow(b, wire.Flow{})
	}
	return b
}

// grant renews a link's credit once half is used. The caller holds the output's lock.
func (ch *channel) grant(b []byte, l *link) []byte {
	in, want := l.in, uint32(firstCredit)
	switch {
	case l.detached || in.failure != nil:
		return b
	case l.pair != nil && len(l.pair.waiting) == 0:
		want = requestCredit
	case l.pair != nil || ch.conn.blocked:
		return b
	case in.shared.size > 0:
		want = uint32(min(max(creditSize/in.shared.size, leastCredit), mostCredit))
	}
	if left := in.limit - in.shared.count; left > min(want, in.granted)/2 {
		return b
	}
	in.limit, in.granted = in.shared.count+want, want
	return ch.appendCredit(b, l)
}

func (ch *channel) appendCredit(b []byte, l *link) []byte {
	count := l.in.shared.count
	return ch.appendFlow(b, wire.Flow{Handle: l.handle, HasHandle: true, Count: count, Credit: l.in.limit - count, HasCredit: true})
}

// Blocked implements [driver.Codec].
func (c *connection) Blocked(string) { c.locked(func() { c.blocked = true }) }

// Unblocked implements [driver.Codec].
func (c *connection) Unblocked() {
	c.Append(func(b []byte) []byte {
		c.blocked = false
		for _, ch := range c.channels {
			if ch.shut {
				ch.shut = false
				b = ch.appendFlow(b, wire.Flow{})
			}
			for _, l := range ch.senders {
				if l.pair == nil {
					b = ch.grant(b, l)
				}
			}
		}
		return b
	})
}
