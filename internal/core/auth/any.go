package auth

import "slices"

// AllowsAny is false if the right plainly extends to no name: its pattern is empty, or is ^$, which is RabbitMQ's way to say so.
func (p *Permission) AllowsAny(right Right) bool {
	if p == nil {
		return false
	}
	r := &p.rights[right]
	return r.all || r.pattern != nil && r.pattern.String() != "^$" || slices.ContainsFunc(p.scopes, func(s scope) bool { return s.right == right })
}
