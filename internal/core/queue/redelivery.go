package queue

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
