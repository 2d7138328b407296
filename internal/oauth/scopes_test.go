package oauth

import (
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestScopesOfEachShapeOfToken(t *testing.T) {
	s := ResourceServer{
		ID: "mq", Type: "rabbitmq", ScopePrefix: "mq.",
		AdditionalScopesKeys: []string{"roles", "scp", "realm_access.roles", "resource_access.my.app.roles", "https://example.com/rights", "by_server"},
		ScopeAliases:         map[string][]string{"Admin": {"mq.tag:administrator", "mq.read:*/*"}},
	}
	for payload, want := range map[string]string{
		`{"scope": "openid  mq.read:a/b other.write:*/* mq.read:a/b"}`:                  "read:a/b",
		`{"scope": ["mq.read:a/b", 7, null, "mq.tag:x"]}`:                               "read:a/b tag:x",
		`{"scope": 7, "roles": null, "realm_access": "x", "authorization": [[]]}`:       "",
		`{"Scope": "mq.read:a/b", "groups": ["Admin"]}`:                                 "",
		`{"authorization": {"permissions": [{"scopes": ["mq.tag:a"]}, {"rsid": "1"}]}}`: "tag:a",
		`{"realm_access": {"roles": ["Admin"]}}`:                                        "read:*/* tag:administrator",
		`{"resource_access": {"my.app": {"roles": ["mq.tag:a"]}}}`:                      "tag:a",
		`{"roles": ["mq.tag:a"], "scp": "mq.tag:b mq.tag:c"}`:                           "tag:a tag:b tag:c",
		`{"https://example.com/rights": ["mq.tag:a"]}`:                                  "tag:a",
		`{"by_server": {"mq": ["tag:a"], "other": ["tag:b"]}}`:                          "tag:a",

		`{"sub": "ann", "scope": "mq.write:*/x-{vhost}/{sub}.{missing}"}`: "write:*/x-{vhost}/ann.missing",
		`{"sub": "*/{vhost}", "scope": "mq.read:v/{sub}"}`:                "read:v/%2A%2F%7Bvhost%7D",
		`{"sub": "administrator", "scope": "mq.tag:{sub}"}`:               "tag:{sub}",

		`{"authorization_details": [
			{"type": "rabbitmq", "locations": "vrn/cluster:m*/vhost:v/queue:q*", "actions": ["read", "fly", "monitoring"]},
			{"type": "rabbitmq", "locations": ["cluster:mq/exchange:x/routing-key:k", "cluster:other", "vhost:v"], "actions": "write"},
			{"type": "rabbitmq", "locations": ["cluster:mq/exchange:x/queue:q", "cluster:other"], "actions": "administrator"},
			{"type": "other", "locations": "cluster:mq", "actions": "configure"}
		]}`: "read:v/q*/* tag:monitoring write:*/x/k",
	} {
		c, err := parseClaims([]byte(payload))
		check.OK(t, err)
		if got := strings.Join(s.scopes(c), " "); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", payload, got, want)
		}
	}
}

func TestUserName(t *testing.T) {
	s := ResourceServer{PreferredUsernameClaims: []string{"user_name", "email"}}
	for payload, want := range map[string]string{
		`{"sub": "s", "email": "e", "user_name": "u"}`: "u",
		`{"sub": "s", "email": "e", "user_name": 7}`:   "e",
		`{"sub": "s", "client_id": "c"}`:               "s",
		`{"sub": "", "client_id": "c"}`:                "c",
	} {
		c, err := parseClaims([]byte(payload))
		check.OK(t, err)
		got, err := s.userName(c)
		check.OK(t, err)
		check.Equal(t, got, want)
	}
}
