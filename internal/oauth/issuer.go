// Package oauth talks to an OAuth 2 or OpenID Connect issuer: it keeps the issuer's
// signing keys, verifies access tokens, reads RabbitMQ's scopes from their claims,
// and runs the console's single sign-on. Package auth decides what a scope allows.
//
// It calls auth, spec, fair and fault, and has no locks. One goroutine fetches the keys.
package oauth

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
)

// algorithms are all asymmetric. With HMAC, anyone who has the issuer's public key could sign.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// Config describes an issuer, and the broker as that issuer knows it.
type Config struct {
	URL     string
	JWKSURI string         // "" to discover it
	RootCAs *x509.CertPool // nil for the system's
	Logger  *slog.Logger

	Server  ResourceServer
	Console *Console // nil without single sign-on
}

// A Console is the web console as a client of the issuer.
type Console struct {
	URL                    url.URL // ends in a slash
	ClientID, ClientSecret string
	Scopes                 []string
	Parameters             url.Values // added to the authorization request
}

// An Issuer implements [auth.Tokens]. It has no keys until [Issuer.KeepKeys] runs.
type Issuer struct {
	config Config
	client *http.Client
	signOn *signOn // nil without Config.Console

	known  atomic.Pointer[knowledge]
	wanted chan struct{} // full while someone waits for the next fetch
}

// New returns an issuer, and does not call it yet.
func New(config Config) *Issuer {
	i := &Issuer{config: config, client: newClient(config.RootCAs), wanted: make(chan struct{}, 1)}
	i.known.Store(&knowledge{replaced: make(chan struct{})})
	if config.Console != nil {
		i.signOn = newSignOn(i)
	}
	return i
}

// SingleSignOn implements [auth.Tokens].
func (i *Issuer) SingleSignOn() auth.SingleSignOn {
	if i.signOn == nil {
		return nil
	}
	return i.signOn
}

// Verify implements [auth.Tokens].
func (i *Issuer) Verify(text string, cancel <-chan struct{}) (*auth.Token, error) {
	c, expires, err := i.verify(text, i.config.Server.ID, cancel)
	if err != nil {
		return nil, err
	}
	name, err := i.config.Server.userName(c)
	if err != nil {
		return nil, err
	}
	return &auth.Token{Name: name, Subject: c.text("sub"), Scopes: i.config.Server.scopes(c), Expires: expires}, nil
}

// verify checks an access token or an ID token. The claims come before the signature,
// so that a token which is not meant for this broker never leads to a fetch of keys.
func (i *Issuer) verify(text, audience string, cancel <-chan struct{}) (claims, time.Time, error) {
	signed, err := jose.ParseSignedCompact(text, algorithms)
	if unexpected, ok := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); ok {
		return nil, time.Time{}, fmt.Errorf("the token's algorithm is %s, and it must be signed with RSA, ECDSA or Ed25519", quote(string(unexpected.Got)))
	} else if err != nil {
		return nil, time.Time{}, errors.New("the token is not a well-formed JWT")
	}
	c, err := parseClaims(signed.UnsafePayloadWithoutVerification())
	if err != nil {
		return nil, time.Time{}, err
	}
	expires, err := c.check(i.config.URL, audience, time.Now())
	if err != nil {
		return nil, time.Time{}, err
	}
	return c, expires, i.checkSignature(signed, cancel)
}

func (i *Issuer) checkSignature(signed *jose.JSONWebSignature, cancel <-chan struct{}) error {
	header := signed.Signatures[0].Header
	var verified, named bool
	settled := func(k *knowledge) bool {
		for _, key := range k.keys {
			if header.KeyID != "" && key.KeyID != header.KeyID {
				continue
			}
			named = header.KeyID != ""
			if key.Algorithm == "" || key.Algorithm == header.Algorithm {
				_, err := signed.Verify(key)
				verified = verified || err == nil
			}
		}
		return verified || named
	}
	switch _, err := i.await(settled, cancel); {
	case err != nil:
		return fmt.Errorf("the token's key %s is not known, and %w", quote(header.KeyID), err)
	case verified:
		return nil
	case named || header.KeyID == "":
		return errors.New("the token's signature is wrong")
	}
	return fmt.Errorf("the issuer has no key %s", quote(header.KeyID))
}

// calling gives go-oidc and package oauth2 the issuer's HTTP client.
func (i *Issuer) calling(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, i.client)
}

// maxQuoted bounds what a token or the issuer can put in an error.
const maxQuoted = 200

func quote(text string) string { return fault.Quote(text[:min(len(text), maxQuoted)]) }

// unreachable keeps the start of an error, which may hold a whole page.
func unreachable(cause error) error {
	line, _, _ := strings.Cut(cause.Error(), "\n")
	return fmt.Errorf("%w: %s", auth.ErrIssuerUnreachable, line[:min(len(line), 2*maxQuoted)])
}
