package pattern

// String returns the text that the pattern was compiled from.
func (p *Pattern) String() string {
	if p.linear != nil {
		return p.linear.String()
	}
	return p.backtracking.String()
}
