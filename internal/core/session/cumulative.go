package session

// A cumulation is the state of a consumer for which a settlement covers all its earlier
// deliveries too, and no other consumer's. It is under the connection's turn.
type cumulation struct {
	// None of the consumer's deliveries up to this tag awaits a settlement, unless the channel has
	// had a rollback since. So a settlement need not look at what other consumers have long held.
	settledTo uint64
	rollbacks uint64
}

// Cumulate makes [Channel.SettleCovered] cover the consumer's earlier deliveries, also after its cancel.
func (k *Consumer) Cumulate() { k.cumulation = new(cumulation) }

// SettleCovered settles a delivery and, if its consumer cumulates, the earlier ones of that consumer.
func (ch *Channel) SettleCovered(tag uint64, outcome Outcome) error {
	if outcome != Ack {
		ch.conn.applyBatch()
	}
	ch.settleEarlier(tag, outcome)
	return ch.Settle(tag, false, outcome)
}

func (ch *Channel) settleEarlier(tag uint64, outcome Outcome) {
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	last, found := ch.unacked.find(tag)
	list := ch.unacked.list()
	if !found || list[last].state != awaited || list[last].revoked {
		return // Settle says what is wrong
	}
	k := list[last].consumer
	if k == nil || k.cumulation == nil {
		return
	}
	first := 0
	if k.cumulation.rollbacks == ch.rollbacks {
		first, _ = ch.unacked.find(k.cumulation.settledTo + 1)
	}
	for i := first; i < last; i++ {
		switch d := &list[i]; {
		case d.consumer != k || d.state != awaited:
		case ch.tx != nil:
			d.state = inTransaction
			ch.tx.settlements = append(ch.tx.settlements, settlement{d.tag, outcome})
		default:
			ch.settle(d, outcome)
		}
	}
	*k.cumulation = cumulation{settledTo: tag, rollbacks: ch.rollbacks}
}
