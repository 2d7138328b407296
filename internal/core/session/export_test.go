package session

// LimitPools sets what all connections may hold together. A memory limit as low as that would raise the alarm.
func (r *Registry) LimitPools(unacked, transactions int64) {
	r.unacked.Limit, r.transactions.Limit = unacked, transactions
}

// OccupyCopiers stands in for as many other connections as may copy messages at once.
func (r *Registry) OccupyCopiers() (finish func()) {
	for range maxCopiers {
		r.copiers <- struct{}{}
	}
	return func() {
		for range maxCopiers {
			<-r.copiers
		}
	}
}
