package oauth

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// A ResourceServer says how the broker reads a token. Its fields are RabbitMQ's auth_oauth2 settings.
type ResourceServer struct {
	ID, Type, ScopePrefix   string
	AdditionalScopesKeys    []string
	ScopeAliases            map[string][]string
	PreferredUsernameClaims []string
}

func (s *ResourceServer) userName(c claims) (string, error) {
	for _, claim := range slices.Concat(s.PreferredUsernameClaims, []string{"sub", "client_id"}) {
		name := c.text(claim)
		if name == "" {
			continue
		}
		if err := spec.CheckName("user", auth.TokenPrefix+name); err != nil {
			return "", fmt.Errorf("the token's claim %s: %w", quote(claim), err)
		}
		return name, nil
	}
	return "", errors.New("the token names no user: it has neither sub nor client_id")
}

// scopes returns those of a token that are the broker's, in the form of [auth.Token].
func (s *ResourceServer) scopes(c claims) []string {
	var given []string
	// The second is where Keycloak's requesting party tokens have them.
	for _, path := range slices.Concat([]string{"scope", "authorization.permissions.scopes"}, s.AdditionalScopesKeys) {
		for _, value := range c.at(path) {
			given = append(given, s.listedIn(value)...)
		}
	}
	for _, alias := range given { // only those of the token: an alias cannot name another
		given = append(given, s.ScopeAliases[alias]...)
	}
	own := s.richScopes(c)
	for _, scope := range given {
		if rest, ok := strings.CutPrefix(scope, s.ScopePrefix); ok {
			own = append(own, rest)
		}
	}
	for i := range own {
		own[i] = c.expand(own[i])
	}
	slices.Sort(own)
	return slices.Compact(own)
}

// listedIn reads scopes from a string with spaces, a list, or an object that has one of those for each resource server.
func (s *ResourceServer) listedIn(value json.RawMessage) (scopes []string) {
	if text, ok := decode[string](value); ok {
		return strings.Fields(text)
	}
	if byServer, ok := decode[claims](value); ok {
		for _, scope := range s.listedIn(byServer[s.ID]) {
			scopes = append(scopes, s.ID+"."+scope)
		}
		return scopes
	}
	return textsIn(value)
}

var variable = regexp.MustCompile(`\{[^{}]*\}`)

// expand fills in the claims that a scope names. A value is encoded, so an asterisk or
// a slash in it stands for itself. As in RabbitMQ, a missing claim stands for its name.
func (c claims) expand(scope string) string {
	if strings.HasPrefix(scope, "tag:") {
		return scope
	}
	right, path, ok := strings.Cut(scope, ":")
	if !ok {
		return scope
	}
	return right + ":" + variable.ReplaceAllStringFunc(path, func(found string) string {
		name := strings.Trim(found, "{}")
		if name == "vhost" {
			return found
		}
		return url.QueryEscape(cmp.Or(c.text(name), name))
	})
}

// richScopes translates the token's rich authorization requests (RFC 9396).
func (s *ResourceServer) richScopes(c claims) (scopes []string) {
	for _, element := range elements(c["authorization_details"]) {
		detail, _ := decode[claims](element)
		if s.Type == "" || detail.text("type") != s.Type {
			continue
		}
		for _, location := range textsIn(detail["locations"]) {
			path, ours := s.pathOf(location)
			if !ours {
				continue
			}
			for _, action := range textsIn(detail["actions"]) {
				switch action {
				case "configure", "write", "read":
					scopes = append(scopes, action+":"+path)
				case auth.Administrator, auth.Monitoring, "management", "policymaker":
					scopes = append(scopes, "tag:"+action)
				}
			}
		}
	}
	return scopes
}

// pathOf turns "cluster:finance/vhost:prod/queue:orders" into "prod/orders/*".
func (s *ResourceServer) pathOf(location string) (path string, ours bool) {
	named := map[string]string{}
	for part := range strings.SplitSeq(location, "/") {
		if key, value, ok := strings.Cut(part, ":"); ok {
			named[key] = value
		}
	}
	queue, exchange := named["queue"], named["exchange"]
	if !auth.WildcardMatches(named["cluster"], s.ID) || queue != "" && exchange != "" && queue != exchange {
		return "", false
	}
	return cmp.Or(named["vhost"], "*") + "/" + cmp.Or(queue, exchange, "*") + "/" + cmp.Or(named["routing-key"], "*"), true
}
