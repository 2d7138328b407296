package auth

import (
	"time"
)

// OwnUser returns a user with every permission, for work that the broker's own configuration asks for.
// Like a token's, it is in no directory, and nobody can sign in as it.
func OwnUser() *User {
	const name = "leveret:definitions"
	u := &User{Name: name, holder: &holder{name: name}}
	u.account.Store(tokenAccount(&Token{
		Scopes:  []string{"configure:*/*/*", "write:*/*/*", "read:*/*/*", "tag:" + Impersonator},
		Expires: time.Now().AddDate(100, 0, 0),
	}))
	return u
}
