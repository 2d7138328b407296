package queue

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/stream"
	"github.com/leveret-mq/leveret/internal/storage/store"
)

// A queue with a window for deduplication drops a message whose id it has taken within that time, and lets it be confirmed.
//
// The ids of each append are one state in a lane, which is written in one step with their messages, and
// is durable if they are. So an id is remembered after a crash just if its message was stored.

// seenLane is stored. Package stream has the other lanes of state.
const seenLane = store.State | 2

// ErrNoRoomForID refuses a message whose id cannot be remembered. To forget another early would let a duplicate in.
var ErrNoRoomForID = fmt.Errorf("%w: the broker has no more memory for ids to know duplicates by", ErrFull)

const (
	// seenCost is the memory that an id takes, at most.
	seenCost = 48
	// seenPause is the least time between two wakes to forget ids, in milliseconds.
	seenPause = 1000
)

// A seenID is a hash of a message's id, and of whether the message is durable:
// a transient message cannot stand in for one that must survive a restart.
type seenID [16]byte

type seenIDs struct {
	ids        map[seenID]struct{}
	most       int            // that the map has held
	position   store.Position // their messages are safe once this is committed
	duplicates uint64
}

// Duplicates returns how many all queues have dropped since the start.
func (s *Scheduler) Duplicates() uint64 { return s.duplicates.Load() }

// idOf reports false for a message that is never a duplicate. A dead letter has the id that it had before, in this queue too.
func idOf(m message.Message, durability store.LaneID) (seenID, bool) {
	id := amqp10.IDOf(m)
	if len(id) == 0 || m.Dead() {
		return seenID{}, false
	}
	sum := sha256.Sum256(id)
	sum[0] = sum[0]&^1 | byte(durability)
	return seenID(sum[:]), true
}

func (q *Queue) loadSeen() error {
	if q.seen != nil {
		return nil
	}
	ids := map[seenID]struct{}{}
	err := q.log.EachState(seenLane|store.Durable, func(item store.Item) {
		for id := range slices.Chunk(item.Message.Body(), len(seenID{})) {
			ids[seenID(id)] = struct{}{}
		}
	})
	if err == nil {
		q.seen = &seenIDs{ids: ids, most: len(ids)}
		q.scheduler.remembered.Overdraw(len(ids) * seenCost)
	}
	return err
}

// publishOnce is Publish for a queue that deduplicates.
func (q *Queue) publishOnce(entries []*store.Entry, whenFull WhenFull) {
	q.expireSeen()
	if err := q.loadSeen(); err != nil {
		q.failedToRead(err)
		for _, e := range entries {
			e.Refusal = err
		}
		return
	}
	for len(entries) > 0 {
		lane, n := q.laneOf(entries[0].Message), 1
		for !q.rules.Limited() && n < len(entries) && q.laneOf(entries[n].Message) == lane {
			n++
		}
		refused := q.appendOnce(lane, entries[:n], whenFull)
		if refused && whenFull == SenderRetries {
			break
		}
		entries = entries[n:]
	}
	q.wakeAt(q.fx.Now() + max(q.rules.DedupWindow+1, seenPause))
}

// appendOnce takes messages of one lane, and only one at a time if the queue has a length limit.
func (q *Queue) appendOnce(lane store.LaneID, entries []*store.Entry, whenFull WhenFull) (refused bool) {
	var fresh, duplicates []*store.Entry
	var ids []byte
	for _, e := range entries {
		id, has := idOf(e.Message, lane&store.Durable)
		_, seen := q.seen.ids[id]
		switch {
		case has && seen:
			duplicates = append(duplicates, e)
		case q.rules.Limited() && !q.admit(e, whenFull):
			refused = true
		case !has:
			fresh = append(fresh, e)
		case q.remember(id, whenFull == Exceed):
			fresh, ids = append(fresh, e), append(ids, id[:]...)
		default:
			e.Refusal, refused = ErrNoRoomForID, true
		}
	}
	var err error
	if len(ids) > 0 {
		err = q.appendWithIDs(lane, fresh, ids)
	} else if len(fresh) > 0 {
		q.append(lane, fresh)
	}
	for _, e := range duplicates {
		if err != nil { // its original may be among those that were not stored
			e.Refusal = err
			continue
		}
		e.Accepted, e.Position = true, max(e.Position, q.seen.position)
		q.seen.duplicates++
		q.scheduler.duplicates.Add(1)
	}
	return refused
}

