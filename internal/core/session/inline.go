package session

// This file is for a protocol that answers all requests in one order, publishes among them.
// Its connection has OrderedConfirms.

// OwesReceipts reports whether the receipt of an earlier request has yet to be sent.
func (ch *Channel) OwesReceipts() bool {
	ch.conn.Apply()
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	return ch.unconfirmed > 0
}

// ConfirmInTurn sends a receipt for a request that is no publish. It follows those of all earlier requests.
func (ch *Channel) ConfirmInTurn(memo string) {
	c := ch.conn
	c.Apply()
	c.published += 1 + len(memo) // so that Throttle bounds these receipts too
	c.mu.Lock()
	defer c.mu.Unlock()
	c.confirms.await(ch, []Publication{{}}, memo, 0)
}

// AwaitStored is AwaitConfirms that also waits for the publishes which asked for no receipt.
func (c *Connection) AwaitStored() error {
	c.AwaitConfirms()
	if !c.hasJournalled {
		return nil
	}
	return c.awaitDisk(c.env.Storage.Appended())
}
