package driver

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
)

// run serves the connection, and returns why it is over.
func (c *Conn) run(protocols []Protocol, signedIn func()) error {
	if err := c.handshake(protocols); err != nil {
		return err
	}
	signedIn()
	c.session.Opened()
	c.socket.Trust()
	c.socket.OnRoom(c.session.Resume)
	c.socket.AutoAcks(c.session.AutoAcks)

	var progress Progress
	serve := func() (err error) {
		progress, err = c.codec.Serve(c.socket.Buffered())
		c.socket.Consume(progress.Used)
		return err
	}
	for {
		if err := c.driver.broker.AwaitLease(c.socket.Interrupted()); err != nil {
			return socketError{cmp.Or(c.socket.Cause(), err)}
		}
		if err := c.session.Do(serve); err != nil {
			return err
		}
		if err := c.await(progress); err != nil {
			return socketError{err}
		}
	}
}

// await returns when the codec can go on. It runs outside Do, so that nobody waits for the session's turn.
func (c *Conn) await(p Progress) error {
	if p.Pause > 0 {
		time.Sleep(p.Pause)
	}
	c.session.Throttle() // to the pace of the disk
	if err := c.socket.Throttle(); err != nil {
		return err
	}
	if !p.Unfinished {
		p.Began = 0 // all that began has arrived
	}
	if p.Began > 0 || !p.Unfinished {
		expect := c.socket.Expect
		if p.Continues && p.Began > 0 {
			expect = c.socket.ExpectMore
		}
		if err := expect(p.Began); err != nil {
			return err
		}
	}
	switch {
	case c.cleared != nil:
		return c.awaitUnblocked()
	case p.Need > 0:
		return c.socket.Fill(p.Need)
	}
	return nil
}

func (c *Conn) handshake(protocols []Protocol) error {
	limit := c.driver.broker.Limits().HandshakeTimeout
	deadline := time.AfterFunc(limit, func() {
		c.socket.Interrupt(fault.New(fault.NotAllowed, "the handshake took longer than %s", limit))
	})
	defer deadline.Stop()

	if err := c.socket.AnswerUpgrade(); err != nil {
		return socketError{err}
	}
	err := c.chooseProtocol(protocols)
	c.codec = c.protocol.NewCodec(c) // even after an error, which it tells the client
	for err == nil && c.session == nil {
		err = c.step(c.codec.Handshake)
	}
	return err
}

// chooseProtocol reads until it knows whether the client begins with the header of a protocol but the first.
// A WebSocket's client has named its protocol already.
func (c *Conn) chooseProtocol(protocols []Protocol) error {
	c.protocol = &protocols[0]
	if upgrade := c.socket.Upgrade(); upgrade != nil {
		named := slices.IndexFunc(protocols, func(p Protocol) bool { return slices.Contains(p.Subprotocols, upgrade.Subprotocol) })
		c.protocol = &protocols[max(named, 0)]
		return nil
	}
	for i := 1; i < len(protocols); i++ {
		for _, header := range protocols[i].Headers {
			for len(c.socket.Buffered()) < len(header) && strings.HasPrefix(header, string(c.socket.Buffered())) {
				if err := c.socket.Fill(len(header)); err != nil {
					return socketError{err}
				}
			}
			if strings.HasPrefix(string(c.socket.Buffered()), header) {
				c.protocol = &protocols[i]
				return nil
			}
		}
	}
	return nil
}

// step calls the codec once, at the start or the end of a connection, and reads if it needs more.
func (c *Conn) step(serve func(input []byte) (Progress, error)) error {
	progress, err := serve(c.socket.Buffered())
	c.socket.Consume(progress.Used)
	if err != nil || progress.Need == 0 {
		return err
	}
	c.socket.Flush()
	if err := c.socket.Fill(progress.Need); err != nil {
		return socketError{err}
	}
	return nil
}
