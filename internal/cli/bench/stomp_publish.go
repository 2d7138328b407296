package bench

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/leveret-mq/leveret/internal/protocol/stomp/frame"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/stompclient"
)

// A stompPublisher is the state of a connection that publishes. A confirm reader does all of its reading.
type stompPublisher struct {
	*confirmWindow
	head []byte // all but the receipt and the length
	body []byte // each publish rewrites the stamp
}

func (c *stompConnection) prepare(options publishOptions) error {
	head := stompclient.AppendHead(nil, frame.Send, "destination", "/amq/queue/"+options.keys[0], "persistent", strconv.FormatBool(options.persistent))
	c.publisher = &stompPublisher{newConfirmWindow(options), head, randomBody(options.size)}
	go c.readReceipts()
	return nil
}

func (c *stompConnection) publish(_ int, s stamp) error {
	p := c.publisher
	p.add(s)
	s.put(p.body)
	c.unflushed = append(c.unflushed, p.head...)
	if p.window > 0 {
		c.unflushed = frame.AppendNumber(c.unflushed, "receipt", p.sent)
	}
	c.unflushed = frame.AppendEnd(append(frame.AppendLength(c.unflushed, len(p.body)), p.body...))
	if len(c.unflushed) >= flushSize {
		if err := c.flush(); err != nil {
			return err
		}
	}
	return p.awaitRoom(p.window-1, c.flush)
}

func (c *stompConnection) flush() error {
	if err := c.write(); err != nil {
		<-c.publisher.readerDone // the broker's reason says more than a broken pipe does
		return c.publisher.readerErr
	}
	return nil
}

func (c *stompConnection) awaitAllConfirms() error {
	if err := c.flush(); err != nil {
		return err
	}
	return c.publisher.awaitRoom(0, c.flush)
}

func (c *stompConnection) readReceipts() {
	p := c.publisher
	defer close(p.readerDone)
	c.conn.BeforeRead = p.noteProgress // one wake-up for all the receipts of a read
	for p.readerErr == nil {
		p.readerErr = c.readReceipt()
	}
	if !errors.Is(p.readerErr, errClosed) {
		c.fail(p.readerErr)
	}
}

func (c *stompConnection) readReceipt() error {
	f, err := c.conn.Receive()
	if err != nil {
		return err
	}
	if err := f.Err(); err != nil {
		return err
	}
	id, _ := f.Get("receipt-id")
	if string(id) == closeReceipt {
		return errClosed
	}
	tag, err := strconv.ParseUint(string(id), 10, 64)
	if err != nil {
		return fmt.Errorf("the broker sent a %s that answers no message", f.Command)
	}
	return c.publisher.confirm(tag, false)
}
