package auth

// Tokens verifies access tokens.
type Tokens interface{}

// Trust lets the holders of tokens sign in.
func (*Directory) Trust(Tokens) {}