// produceOnce is Produce for a stream that deduplicates. Like that, it takes all the messages or none.
func (q *Queue) produceOnce(p *stream.Producer, publications []stream.Publication) (store.Position, error) {
	q.expireSeen()
	if err := q.loadSeen(); err != nil {
		q.failedToRead(err)
		return 0, err
	}
	var ids []byte
	var duplicates uint64
	position, err := q.stream.Publish(p, publications, func(entries []*store.Entry) (fresh []*store.Entry, states []store.NewState, err error) {
		fresh = entries[:0]
		for _, e := range entries {
			id, has := idOf(e.Message, store.Durable)
			_, seen := q.seen.ids[id]
			switch {
			case !has:
				fresh = append(fresh, e)
			case seen:
				duplicates++
			case q.remember(id, false):
				fresh, ids = append(fresh, e), append(ids, id[:]...)
			default:
				return nil, nil, ErrNoRoomForID
			}
		}
		if len(ids) > 0 {
			states = []store.NewState{{Lane: seenLane | store.Durable, Message: store.StateMessage(ids, q.fx.Now())}}
		}
		return fresh, states, nil
	})
	if err != nil {
		q.forget(ids)
		return 0, err
	}
	q.seen.position = max(q.seen.position, position)
	q.seen.duplicates += duplicates
	q.scheduler.duplicates.Add(duplicates)
	q.wakeAt(q.fx.Now() + max(q.rules.DedupWindow+1, seenPause))
	return position, nil
}

// remember reports whether there was room for an id.
func (q *Queue) remember(id seenID, force bool) bool {
	if force {
		q.scheduler.remembered.Overdraw(seenCost)
	} else if !q.scheduler.remembered.Take(seenCost) {
		return false
	}
	q.seen.ids[id] = struct{}{}
	q.seen.most = max(q.seen.most, len(q.seen.ids))
	return true
}

func (q *Queue) appendWithIDs(lane store.LaneID, entries []*store.Entry, ids []byte) (err error) {
	before := q.log.Len()
	state := store.NewState{Lane: seenLane | lane&store.Durable, Message: store.StateMessage(ids, q.fx.Now())}
	if q.stream != nil {
		_, err = q.stream.Append(entries, state)
	} else {
		_, err = q.log.AppendWithState(lane, entries, state)
	}
	if err != nil {
		q.forget(ids)
		return err
	}
	q.seen.position = max(q.seen.position, entries[len(entries)-1].Position)
	q.appended(before)
	return nil
}

// expireSeen forgets the ids whose time is over, and sets the timer for the next.
func (q *Queue) expireSeen() {
	if !q.log.HasState() {
		return
	}
	for _, id := range []store.LaneID{seenLane | store.Durable, seenLane} {
		for lane := q.log.Find(id); lane != nil && lane.Ready() > 0; lane.Pop() {
			times, err := lane.HeadTimes()
			if err != nil {
				q.failedToRead(err)
				break
			}
			if end := times.Arrival + q.rules.DedupWindow; end >= q.fx.Now() {
				q.wakeAt(max(end+1, q.fx.Now()+seenPause))
				break
			}
			item, ok := q.peek(lane)
			if !ok {
				break
			}
			q.forget(item.Message.Body())
		}
	}
}

func (q *Queue) forget(ids []byte) {
	s := q.seen
	if s == nil {
		return
	}
	before := len(s.ids)
	for id := range slices.Chunk(ids, len(seenID{})) {
		delete(s.ids, seenID(id))
	}
	q.scheduler.remembered.Give((before - len(s.ids)) * seenCost)
	if len(s.ids) < s.most/4 { // a map never shrinks by itself
		s.ids, s.most = maps.Collect(maps.All(s.ids)), len(s.ids)
	}
}

// forgetSeen is for a queue that is deleted.
func (q *Queue) forgetSeen() {
	if q.seen != nil {
		q.scheduler.remembered.Give(len(q.seen.ids) * seenCost)
		q.seen = nil
	}
}
