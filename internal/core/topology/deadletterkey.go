package topology

// DeadLetterKey returns the routing key that the queue's dead letters get in place of their own.
func (q *Queue) DeadLetterKey() (key string, ok bool) {
	t := q.terms()
	return t.DeadLetterKey, t.HasDeadLetterKey
}
