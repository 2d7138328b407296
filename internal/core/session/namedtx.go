package session

// transactionCost is the memory that an open [Transaction] takes beside its name and what it holds.
const transactionCost = 256

// A Transaction is one of several that a channel may have open beside its ordinary requests, as in
// STOMP. It holds, commits and is bounded as that of [Channel.SelectTransactions] does, which
// such a channel must not call. The channel's close aborts it.
type Transaction struct {
	channel *Channel
	name    string
	held    transaction
}

// Begin opens a transaction. The caller has checked that the name is not in use.
func (ch *Channel) Begin(name string) error {
	if err := ch.conn.growTransactions(transactionCost + len(name)); err != nil {
		return err
	}
	if ch.named == nil {
		ch.named = map[string]*Transaction{}
	}
	ch.named[name] = &Transaction{channel: ch, name: name}
	return nil
}

// Transaction returns the open one of that name, or nil.
func (ch *Channel) Transaction(name string) *Transaction { return ch.named[name] }

// Hold runs work, whose publishes and settlements on the channel then wait for the commit.
func (t *Transaction) Hold(work func() error) error {
	ch := t.channel
	ch.conn.Apply() // or the outcomes of earlier publishes would count as the transaction's
	ch.setTransaction(&t.held)
	defer ch.setTransaction(nil)
	return work()
}

func (ch *Channel) setTransaction(tx *transaction) {
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	ch.tx = tx
}

// Commit is [Channel.Commit], and ends the transaction.
func (t *Transaction) Commit() error {
	defer t.Abort() // which finds nothing left to drop, unless there was a panic
	return t.Hold(t.channel.Commit)
}

// Abort ends the transaction. Its publishes are dropped, and its deliveries are unacked again.
func (t *Transaction) Abort() {
	ch := t.channel
	if len(t.held.settlements) > 0 {
		ch.rollbacks++
	}
	_ = t.Hold(ch.Rollback) // which fails only outside a transaction
	delete(ch.named, t.name)
	ch.conn.shrinkTransactions(transactionCost + len(t.name))
}

func (ch *Channel) abortNamed() {
	for _, t := range ch.named {
		t.Abort()
	}
}
