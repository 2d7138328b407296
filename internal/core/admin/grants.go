package admin

import (
	"maps"

	"github.com/leveret-mq/leveret/internal/core/auth"
)

// A grant is where a permission holds: in a virtual host, or at one of its topic exchanges.
type grant struct {
	vhost    string
	topic    bool
	exchange string
}

func topicGrant(vhost, exchange string) grant { return grant{vhost, true, exchange} }

// grants are users' patterns as they were given, so that the audit trail can tell what a change
// replaces, and whether it is one. Package auth keeps them only compiled.
type grants map[string]map[grant]*auth.Patterns

// set takes nil for none.
func (g grants) set(user string, where grant, patterns *auth.Patterns) {
	if patterns == nil {
		delete(g[user], where)
		return
	}
	if g[user] == nil {
		g[user] = map[grant]*auth.Patterns{}
	}
	g[user][where] = patterns
}

func (g grants) forgetVHost(name string) {
	for _, ofUser := range g {
		maps.DeleteFunc(ofUser, func(where grant, _ *auth.Patterns) bool { return where.vhost == name })
	}
}
