package auth

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
)

// TokenPrefix starts the name of every token's user. So nothing that goes by a name,
// such as limits, events or who sees whose connections, takes it for a local user.
const TokenPrefix = "oauth:"

// A Token is what a verified access token says.
type Token struct {
	Name    string // of its holder, without TokenPrefix
	Subject string // tells apart two holders who have one name
	// Scopes are RabbitMQ's without their prefix, such as "read:%2F/orders.*" and
	// "tag:monitoring". The only variable left in them is {vhost}.
	Scopes  []string
	Expires time.Time
}

// ErrIssuerUnreachable marks the failure to check a token that may well be good.
var ErrIssuerUnreachable = errors.New("the issuer cannot be reached")

// Tokens is an issuer of access tokens. No error of its own holds a token.
type Tokens interface {
	// Verify waits only for a key that it does not have yet.
	Verify(token string, cancel <-chan struct{}) (*Token, error)
	// SingleSignOn returns nil unless that is set up.
	SingleSignOn() SingleSignOn
}

// SingleSignOn gets tokens for people, by way of their browsers. A secret that only
// the browser keeps ties the two halves of a sign-in together.
type SingleSignOn interface {
	// ConsoleURL is where browsers reach the console. It ends in a slash.
	ConsoleURL() url.URL
	// Begin returns the address to send the browser to. It comes back to [CallbackPath].
	Begin(ctx context.Context, secret string) (string, error)
	// Finish takes the query that the browser came back with.
	Finish(ctx context.Context, secret string, answer url.Values, from netip.Addr) (Grant, error)
	Refresh(ctx context.Context, refreshToken string) (Grant, error)
}

// CallbackPath follows the console's URL in the redirect URI.
const CallbackPath = "sso/callback"

// A Grant is what a single sign-on yields. RefreshToken may be empty.
type Grant struct{ AccessToken, RefreshToken string }

// Trust lets the holders of an issuer's tokens sign in. It comes before any sign-in. tokens may be nil.
func (d *Directory) Trust(tokens Tokens) { d.tokens = tokens }

// SingleSignOn returns nil unless that is set up.
func (d *Directory) SingleSignOn() SingleSignOn {
	if d.tokens == nil {
		return nil
	}
	return d.tokens.SingleSignOn()
}

// LooksLikeToken reports whether a password has the form of a JWT.
func LooksLikeToken(password string) bool {
	if strings.Count(password, ".") != 2 {
		return false
	}
	encoded, _, _ := strings.Cut(password, ".")
	header, err := base64.RawURLEncoding.DecodeString(encoded)
	return err == nil && strings.Contains(string(header), `"alg"`)
}

// SignInWithToken returns a new user that has the token's rights. The directory does not list it.
func (d *Directory) SignInWithToken(text string, cancel <-chan struct{}) (*User, error) {
	token, err := d.verify(text, cancel)
	if err != nil {
		return nil, err
	}
	u := &User{Name: TokenPrefix + token.Name, holder: &holder{token.Name, token.Subject}}
	if d.Find(u.Name) != nil {
		return nil, fmt.Errorf("a local user has the name %s", fault.Quote(u.Name))
	}
	u.account.Store(tokenAccount(token))
	return u, nil
}

// Renew gives a token's user the rights of another token of the same holder, in place of those that it had.
func (d *Directory) Renew(u *User, text string, cancel <-chan struct{}) error {
	token, err := d.verify(text, cancel)
	if err != nil {
		return err
	}
	if *u.holder != (holder{token.Name, token.Subject}) {
		return errors.New("the token is another user's")
	}
	u.account.Store(tokenAccount(token))
	return nil
}

func (d *Directory) verify(text string, cancel <-chan struct{}) (*Token, error) {
	switch {
	case d.tokens == nil:
		return nil, errors.New("no issuer of tokens is set")
	case !LooksLikeToken(text):
		return nil, errors.New("the token is not a signed JWT")
	}
	return d.tokens.Verify(text, cancel)
}

// Admits reports whether a user who has signed in may still connect: it has not been deleted since.
func (d *Directory) Admits(u *User) bool { return !u.Local() || d.Find(u.Name) == u }

// MayClaim reports whether a message of the user's may have this user-id. A token's user
// may leave its prefix out, as in RabbitMQ, unless that would make it pass for a local user.
func (d *Directory) MayClaim(u *User, id []byte) bool {
	return string(id) == u.Name || u.Is(Impersonator) || !u.Local() && string(id) == u.holder.name && d.Find(u.holder.name) == nil
}

// A holder is whom a token was issued to.
type holder struct{ name, subject string }

func tokenAccount(token *Token) *account {
	a := &account{scopes: new(scopes), expires: token.Expires}
	for _, text := range token.Scopes {
		if tag, ok := strings.CutPrefix(text, "tag:"); ok {
			a.tags = append(a.tags, tag)
		} else {
			a.scopes.texts = append(a.scopes.texts, text)
		}
	}
	return a
}

// Local reports whether the user is one of the broker's own, and not a token's.
func (u *User) Local() bool { return u.holder == nil }

// LocalName returns the name of a local user, and "" for a token's.
func (u *User) LocalName() string {
	if u.Local() {
		return u.Name
	}
	return ""
}

// Expires returns when the user's token does. It is zero for a local user.
func (u *User) Expires() time.Time { return u.account.Load().expires }

// Expire leaves a token's user with no rights.
func (u *User) Expire() { u.account.Store(&account{scopes: new(scopes), expires: u.Expires()}) }
