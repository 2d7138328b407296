package cli

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"net/url"
	"strings"

	"github.com/leveret-mq/leveret"
)

type oauthFlags struct {
	Issuer  string `name:"oauth-issuer" placeholder:"URL" help:"The issuer whose access tokens may sign in, exactly as they name it in iss."`
	JWKSURI string `name:"oauth-jwks-uri" placeholder:"URL" help:"Where its keys are (discovered from the issuer)."`
	CA      string `name:"oauth-ca" placeholder:"FILE" help:"PEM authorities to trust for the issuer, in place of the system's."`

	ResourceServerID        string   `name:"oauth-resource-server-id" placeholder:"ID" help:"The audience that a token must have in aud."`
	ResourceServerType      string   `name:"oauth-resource-server-type" placeholder:"TYPE" help:"The type of the rich authorization requests that count (none do)."`
	ScopePrefix             *string  `name:"oauth-scope-prefix" placeholder:"TEXT" help:"What starts this broker's scopes; may be empty (the resource server id and a dot)."`
	AdditionalScopesKey     []string `name:"oauth-additional-scopes-key" placeholder:"CLAIM" help:"Claims that hold scopes beside scope, such as roles or realm_access.roles."`
	ScopeAliases            []string `name:"oauth-scope-aliases" placeholder:"ALIAS=SCOPES" help:"The scopes, with spaces between them, that a role or another scope stands for."`
	PreferredUsernameClaims []string `name:"oauth-preferred-username-claims" placeholder:"CLAIM" help:"Claims to take the user's name from, before sub and client_id."`

	ClientID            string   `name:"oauth-client-id" placeholder:"ID" help:"The console's client at the issuer. It turns on single sign-on."`
	ClientSecretFile    string   `name:"oauth-client-secret-file" placeholder:"FILE" help:"A file whose one line is that client's secret, unless it is a public client."`
	ConsoleURL          string   `name:"oauth-console-url" placeholder:"URL" help:"Where browsers reach the console. The redirect URI is sso/callback under it."`
	Scopes              []string `name:"oauth-scopes" placeholder:"SCOPE" help:"What the console asks for beside openid (profile)."`
	AuthorizationParams string   `name:"oauth-authorization-params" placeholder:"NAME=VALUE&..." help:"More parameters for the console's authorization request, such as audience=rabbitmq."`
}

func (f oauthFlags) config() (leveret.OAuth, error) {
	roots, rootsErr := f.roots()
	aliases, aliasesErr := f.aliases()
	secret, secretErr := f.clientSecret()
	params, paramsErr := f.params()
	return leveret.OAuth{
		Issuer: f.Issuer, JWKSURI: f.JWKSURI, RootCAs: roots,
		ResourceServerID: f.ResourceServerID, ResourceServerType: f.ResourceServerType, ScopePrefix: f.ScopePrefix,
		AdditionalScopesKeys: words(f.AdditionalScopesKey), ScopeAliases: aliases, PreferredUsernameClaims: words(f.PreferredUsernameClaims),
		ClientID: f.ClientID, ClientSecret: secret, ConsoleURL: f.ConsoleURL, Scopes: words(f.Scopes), AuthorizationParams: params,
	}, cmp.Or(rootsErr, aliasesErr, secretErr, paramsErr)
}

// words also splits a flag's values at spaces, as RabbitMQ's settings do. It returns nil for none.
func words(values []string) (all []string) {
	for _, value := range values {
		all = append(all, strings.Fields(value)...)
	}
	return all
}

func (f oauthFlags) roots() (*x509.CertPool, error) {
	if f.CA == "" {
		return nil, nil
	}
	roots, err := readAuthorities(f.CA)
	if err != nil {
		return nil, blame("oauth-ca", err)
	}
	return roots, nil
}

func (f oauthFlags) aliases() (aliases map[string][]string, err error) {
	for _, entry := range f.ScopeAliases {
		alias, list, _ := strings.Cut(entry, "=")
		alias = strings.TrimSpace(alias)
		scopes := strings.Fields(list)
		if alias == "" || len(scopes) == 0 {
			return nil, blame("oauth-scope-aliases", fmt.Errorf("%q is not of the form ALIAS=SCOPE SCOPE", entry))
		}
		if aliases == nil {
			aliases = map[string][]string{}
		}
		aliases[alias] = append(aliases[alias], scopes...)
	}
	return aliases, nil
}

func (f oauthFlags) clientSecret() (string, error) {
	if f.ClientSecretFile == "" {
		return "", nil
	}
	secret, err := readPassword(f.ClientSecretFile)
	if err != nil {
		return "", blame("oauth-client-secret-file", err)
	}
	return secret, nil
}

func (f oauthFlags) params() (url.Values, error) {
	if f.AuthorizationParams == "" {
		return nil, nil
	}
	params, err := url.ParseQuery(f.AuthorizationParams)
	if err != nil {
		return nil, blame("oauth-authorization-params", err)
	}
	return params, nil
}
