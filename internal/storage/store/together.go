package store

// Together runs work that changes several logs, so that a crash or a failover leaves all of its changes or none.
//
// Its first change must append a state, since that is where a torn batch is cut; see [format.WholePart].
// No commit starts meanwhile, so it must wait for nothing but the locks of logs. The caller holds none of those.
func (s *Store) Together(work func()) {
	j := s.journal
	j.cut.RLock()
	defer j.cut.RUnlock()
	j.addTogether(1)
	defer j.addTogether(-1)
	work()
}

func (j *journal) addTogether(n int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if n > 0 {
		j.makeRoom(0) // the last chance, since no generation ends meanwhile
	}
	j.together += n
}

// lockBetweenBatches takes j.mu at a moment when a batch may end.
func (j *journal) lockBetweenBatches() {
	j.cut.Lock()
	defer j.cut.Unlock()
	j.mu.Lock()
}
