package api

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// Who is let in, by user. Each is named after its tag, and has every right in "/".
const (
	everyTag     = "management policymaker monitoring administrator"
	policymakers = "policymaker administrator"
	monitors     = "monitoring administrator"
	admins       = "administrator"
)

// admitted is every route. The {user} in a path is someone else.
var admitted = map[string]string{
	everyTag: `
		GET overview  GET whoami  GET cluster-name  GET feature-flags  GET deprecated-features  GET deprecated-features/used
		GET healthchecks/node  GET healthchecks/node/{node}
		GET aliveness-test/{vhost}  GET health/checks/alarms  GET health/checks/local-alarms  GET health/checks/virtual-hosts
		GET health/checks/is-in-service  GET health/checks/metadata-store/initialized  GET health/checks/ready-to-serve-clients
		GET health/checks/below-node-connection-limit  GET health/checks/node-is-quorum-critical  GET health/checks/port-listener/{port}
		GET health/checks/protocol-listener/{protocols}  GET health/checks/certificate-expiration/{within}/{unit}
		GET health/checks/metadata-store/initialized/with-data  GET health/checks/reached-target-cluster-size
		GET health/checks/quorum-queues-without-elected-leaders/all-vhosts  GET health/checks/quorum-queues-without-elected-leaders/vhost/{vhost}
		GET health/checks/quorum-queues-without-elected-leaders/all-vhosts/pattern/{pattern}
		GET health/checks/quorum-queues-without-elected-leaders/vhost/{vhost}/pattern/{pattern}
		GET vhosts  GET vhost-limits  GET vhost-limits/{vhost}  GET user-limits
		GET policies  GET policies/{vhost}  GET operator-policies  GET operator-policies/{vhost}
		GET exchanges  GET exchanges/{vhost}  GET,PUT,DELETE exchanges/{vhost}/{name}  POST exchanges/{vhost}/{name}/publish
		GET queues  GET queues/detailed  GET queues/{vhost}  GET,PUT,DELETE queues/{vhost}/{name}
		DELETE queues/{vhost}/{name}/contents  POST queues/{vhost}/{name}/get
		GET queues/{vhost}/{name}/peek  POST queues/{vhost}/{name}/move  POST exchanges/{vhost}/{name}/route  GET events
		POST queues/{vhost}/{name}/set-aside  POST exchanges/{vhost}/{name}/set-aside  GET health/checks/damage
		GET queues/{vhost}/{name}/messages  GET queues/{vhost}/{name}/messages/{handle}  GET queues/{vhost}/{name}/messages/{handle}/body
		POST queues/{vhost}/{name}/messages/delete  POST queues/{vhost}/{name}/messages/move  POST queues/{vhost}/{name}/messages/republish
		GET exchanges/{vhost}/{name}/messages  GET exchanges/{vhost}/{name}/messages/{handle}  GET exchanges/{vhost}/{name}/messages/{handle}/body
		POST exchanges/{vhost}/{name}/messages/delete  POST exchanges/{vhost}/{name}/messages/move  POST exchanges/{vhost}/{name}/messages/republish
		GET bindings  GET bindings/{vhost}  GET queues/{vhost}/{queue}/bindings
		GET exchanges/{vhost}/{source}/bindings/source  GET exchanges/{vhost}/{destination}/bindings/destination
		GET,POST bindings/{vhost}/e/{source}/q/{queue}  GET,DELETE bindings/{vhost}/e/{source}/q/{queue}/{properties}
		GET,POST bindings/{vhost}/e/{source}/e/{destination}  GET,DELETE bindings/{vhost}/e/{source}/e/{destination}/{properties}
		GET connections  GET,DELETE connections/{connection}  GET connections/{connection}/channels  GET connections/{connection}/sessions  GET vhosts/{vhost}/connections
		GET stream/connections  GET stream/connections/{vhost}  GET,DELETE stream/connections/{vhost}/{connection}
		GET stream/connections/{vhost}/{connection}/publishers  GET stream/connections/{vhost}/{connection}/consumers
		GET stream/publishers  GET stream/publishers/{vhost}  GET stream/publishers/{vhost}/{queue}
		GET queues/{vhost}/{name}/offsets  PUT,DELETE queues/{vhost}/{name}/offsets/{consumer}
		GET stream/{vhost}/{name}/tracking  PUT stream/super-streams/{vhost}/{name}
		GET stream/consumers  GET stream/consumers/{vhost}
		GET mqtt/sessions  GET mqtt/sessions/{vhost}  GET,DELETE mqtt/sessions/{vhost}/{client}
		GET mqtt/retained  GET mqtt/retained/{vhost}  GET,DELETE mqtt/retained/{vhost}/{topic}
		GET channels  GET channels/{name}  GET vhosts/{vhost}/channels  GET consumers  GET consumers/{vhost}`,
	policymakers: `
		GET,PUT,DELETE policies/{vhost}/{name}  GET global-parameters  GET,PUT,DELETE global-parameters/{name}
		GET parameters  GET parameters/{component}  GET parameters/{component}/{vhost}  GET parameters/{component}/{vhost}/{name}
		DELETE shovels/vhost/{vhost}/{name}  DELETE shovels/vhost/{vhost}/{name}/restart  DELETE federation-links/vhost/{vhost}/{id}/{node}/restart`,
	monitors: `GET cluster  GET nodes  GET nodes/{name}  GET connections/username/{user}  GET user-limits/{user}
		GET nodes/{name}/memory  GET federation-links  GET federation-links/{vhost}
		GET federation-links/state/down  GET federation-links/{vhost}/state/down  GET shovels  GET shovels/{vhost}  GET shovels/vhost/{vhost}/{name}`,
	admins: `
		PUT,DELETE cluster/members/{name}  POST cluster/transfer  GET backup
		PUT cluster-name  PUT feature-flags/{name}/enable  DELETE connections/username/{user}
		GET,PUT,DELETE vhosts/{vhost}  POST,DELETE vhosts/{vhost}/deletion/protection
		GET users  GET users/without-permissions  POST users/bulk-delete  GET,PUT,DELETE users/{user}
		GET permissions  GET vhosts/{vhost}/permissions  GET users/{user}/permissions  GET,PUT,DELETE permissions/{vhost}/{user}
		GET topic-permissions  GET vhosts/{vhost}/topic-permissions  GET users/{user}/topic-permissions
		GET,PUT,DELETE topic-permissions/{vhost}/{user}  DELETE topic-permissions/{vhost}/{user}/{exchange}
		PUT,DELETE vhost-limits/{vhost}/{name}  PUT,DELETE user-limits/{user}/{name}
		GET,PUT,DELETE operator-policies/{vhost}/{name}  PUT,DELETE parameters/{component}/{vhost}/{name}
		POST parameters/{component}/{vhost}/{name}/start
		GET,POST definitions  GET,POST definitions/{vhost}  POST definitions-dry-run  POST definitions-dry-run/{vhost}`,
}

