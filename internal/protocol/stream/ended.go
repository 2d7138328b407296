package stream

import (
	"maps"

	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
)

// This file is how the broker ends publishers and subscriptions, as when their stream is deleted.
//
// The protocol has one notice for that, which names a stream, and ends all that the connection has of it.
// It must be sent only once, or it would end too what the client has set up in answer. So whoever
// sends it marks them all as ended, and Serve releases them before their ids are used again.

// endStream appends the notice. The caller holds the output's lock.
func (c *connection) endStream(b []byte, stream string) []byte {
	for _, p := range c.publishers {
		p.ended = p.ended || p.stream == stream
	}
	for _, s := range c.subscriptions {
		s.ended = s.ended || s.stream == stream
	}
	return wire.Append(b, 0, &wire.MetadataUpdate{Code: wire.StreamNotAvailable, Stream: stream})
}

// releaseEnded frees the ids of the publishers and subscriptions that have ended.
func (c *connection) releaseEnded() {
	var publishers []*publisher
	var subscriptions []uint8
	c.locked(func() {
		maps.DeleteFunc(c.publishers, func(_ uint8, p *publisher) bool {
			if p.ended {
				publishers = append(publishers, p)
			}
			return p.ended
		})
		maps.DeleteFunc(c.subscriptions, func(id uint8, s *subscription) bool {
			if s.ended {
				subscriptions = append(subscriptions, id)
			}
			return s.ended
		})
	})
	for _, id := range subscriptions {
		c.channel.Cancel(tagOf(id))
	}
	for _, p := range publishers {
		p.core.Close()
	}
	if len(publishers) > 0 {
		// A confirm names only the id. The next publisher to have it would take a late one for its own.
		c.core.AwaitConfirms()
	}
}

// prepareChannel comes before a new publisher or subscription.
func (c *connection) prepareChannel() (err error) {
	c.releaseEnded()
	if c.channel == nil {
		c.channel, err = c.core.OpenChannel(1, c)
	}
	return err
}
