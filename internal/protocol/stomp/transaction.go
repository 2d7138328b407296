package stomp

import (
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/frame"
)

func (c *connection) begin(h *frame.Head) error {
	name, err := required(h, headerTransaction)
	switch {
	case err != nil:
		return err
	case c.channel.Transaction(string(name)) != nil:
		return refuse("Bad transaction", "the transaction %s is open already", quote(name))
	}
	return c.channel.Begin(string(name))
}

// end serves COMMIT and ABORT.
func (c *connection) end(h *frame.Head) error {
	if _, err := required(h, headerTransaction); err != nil {
		return err
	}
	t, err := c.transactionOf(h)
	switch {
	case err != nil:
		return err
	case h.Command == frame.Commit:
		return t.Commit()
	}
	t.Abort()
	return nil
}

// transactionOf returns nil for a frame that names none.
func (c *connection) transactionOf(h *frame.Head) (*session.Transaction, error) {
	name, ok := h.Get(headerTransaction)
	if !ok {
		return nil, nil
	}
	t := c.channel.Transaction(string(name))
	if t == nil {
		return nil, refuse("Bad transaction", "no transaction %s is open", quote(name))
	}
	return t, nil
}
