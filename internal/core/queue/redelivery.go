package queue

import "github.com/leveret-mq/leveret/internal/base/message"

// WillRedeliver reports whether the message with that [Ref.Seq] has come back from a delivery, and has not expired.
func (q *Queue) WillRedeliver(seq uint64, now int64) (bool, error) {
	q.log.Lock()
	defer q.log.Unlock()
	for _, lane := range q.log.Lanes() {
		item, found, err := lane.From(seq)
		if err != nil || found && item.Seq == seq {
			return err == nil && item.Redelivered && q.deadline(item.Message) >= now, err
		}
	}
	return false, nil
}

// EachRedelivered visits up to most of the first messages in each lane, for as long as they may have been
// delivered before and visit reports true. It is for a start, before any has been taken. visit runs under the queue's lock.
func (q *Queue) EachRedelivered(most int, visit func(seq uint64, m message.Message) bool) error {
	q.log.Lock()
	defer q.log.Unlock()
	for _, lane := range q.log.Lanes() {
		var next uint64
		for range most {
			item, found, err := lane.From(next)
			if err != nil {
				return err
			}
			if !found || !item.Redelivered || !visit(item.Seq, item.Message) {
				break
			}
			next = item.Seq + 1
		}
	}
	return nil
}
