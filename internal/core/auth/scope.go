package auth

import (
	"net/url"
	"strings"
	"sync"
)

// scopes are a token's permissions, each "RIGHT:VHOST/NAME" or "RIGHT:VHOST/NAME/KEY".
// As in RabbitMQ, a text of any other form grants nothing.
type scopes struct {
	texts []string
	// compiled has a *Permission for each virtual host that was asked about and is allowed.
	compiled sync.Map
}

// A scope is a right in one virtual host.
type scope struct {
	right Right
	name  wildcard
	key   wildcard // nil allows no key of a topic exchange
}

// in returns nil unless some scope covers the virtual host.
func (s *scopes) in(vhost string) *Permission {
	if p, ok := s.compiled.Load(vhost); ok {
		return p.(*Permission)
	}
	var found []scope
	for _, text := range s.texts {
		if one, ok := parseScope(text, vhost); ok {
			found = append(found, one)
		}
	}
	if found == nil {
		return nil
	}
	p := &Permission{scopes: found}
	s.compiled.Store(vhost, p)
	return p
}

// parseScope reports false unless the text is a scope that covers the virtual host.
func parseScope(text, vhost string) (s scope, ok bool) {
	right, parts, ok := splitScope(strings.ReplaceAll(text, "{vhost}", url.QueryEscape(vhost)))
	if !ok || !WildcardMatches(parts[0], vhost) {
		return s, false
	}
	s.right, s.name = right, parseWildcard(parts[1])
	if len(parts) == 3 {
		s.key = parseWildcard(parts[2])
	}
	return s, true
}

func splitScope(text string) (right Right, parts []string, ok bool) {
	for right := Configure; right <= Read; right++ {
		if path, found := strings.CutPrefix(text, right.String()+":"); found {
			parts = strings.Split(path, "/")
			return right, parts, len(parts) == 2 || len(parts) == 3
		}
	}
	return 0, nil, false
}

// IsScope reports whether a text has the form of a permission or a tag.
func IsScope(text string) bool {
	_, _, ok := splitScope(text)
	return ok || strings.HasPrefix(text, "tag:")
}

// WildcardMatches reports whether a percent-encoded pattern, in which * stands for any text, matches all of a text.
func WildcardMatches(pattern, text string) bool { return parseWildcard(pattern).matches(text) }

// A wildcard is the pieces of text between a pattern's asterisks. nil matches nothing.
type wildcard []string

// parseWildcard returns nil if the percent-encoding is broken.
func parseWildcard(pattern string) (w wildcard) {
	for encoded := range strings.SplitSeq(pattern, "*") {
		piece, err := url.QueryUnescape(encoded)
		if err != nil {
			return nil
		}
		w = append(w, piece)
	}
	return w
}

func (w wildcard) matches(text string) bool {
	if len(w) < 2 {
		return len(w) == 1 && text == w[0]
	}
	text, ok := strings.CutPrefix(text, w[0])
	for i := 1; ok && i < len(w)-1; i++ {
		_, text, ok = strings.Cut(text, w[i])
	}
	return ok && strings.HasSuffix(text, w[len(w)-1])
}
