package leveret

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/oauth"
	"github.com/leveret-mq/leveret/internal/server"
)

// OAuth lets clients sign in with the tokens of an OAuth 2 or OpenID Connect issuer.
// It needs Issuer and ResourceServerID. docs/guides/oauth.md explains the rest.
type OAuth struct {
	// Issuer is the URL that tokens have as "iss". It must be https, unless it is on loopback.
	Issuer string
	// JWKSURI is where the issuer's keys are. By default it is discovered.
	JWKSURI string
	// RootCAs, if set, are trusted for the issuer's certificate in place of the system's.
	RootCAs *x509.CertPool

	// ResourceServerID is what tokens must have in "aud".
	ResourceServerID string
	// ResourceServerType, if set, is the type of the rich authorization requests that count.
	ResourceServerType string
	// ScopePrefix starts the scopes that are the broker's. With nil it is ResourceServerID and a dot.
	ScopePrefix *string
	// AdditionalScopesKeys are claims that hold scopes, beside "scope": "roles", or "realm_access.roles".
	AdditionalScopesKeys []string
	// ScopeAliases gives the scopes, with their prefix, that a role or another scope stands for.
	ScopeAliases map[string][]string
	// PreferredUsernameClaims are tried for the user's name, before "sub" and "client_id".
	PreferredUsernameClaims []string

	// ClientID and ConsoleURL together turn on single sign-on for the console. ConsoleURL
	// is where browsers reach it, such as "https://mq.example.com/console/".
	ClientID, ConsoleURL string
	// ClientSecret is empty for a public client.
	ClientSecret string
	// Scopes are what the console asks for beside "openid". The default is "profile".
	Scopes []string
	// AuthorizationParams are added to the console's authorization request.
	AuthorizationParams url.Values
}

// tokens returns nil if there is no issuer. keep looks after the issuer's keys until stop closes.
func (o OAuth) tokens(logger *slog.Logger) (tokens auth.Tokens, keep func(stop <-chan struct{}), err error) {
	if reflect.ValueOf(o).IsZero() {
		return nil, func(<-chan struct{}) {}, nil
	}
	resourceServer, serverErr := o.resourceServer()
	console, consoleErr := o.console()
	if err := cmp.Or(o.checkIssuer(), serverErr, consoleErr); err != nil {
		return nil, nil, err
	}
	issuer := oauth.New(oauth.Config{
		URL: o.Issuer, JWKSURI: o.JWKSURI, RootCAs: o.RootCAs, Logger: cmp.Or(logger, slog.New(slog.DiscardHandler)),
		Server: resourceServer, Console: console,
	})
	return issuer, issuer.KeepKeys, nil
}

// blameOAuth returns nil if cause is nil.
func blameOAuth(field string, cause error) error {
	if cause == nil {
		return nil
	}
	return &server.SettingError{Name: "OAuth" + field, Cause: cause}
}

func (o OAuth) checkIssuer() error {
	if o.Issuer == "" {
		return blameOAuth("Issuer", errors.New("it is not set, and the other OAuth settings need it"))
	}
	err := blameOAuth("Issuer", oauth.CheckURL(o.Issuer))
	if err == nil && o.JWKSURI != "" {
		err = blameOAuth("JWKSURI", oauth.CheckURL(o.JWKSURI))
	}
	return err
}

func (o OAuth) resourceServer() (oauth.ResourceServer, error) {
	s := oauth.ResourceServer{
		ID: o.ResourceServerID, Type: o.ResourceServerType, ScopePrefix: *cmp.Or(o.ScopePrefix, new(o.ResourceServerID+".")),
		AdditionalScopesKeys: o.AdditionalScopesKeys, ScopeAliases: o.ScopeAliases, PreferredUsernameClaims: o.PreferredUsernameClaims,
	}
	if s.ID == "" {
		return s, blameOAuth("ResourceServerID", errors.New("it is not set; give the audience (aud) that the issuer puts in this broker's tokens"))
	}
	for alias, scopes := range s.ScopeAliases {
		for _, scope := range scopes {
			if rest, ok := strings.CutPrefix(scope, s.ScopePrefix); !ok || !auth.IsScope(rest) {
				return s, blameOAuth("ScopeAliases", fmt.Errorf("%q, for the alias %q, is not a scope such as %sread:*/* or %[3]stag:monitoring", scope, alias, s.ScopePrefix))
			}
		}
	}
	return s, nil
}

// ownParams are those of the authorization request that the flow's safety rests on, or that have a setting.
var ownParams = []string{"client_id", "code_challenge", "code_challenge_method", "nonce", "redirect_uri", "response_mode", "response_type", "scope", "state"}

// console returns nil without single sign-on.
func (o OAuth) console() (*oauth.Console, error) {
	if o.ClientID == "" {
		if o.ConsoleURL != "" || o.ClientSecret != "" || len(o.Scopes) > 0 || len(o.AuthorizationParams) > 0 {
			return nil, blameOAuth("ClientID", errors.New("it is not set, and the other settings of single sign-on need it"))
		}
		return nil, nil
	}
	u, err := url.Parse(o.ConsoleURL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, blameOAuth("ConsoleURL", errors.New("single sign-on needs the URL at which browsers reach the console, such as https://mq.example.com/console/"))
	}
	u.Path, u.RawPath = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/console")+"/console/", ""
	if i := slices.IndexFunc(ownParams, o.AuthorizationParams.Has); i >= 0 {
		return nil, blameOAuth("AuthorizationParams", fmt.Errorf("the broker sets %s itself", ownParams[i]))
	}
	scopes := slices.Clone(o.Scopes)
	if len(scopes) == 0 {
		scopes = []string{"profile"}
	}
	if !slices.Contains(scopes, "openid") {
		scopes = slices.Insert(scopes, 0, "openid")
	}
	return &oauth.Console{URL: *u, ClientID: o.ClientID, ClientSecret: o.ClientSecret, Scopes: scopes, Parameters: o.AuthorizationParams}, nil
}
