package session

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// This file is for a caller who keeps notes about messages in [durable.Tables], as MQTT's QoS 2 and retained messages need.

// Admit checks, before a note is made of a message, that the user may publish it and,
// with needsRoom, that none of its queues is full.
func (ch *Channel) Admit(v *topology.VHost, m message.Message, needsRoom bool) error {
	r := &ch.conn.openBatch().Router
	if err := ch.conn.route(r, v, m); err != nil || !needsRoom {
		return err
	}
	return r.CheckRoom(len(m.Body()))
}

// SetPreamble follows a publish, and sets the [topology.Fanout.Preamble] of its batch.
func (c *Connection) SetPreamble(addRows func()) { c.openBatch().Preamble = addRows }

func (b *batch) awaitNotes(storage *durable.Storage) {
	failure, at := storage.Err(), storage.Appended()
	for i := range b.Messages {
		if m := &b.Messages[i]; b.publishes[i].options.Noted && b.publishes[i].options.Confirm {
			m.Position, m.Refusal = at, cmp.Or(m.Refusal, failure)
		}
	}
	storage.StartCommit()
}

// AckWithRows acks deliveries from queues that are no streams. A crash leaves the acks and the rows that addRows adds, or neither.
func (ch *Channel) AckWithRows(tags []uint64, addRows func()) error {
	c := ch.conn
	c.Apply()
	defer c.Apply()
	for _, tag := range tags {
		if err := ch.Settle(tag, false, Ack); err != nil {
			return err
		}
	}
	groups := c.openBatch().settlements.Groups
	c.env.Storage.Together(func() {
		addRows()
		for i := range groups {
			g := &groups[i]
			g.Queue.Messages().Ack(g.Items.acked, &c.actor.Effects)
			g.Items.acked = emptied(g.Items.acked)
		}
	})
	return nil
}

// Answer sends receipts that belong to no message in a batch, in order with those that do.
// If they are noted, they wait until the journal has all that it has been given so far.
func (ch *Channel) Answer(noted bool, receipts ...Receipt) {
	c := ch.conn
	c.Apply()
	var at durable.Position
	if noted {
		at = c.env.Storage.Appended()
		c.env.Storage.StartCommit()
	}
	c.published += len(receipts) // so that a client which only asks for these is throttled too
	c.mu.Lock()
	defer c.mu.Unlock()
	f := &c.confirms
	for _, r := range receipts {
		r.alone = true
		f.waiting = append(f.waiting, waitingReceipt{r, ch, at})
	}
	ch.unconfirmed += len(receipts)
	f.sendUnlessSubscribed()
}

// AwaitJournal returns once the journal has committed all that it has been given so far.
func (c *Connection) AwaitJournal() error { return c.awaitDisk(c.env.Storage.Appended()) }