func admittedByRoute() map[string]string {
	byRoute := map[string]string{}
	for users, routes := range admitted {
		for pair := range slices.Chunk(strings.Fields(routes), 2) {
			for method := range strings.SplitSeq(pair[0], ",") {
				byRoute[method+" /api/"+pair[1]] = users
			}
		}
	}
	return byRoute
}

func TestTheTableHasEveryRoute(t *testing.T) {
	var s server
	s.addRoutes()
	var patterns []string
	for _, rt := range s.routes {
		patterns = append(patterns, rt.pattern)
	}
	slices.Sort(patterns)
	check.Equal(t, patterns, slices.Sorted(maps.Keys(admittedByRoute())))
}

func TestEveryRouteSignedOutAndAsEachTag(t *testing.T) {
	b, handler := open(t)
	hash, err := auth.HashPublicPassword("p")
	check.OK(t, err)
	users := append(strings.Fields(everyTag), "impersonator", "untagged")
	setting := &admin.Definitions{VHosts: []admin.VHostDefinition{{Name: "/"}, {Name: "foreign"}}}
	for _, user := range users {
		setting.Users = append(setting.Users, admin.UserDefinition{Name: user, Hash: hash, Tags: strings.Fields(strings.TrimPrefix(user, "untagged"))})
		setting.Permissions = append(setting.Permissions, admin.PermissionDefinition{User: user, VHost: "/", Patterns: auth.Everything()})
	}
	check.OK(t, b.Admin.Define(setting))
	wildcard := regexp.MustCompile(`\{\w+\}`)

	try := func(pattern, vhost, user string, wantIn bool) {
		method, path, _ := strings.Cut(pattern, " ")
		path = wildcard.ReplaceAllString(strings.Replace(path, "{vhost}", vhost, 1), "n")
		r, w := httptest.NewRequestWithContext(t.Context(), method, path, nil), httptest.NewRecorder()
		if user != "" {
			r.SetBasicAuth(user, "p")
		}
		handler.ServeHTTP(w, r)
		label := fmt.Sprintf("%s %s as %q: %d %s", method, path, user, w.Code, w.Body)
		if in := w.Code != http.StatusUnauthorized; in != wantIn || w.Code == http.StatusInternalServerError {
			t.Error(label)
		} else if in && r.Pattern != pattern {
			t.Error(label, "from the route", r.Pattern)
		}
		if b.Hosts.Find("/") == nil {
			check.OK(t, b.Admin.Define(setting))
		}
	}
	routes := admittedByRoute()
	routes["GET /debug/pprof/{name}"] = admins
	for pattern, allowed := range routes {
		try(pattern, "%2F", "", false)
		for _, user := range users {
			in := slices.Contains(strings.Fields(allowed), user)
			try(pattern, "%2F", user, in)
			if strings.Contains(pattern, "{vhost}") && user != admins {
				try(pattern, "foreign", user, user == "monitoring" && pattern == "GET /api/vhost-limits/{vhost}")
			}
		}
	}
}
