package durable

import (
	"errors"

	"github.com/leveret-mq/leveret/internal/storage/store"
)

// Tables are small rows that change too often for the catalog. They are the states of one log,
// so they are journaled in order with the messages of all queues. Their lock is taken like a queue's.
type Tables struct {
	log     *store.QueueLog
	dropped bool // under the log's lock
}

// A Table is a number that is stored.
type Table uint8

// A Row names one that has been added. The zero Row is none.
type Row uint64

var errTablesDropped = errors.New("the virtual host has been deleted")

// NewTables returns the tables in a log that was recovered, or else in a new one.
func (s *Storage) NewTables(id int64, recovered Logs) *Tables {
	log := recovered[uint64(id)]
	if log == nil {
		log = s.NewLog(id)
	}
	return &Tables{log: log}
}

func (t Table) lane() store.LaneID { return store.State | store.LaneID(t)<<1 | store.Durable }

// Add appends a row, which is committed within a few milliseconds. It also returns the bytes as it holds them.
func (t *Tables) Add(table Table, data []byte) (Row, []byte, error) {
	state := store.NewState{Lane: table.lane(), Message: store.StateMessage(data, 0)}
	t.log.Lock()
	defer t.log.Unlock()
	if t.dropped {
		return 0, nil, errTablesDropped
	}
	seq, err := t.log.AppendState(state)
	if err != nil {
		return 0, nil, err
	}
	return Row(seq + 1), state.Message.Body(), nil
}

// Remove removes a row, unless that is zero.
func (t *Tables) Remove(table Table, row Row) error {
	if row == 0 { // and there may be no tables
		return nil
	}
	t.log.Lock()
	defer t.log.Unlock()
	if t.dropped {
		return nil
	}
	return t.log.RemoveState(table.lane(), uint64(row-1))
}

// Each visits a table's rows, oldest first. The bytes are valid only during the call, which must not use t.
func (t *Tables) Each(table Table, visit func(Row, []byte)) error {
	t.log.Lock()
	defer t.log.Unlock()
	return t.log.EachState(table.lane(), func(item store.Item) { visit(Row(item.Seq+1), item.Message.Body()) })
}

// Drop follows the removal of the log from the catalog.
func (t *Tables) Drop() {
	t.log.Lock()
	defer t.log.Unlock()
	t.dropped = true
	t.log.Drop()
}

// Together is [store.Store.Together]. work must begin by adding a row.
func (s *Storage) Together(work func()) { s.store.Together(work) }
