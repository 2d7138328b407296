package catalog

// An operation is one step of a [Change]. Applying it leaves it as it was, since
// a commit that meets a full disk is tried again. encoding.go gives each a code.
type operation interface {
	apply(*transaction) error
}

type (
	put              struct{ row row }
	removeVHost      int64
	removeExchange   int64
	removeQueue      int64
	removeBinding    int64
	removeUser       string
	removePermission struct {
		user  string
		vhost int64
	}
	removeTopicPermission struct {
		user     string
		vhost    int64
		exchange string
	}
	removeParameter     Parameter
	removeEventsBefore  int64
	removeAuditRecord   int64
	setUnusedSince      struct{ queue, unixMilli int64 }
	clearUnusedSince    struct{}
	setClock            Clock
	setProvisionalGuest bool

	// Only a catalog's first transaction has these.
	createTables  struct{}
	raiseCounters counters
)

func (c *Change) apply(t *transaction) error {
	if c.Empty() {
		return nil
	}
	for _, op := range c.operations {
		if err := op.apply(t); err != nil {
			return err
		}
	}
	return nil
}

func (op put) apply(t *transaction) error {
	t.state.last.cover(op.row)
	switch op.row.(type) {
	case *Event, *AuditRecord: // a burst of these is no import
	default:
		t.definitions++
	}
	if err := t.notePut(op.row); err != nil {
		return err
	}
	return t.write(op.row)
}

func (id removeVHost) apply(t *transaction) error {
	if err := t.noteRemoved(logsOfVHost, int64(id)); err != nil {
		return err
	}
	return t.exec("DELETE FROM vhosts WHERE id = ?", id)
}

func (id removeExchange) apply(t *transaction) error {
	if err := t.noteRemoved(logOfExchange, int64(id)); err != nil {
		return err
	}
	return t.exec("DELETE FROM exchanges WHERE id = ?", id)
}

func (id removeQueue) apply(t *transaction) error {
	if err := t.noteRemoved(logOfQueue, int64(id)); err != nil {
		return err
	}
	return t.exec("DELETE FROM queues WHERE id = ?", id)
}

func (id removeBinding) apply(t *transaction) error {
	return t.exec("DELETE FROM bindings WHERE id = ?", id)
}

func (name removeUser) apply(t *transaction) error {
	return t.exec("DELETE FROM users WHERE name = ?", name)
}

func (op removePermission) apply(t *transaction) error {
	return t.exec("DELETE FROM permissions WHERE user = ? AND vhost = ?", op.user, op.vhost)
}

func (op removeTopicPermission) apply(t *transaction) error {
	return t.exec("DELETE FROM topic_permissions WHERE user = ? AND vhost = ? AND exchange = ?", op.user, op.vhost, op.exchange)
}

func (op removeParameter) apply(t *transaction) error {
	return t.exec("DELETE FROM parameters WHERE component = ? AND name = ? AND vhost IS ? AND user IS ?",
		op.Component, op.Name, (*optionalID)(&op.VHost), (*optionalName)(&op.User))
}

func (number removeEventsBefore) apply(t *transaction) error {
	return t.exec("DELETE FROM events WHERE number < ?", number)
}

func (number removeAuditRecord) apply(t *transaction) error {
	return t.exec("DELETE FROM audit WHERE number = ?", number)
}

func (op setUnusedSince) apply(t *transaction) error {
	return t.exec("UPDATE queues SET checksum = checksum - unused_since + ?1, unused_since = ?1 WHERE id = ?2", op.unixMilli, op.queue)
}

func (clearUnusedSince) apply(t *transaction) error {
	return t.exec("UPDATE queues SET checksum = checksum - unused_since, unused_since = 0 WHERE unused_since <> 0")
}

func (clock setClock) apply(t *transaction) error {
	t.state.clock = Clock(clock)
	return nil
}

func (provisional setProvisionalGuest) apply(t *transaction) error {
	t.state.provisionalGuest = bool(provisional)
	return nil
}

func (createTables) apply(t *transaction) (err error) {
	if _, err := t.tx.Exec(schemas[formatVersion]); err != nil {
		return err
	}
	t.state.layout, err = readLayout(t.tx.QueryRow)
	return err
}

func (to raiseCounters) apply(t *transaction) error {
	t.state.last.raise(counters(to))
	return nil
}
