package stream

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/quota"
	"github.com/leveret-mq/leveret/internal/storage/store"
)

// These ids are stored. Package queue has the other lanes of state.
const (
	offsetsLane = store.State | 4 | store.Durable
	lastIDsLane = store.State | 6 | store.Durable
)

const (
	// MaxName is RabbitMQ's bound on the name of a consumer or a producer, in bytes.
	MaxName = 256
	// maxOffsets bounds the consumers' names in one stream.
	maxOffsets = 100_000
	// rowCost is the memory that a row takes beside its name.
	rowCost = 96
)

// A table has a number for each name, and survives as the stream does. Each row is
// a state in one lane: the number in 8 bytes, and the name. It is read when it is first needed.
type table struct {
	log  *store.QueueLog
	lane store.LaneID
	pool *quota.Pool
	rows map[string]row // nil before that
	cost int            // what they have taken from the pool
}

type row struct{ value, seq uint64 }

func (t *table) load() error {
	if t.rows != nil {
		return nil
	}
	rows := map[string]row{}
	var replaced []uint64 // which a crash has kept from being removed
	err := t.log.EachState(t.lane, func(item store.Item) {
		body := item.Message.Body()
		if len(body) < 8 {
			return
		}
		if old, ok := rows[string(body[8:])]; ok {
			replaced = append(replaced, old.seq)
		}
		rows[string(body[8:])] = row{binary.LittleEndian.Uint64(body), item.Seq}
	})
	for i := 0; err == nil && i < len(replaced); i++ {
		err = t.log.RemoveState(t.lane, replaced[i])
	}
	if err != nil {
		return err
	}
	t.rows = rows
	for name := range rows {
		t.charge(rowCost + len(name))
	}
	return nil
}

func (t *table) charge(cost int) {
	t.cost += cost
	t.pool.Overdraw(cost)
}

func (t *table) release() {
	t.charge(-t.cost)
	t.rows = map[string]row{}
}

func (t *table) get(name string) (value uint64, found bool, err error) {
	err = t.load()
	r, found := t.rows[name]
	return r.value, found, err
}

// admit refuses a name that the table has no room for.
func (t *table) admit(name string) error {
	_, found, err := t.get(name)
	switch {
	case found || err != nil:
		return err
	case name == "" || len(name) > MaxName:
		return fault.New(fault.PreconditionFailed, "a name in a stream has 1 to %d bytes, not %d", MaxName, len(name))
	case len(t.rows) >= maxOffsets:
		return fault.New(fault.PreconditionFailed, "the stream has stored offsets for %d names, which is the limit; delete some", len(t.rows))
	case t.pool.Left() < int64(rowCost+len(name)):
		return fault.New(fault.PreconditionFailed, "the broker's %d bytes for stored offsets, publishing ids and deduplication are used up", t.pool.Limit)
	}
	return nil
}

func (t *table) stateOf(name string, value uint64) store.NewState {
	body := append(binary.LittleEndian.AppendUint64(make([]byte, 0, 8+len(name)), value), name...)
	return store.NewState{Lane: t.lane, Message: store.StateMessage(body, 0)}
}

// put follows admit.
func (t *table) put(name string, value uint64) error {
	if old, ok := t.rows[name]; ok && old.value == value {
		return nil
	}
	seq, err := t.log.AppendState(t.stateOf(name, value))
	if err == nil {
		t.replace(name, row{value, seq})
	}
	return err
}

// replace follows the append of a row's state.
func (t *table) replace(name string, r row) {
	if old, ok := t.rows[name]; ok {
		_ = t.log.RemoveState(t.lane, old.seq) // if that cannot be read, the next load removes it or says why not
	} else {
		t.charge(rowCost + len(name))
	}
	t.rows[name] = r
}

func (t *table) delete(name string) (found bool, err error) {
	if _, found, err = t.get(name); !found {
		return false, err
	}
	if err := t.log.RemoveState(t.lane, t.rows[name].seq); err != nil {
		return true, err
	}
	delete(t.rows, name)
	t.charge(-rowCost - len(name))
	return true, nil
}

// A StoredOffset is how far the consumers of one name have come.
type StoredOffset struct {
	Name string
	Next uint64 // the offset at which they go on
}

// StoreOffset sets where the consumers of a name go on. It moves none that is running.
func (s *Stream) StoreOffset(name string, next uint64) error {
	if err := s.offsets.admit(name); err != nil {
		return err
	}
	return s.offsets.put(name, min(next, maxOffset))
}

// StoredOffset returns what StoreOffset has set.
func (s *Stream) StoredOffset(name string) (next uint64, found bool, err error) {
	return s.offsets.get(name)
}

// MoveOffset is StoreOffset for an operator. With nil, it deletes the name's offset.
func (s *Stream) MoveOffset(name string, next *uint64) error {
	if g := s.groups[name]; g != nil {
		return fault.New(fault.PreconditionFailed, "a consumer named %s is running, and would store its own offset again; stop it first", fault.Quote(name))
	}
	if next != nil {
		return s.StoreOffset(name, *next)
	}
	found, err := s.offsets.delete(name)
	if !found && err == nil {
		return fault.New(fault.NotFound, "the stream has no stored offset for %s", fault.Quote(name))
	}
	return err
}

// StoredOffsets returns all, in order of name.
func (s *Stream) StoredOffsets() (all []StoredOffset, err error) {
	err = s.offsets.load()
	for name, r := range s.offsets.rows {
		all = append(all, StoredOffset{name, r.value})
	}
	slices.SortFunc(all, func(a, b StoredOffset) int { return strings.Compare(a.Name, b.Name) })
	return all, err
}
