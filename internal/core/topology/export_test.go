package topology

// WaitingCreations returns how many calls of Create wait for a commit to begin.
func (v *VHost) WaitingCreations() int {
	v.creations.mu.Lock()
	defer v.creations.mu.Unlock()
	return len(v.creations.waiting)
}
