package bench

import (
	"encoding/binary"
	"errors"

	"github.com/leveret-mq/leveret/internal/protocol/stream/streamclient"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
)

// A streamPublisher is the state of a connection that publishes. A confirm reader does all of its reading.
type streamPublisher struct {
	*confirmWindow
	entry     wire.Entry // each publish rewrites its id and its stamp
	unflushed []byte
	frame     wire.PublishBuilder
	inFrame   int // messages; the last frame of unflushed is not finished unless this is 0
}

var errClosed = errors.New("the connection is closed")

func (c *streamConnection) prepare(options publishOptions) error {
	if err := c.conn.Call(&wire.DeclarePublisher{Stream: options.keys[0]}); err != nil {
		return err
	}
	data := append(binary.BigEndian.AppendUint32([]byte(dataSection), uint32(options.size)), randomBody(options.size)...)
	c.publisher = &streamPublisher{confirmWindow: newConfirmWindow(options), entry: wire.Entry{Data: data}}
	go c.publisher.readConfirms(c.readConfirm, c.fail)
	return nil
}

func (c *streamConnection) publish(_ int, s stamp) error {
	p := c.publisher
	if p.inFrame == 0 {
		p.unflushed = p.frame.Begin(p.unflushed, 0)
	}
	p.add(s)
	p.entry.ID = p.sent
	s.put(p.entry.Data[bodyAt:])
	p.unflushed = p.frame.Add(p.unflushed, &p.entry)
	p.inFrame++
	if p.inFrame == frameMessages {
		p.endFrame()
	}
	if len(p.unflushed) >= flushSize {
		if err := c.flush(); err != nil {
			return err
		}
	}
	return c.awaitConfirms(p.window - 1)
}

func (p *streamPublisher) endFrame() {
	if p.inFrame > 0 {
		p.unflushed, p.inFrame = p.frame.End(p.unflushed), 0
	}
}

func (c *streamConnection) flush() error {
	p := c.publisher
	p.endFrame()
	if len(p.unflushed) == 0 {
		return nil
	}
	_, err := c.conn.Write(p.unflushed)
	p.unflushed = p.unflushed[:0]
	if err != nil {
		<-p.readerDone // the broker's reason says more than a broken pipe does
		return p.readerErr
	}
	return nil
}

func (c *streamConnection) awaitAllConfirms() error { return c.awaitConfirms(0) }

// awaitConfirms returns once no more than inFlight messages are unconfirmed.
func (c *streamConnection) awaitConfirms(inFlight int) error {
	for c.publisher.exceeds(inFlight) {
		if err := c.flush(); err != nil {
			return err
		}
		if err := c.publisher.awaitProgress(); err != nil {
			return err
		}
	}
	return nil
}

func (c *streamConnection) readConfirm() error {
	command, _, err := c.conn.Receive()
	if err != nil {
		return err
	}
	if command.Key() == wire.KeyClose.Response() {
		return errClosed
	}
	if confirm, ok := command.(*wire.PublishConfirm); ok {
		for _, id := range confirm.IDs {
			if err := c.publisher.confirm(id, false); err != nil {
				return err
			}
		}
	}
	return streamclient.Refusal(command)
}
