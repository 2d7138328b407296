package auth

import (
	"strings"
	"testing"
)

func holderOf(scopes string) *User {
	u := &User{holder: new(holder)}
	u.account.Store(tokenAccount(&Token{Scopes: strings.Fields(scopes)}))
	return u
}

func TestWhatAScopeAllows(t *testing.T) {
	for _, c := range []struct {
		scope, vhost, name string
		want               bool
	}{
		{"read:*/*", "/", "q", true},
		{"write:*/*", "/", "q", false},
		{"read:%2F/q", "/", "q", true},
		{"read:%2f/q/key", "/", "q", true},
		{"read:%2F/q", "/", "qq", false},
		{"read:%2F/q", "other", "q", false},
		{"read://q", "/", "q", false},
		{"read:*", "/", "q", false},
		{"read:*/*/*/*", "/", "q", false},
		{"READ:*/*", "/", "q", false},
		{"read:v*/a*b*c", "v", "abc", true},
		{"read:v*/a*b*c", "v1", "a-c-b-c-c", true},
		{"read:*/ab*bc", "v", "abc", false},
		{"read:*/a.c", "v", "abc", false},
		{"read:*/%2A", "v", "*", true},
		{"read:*/%2A", "v", "q", false},
		{"read:*/a+b%2B", "v", "a b+", true},
		{"read:*/100%", "v", "100%", false},
		{"read:*/{vhost}-*", "a/b", "a/b-1", true},
		{"read:*/{vhost}", "*", "q", false},
	} {
		if got := holderOf(c.scope).In(c.vhost).Allows(Read, c.name); got != c.want {
			t.Errorf("%s: reading %q in %q is %v", c.scope, c.name, c.vhost, got)
		}
	}
}

func TestOneScopeMustCoverBothExchangeAndKey(t *testing.T) {
	for scopes, want := range map[string]bool{
		"write:*/x/a.*":                true,
		"write:*/*/*":                  true,
		"write:*/*":                    false,
		"read:*/*/*":                   false,
		"write:other/*/*":              false,
		"write:*/x/b.* write:*/y/a.*":  false,
		"write:*/x/b.* write:*/x*/a.*": true,
	} {
		if got := holderOf(scopes).AllowsTopic(Write, "v", "x", []byte("a.1")); got != want {
			t.Errorf("%s: got %v", scopes, got)
		}
	}
}

func TestExpiredUserHasNothing(t *testing.T) {
	u := holderOf("read:*/*/* tag:administrator")
	if u.In("v") == nil || !u.Is(Administrator) {
		t.Fatal("it has no rights to lose")
	}
	u.Expire()
	if u.In("v") != nil || u.Is(Administrator) || u.AllowsTopic(Read, "v", "x", nil) {
		t.Error("it has rights still")
	}
}
