package oauth

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/leveret-mq/leveret/internal/base/fair"
	"github.com/leveret-mq/leveret/internal/core/auth"
)

// Anyone can come back with a made-up code. These two keep that from flooding the issuer and the log.
const (
	maxExchanges       = 8 // at once; one address gets half
	failedExchangeCost = 500 * time.Millisecond
)

// A signOn implements [auth.SingleSignOn] by the authorization code flow. The state, the nonce
// and PKCE's verifier all follow from the browser's secret, so the broker remembers nothing
// of a sign-in that has only begun, and another leader can finish it.
type signOn struct {
	*Console
	issuer    *Issuer
	exchanges *fair.Places
}

func newSignOn(i *Issuer) *signOn {
	return &signOn{Console: i.config.Console, issuer: i, exchanges: fair.NewPlaces(maxExchanges)}
}

func derive(secret, purpose string) string {
	h := hmac.New(sha256.New, []byte(secret))
	h.Write([]byte(purpose))
	return base64.RawURLEncoding.EncodeToString(h.Sum(nil))
}

func (s *signOn) ConsoleURL() url.URL { return s.URL }

func (s *signOn) client(ctx context.Context) (*oauth2.Config, error) {
	k, err := s.issuer.await(func(k *knowledge) bool { return k.endpoints != nil }, ctx.Done())
	if err != nil {
		return nil, err
	}
	if err := CheckURL(k.endpoints.Authorization); err != nil {
		return nil, fmt.Errorf("the issuer's authorization_endpoint: %w", err)
	}
	// Left to itself, package oauth2 tries both styles, and reports only the second refusal.
	endpoint := oauth2.Endpoint{AuthURL: k.endpoints.Authorization, TokenURL: k.endpoints.Token, AuthStyle: oauth2.AuthStyleInHeader}
	methods := k.endpoints.AuthMethods
	if s.ClientSecret == "" || len(methods) > 0 && !slices.Contains(methods, "client_secret_basic") {
		endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return &oauth2.Config{
		ClientID: s.ClientID, ClientSecret: s.ClientSecret, Scopes: s.Scopes, Endpoint: endpoint,
		RedirectURL: s.URL.String() + auth.CallbackPath,
	}, nil
}

func (s *signOn) Begin(ctx context.Context, secret string) (string, error) {
	client, err := s.client(ctx)
	if err != nil {
		return "", err
	}
	var options []oauth2.AuthCodeOption
	for name := range s.Parameters {
		options = append(options, oauth2.SetAuthURLParam(name, s.Parameters.Get(name)))
	}
	options = append(options, oidc.Nonce(derive(secret, "nonce")), oauth2.S256ChallengeOption(derive(secret, "verifier")))
	return client.AuthCodeURL(derive(secret, "state"), options...), nil
}

func (s *signOn) Finish(ctx context.Context, secret string, answer url.Values, from netip.Addr) (auth.Grant, error) {
	source := fair.SourceOf(from)
	gotTurn := s.exchanges.Take(source, ctx.Done())
	if !gotTurn {
		return auth.Grant{}, ctx.Err()
	}
	defer s.exchanges.Release(source)
	grant, err := s.exchange(ctx, secret, answer)
	if err != nil {
		time.Sleep(failedExchangeCost)
	}
	return grant, err
}

func (s *signOn) exchange(ctx context.Context, secret string, answer url.Values) (auth.Grant, error) {
	switch {
	case secret == "" || !hmac.Equal([]byte(answer.Get("state")), []byte(derive(secret, "state"))):
		return auth.Grant{}, errors.New("this browser did not begin this sign-in, or has begun another since")
	case answer.Has("error"):
		return auth.Grant{}, refusedBecause(answer.Get("error"), answer.Get("error_description"))
	}
	client, err := s.client(ctx)
	if err != nil {
		return auth.Grant{}, err
	}
	token, err := client.Exchange(s.issuer.calling(ctx), answer.Get("code"), oauth2.VerifierOption(derive(secret, "verifier")))
	if err != nil {
		return auth.Grant{}, explain(err)
	}
	if err := s.checkIDToken(ctx, token, secret); err != nil {
		return auth.Grant{}, err
	}
	return auth.Grant{AccessToken: token.AccessToken, RefreshToken: token.RefreshToken}, nil
}

func (s *signOn) checkIDToken(ctx context.Context, token *oauth2.Token, secret string) error {
	text, _ := token.Extra("id_token").(string)
	if text == "" {
		return errors.New("the issuer gave no ID token")
	}
	c, _, err := s.issuer.verify(text, s.ClientID, ctx.Done())
	if err != nil {
		return fmt.Errorf("the ID token: %w", err)
	}
	if c.text("nonce") != derive(secret, "nonce") {
		return errors.New("the ID token is of another sign-in: its nonce is wrong")
	}
	return nil
}

func (s *signOn) Refresh(ctx context.Context, refreshToken string) (auth.Grant, error) {
	client, err := s.client(ctx)
	if err != nil {
		return auth.Grant{}, err
	}
	token, err := client.TokenSource(s.issuer.calling(ctx), &oauth2.Token{RefreshToken: refreshToken}).Token()
	if err != nil {
		return auth.Grant{}, explain(err)
	}
	return auth.Grant{AccessToken: token.AccessToken, RefreshToken: cmp.Or(token.RefreshToken, refreshToken)}, nil
}

// explain leaves out the body of the token endpoint's answer, which may repeat a secret.
func explain(err error) error {
	answer, ok := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case !ok:
		return unreachable(err)
	case answer.Response.StatusCode >= http.StatusInternalServerError:
		return unreachable(errors.New("it answers " + answer.Response.Status))
	}
	return refusedBecause(cmp.Or(answer.ErrorCode, answer.Response.Status), "")
}

func refusedBecause(code, description string) error {
	if description != "" {
		code += ": " + description
	}
	return fmt.Errorf("the issuer refused: %s", quote(code))
}
