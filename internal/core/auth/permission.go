package auth

import (
	"regexp"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/pattern"
)

// A Right is something that a user may do to an exchange or a queue.
type Right uint8

// RabbitMQ's three rights.
const (
	Configure Right = iota
	Write
	Read
)

func (r Right) String() string { return [...]string{"configure", "write", "read"}[r] }

// Patterns are a regular expression for each right, found anywhere in a name
// unless anchored. The empty one grants nothing.
type Patterns [3]string

// Everything grants every right to every name.
func Everything() Patterns { return Patterns{".*", ".*", ".*"} }

// A Permission is compiled Patterns, or a token's scopes in one virtual host.
type Permission struct {
	// Each right extends to all names, to those that match its pattern, or to none.
	rights [3]struct {
		all     bool
		pattern *pattern.Pattern
	}
	scopes []scope
	// perClient are the patterns, if one names the MQTT client.
	perClient *Patterns
}

const clientVariable = "{client_id}"

// A ClientID is an MQTT client's, as routing keys spell it, with the topic permission that was last filled in for it.
type ClientID struct {
	ID              string
	given, filledIn *Permission
}

// forClient fills in the variable. A nil client is of another protocol, for which the variable is plain text.
func (p *Permission) forClient(c *ClientID) *Permission {
	if c == nil || p.perClient == nil {
		return p
	}
	if c.given != p {
		patterns := *p.perClient
		for i := range patterns {
			patterns[i] = strings.ReplaceAll(patterns[i], clientVariable, regexp.QuoteMeta(c.ID))
		}
		c.given = p
		c.filledIn, _ = patterns.Compile() // nil allows nothing
	}
	return c.filledIn
}

// Compile checks and compiles the patterns.
func (p Patterns) Compile() (*Permission, error) {
	var compiled Permission
	for right, text := range p {
		if strings.Contains(text, clientVariable) {
			compiled.perClient = &p
		}
		switch text {
		case "":
		case ".*":
			compiled.rights[right].all = true
		default:
			names, err := pattern.Compile(text)
			if err != nil {
				return nil, fault.New(fault.PreconditionFailed, "invalid %s pattern %s: %v", Right(right), fault.Quote(text), err)
			}
			compiled.rights[right].pattern = names
		}
	}
	return &compiled, nil
}

// ForTopics fills in the variables that a topic permission may use.
func (p Patterns) ForTopics(user, vhost string) Patterns {
	variables := strings.NewReplacer("{username}", regexp.QuoteMeta(user), "{vhost}", regexp.QuoteMeta(vhost))
	for i := range p {
		p[i] = variables.Replace(p[i])
	}
	return p
}

// Allows reports whether the right extends to a name. A nil Permission allows nothing.
func (p *Permission) Allows(right Right, name string) bool {
	if p == nil {
		return false
	}
	r := &p.rights[right]
	return r.all || r.pattern != nil && r.pattern.MatchString(name) ||
		slices.ContainsFunc(p.scopes, func(s scope) bool { return s.right == right && s.name.matches(name) })
}

// allowsTopic reports whether one scope covers both the exchange and the key.
func (p *Permission) allowsTopic(right Right, exchange, key string) bool {
	return p != nil && slices.ContainsFunc(p.scopes, func(s scope) bool {
		return s.right == right && s.name.matches(exchange) && s.key.matches(key)
	})
}
