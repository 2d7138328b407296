package clustersim_test

import "github.com/leveret-mq/leveret/internal/testkit/streamledger"

// streamWork adds up the runs that have had streams.
var streamWork struct{ Runs, Terms, Confirmed, OffsetsRead int }

// onStreams makes a request with the client's channel for streams. The first one is told that it is.
func (c *client) onStreams(work func(s *streamledger.Client, first bool) error) error {
	defer c.conn.Throttle()
	return c.request(func() (err error) {
		first := c.streamer == nil
		if first {
			c.streamer, err = c.streams.Join(c.conn, c.vhost, func() (int, bool) { return int(c.number), !c.dead.Load() })
		}
		if err != nil {
			return err
		}
		return work(c.streamer, first)
	})
}

// publishOnStreams is onStreams, unless publishers are blocked.
func (c *client) publishOnStreams(publish func(*streamledger.Client, int) error) error {
	return c.onStreams(func(s *streamledger.Client, _ bool) error {
		if err := c.conn.CheckUnblocked(); err != nil {
			return err
		}
		return publish(s, c.IntN(3))
	})
}

func (c *client) produce() error  { return c.publishOnStreams((*streamledger.Client).Produce) }
func (c *client) sendOnce() error { return c.publishOnStreams((*streamledger.Client).Send) }

func (c *client) readStreams() error {
	return c.onStreams(func(s *streamledger.Client, first bool) error {
		if first {
			return s.Consume(pick(c.dice, "first", "last", "last", "1s"))
		}
		return s.Ack(c.oneIn(4))
	})
}

func (w *world) closeStreamLedger() {
	if w.streams == nil {
		return
	}
	if err := w.streams.Err(); err != nil {
		w.fail("%v", err)
	}
	confirmed, read := w.streams.Counts()
	streamWork.Runs++
	streamWork.Terms += len(w.terms)
	streamWork.Confirmed += confirmed
	streamWork.OffsetsRead += read
}
