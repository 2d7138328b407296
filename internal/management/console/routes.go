package console

import (
	"net/http"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// The API's routes that the console mirrors or calls.
const (
	apiOverview = "GET /api/overview"
	apiEvents   = "GET /api/events"
	apiNodes    = "GET /api/nodes"
	apiCluster  = "GET /api/cluster"

	apiQueues      = "GET /api/queues"
	apiQueue       = "GET /api/queues/{vhost}/{name}"
	apiPutQueue    = "PUT /api/queues/{vhost}/{name}"
	apiDeleteQueue = "DELETE /api/queues/{vhost}/{name}"
	apiMove        = "POST /api/queues/{vhost}/{name}/move"
	apiPurge       = "DELETE /api/queues/{vhost}/{name}/contents"

	apiSetAsideInQueue    = "POST /api/queues/{vhost}/{name}/set-aside"
	apiSetAsideInExchange = "POST /api/exchanges/{vhost}/{name}/set-aside"

	apiExchanges      = "GET /api/exchanges"
	apiExchange       = "GET /api/exchanges/{vhost}/{name}"
	apiPutExchange    = "PUT /api/exchanges/{vhost}/{name}"
	apiDeleteExchange = "DELETE /api/exchanges/{vhost}/{name}"
	apiTrace          = "POST /api/exchanges/{vhost}/{name}/route"
	apiPublish        = "POST /api/exchanges/{vhost}/{name}/publish"

	apiToQueue    = "/api/bindings/{vhost}/e/{source}/q/{queue}"
	apiToExchange = "/api/bindings/{vhost}/e/{source}/e/{destination}"

	apiConnections     = "GET /api/connections"
	apiCloseConnection = "DELETE /api/connections/{connection}"
	apiChannels        = "GET /api/channels"
	apiConsumers       = "GET /api/consumers"

	apiVHosts      = "GET /api/vhosts"
	apiPutVHost    = "PUT /api/vhosts/{vhost}"
	apiDeleteVHost = "DELETE /api/vhosts/{vhost}"

	apiUsers                 = "GET /api/users"
	apiUser                  = "GET /api/users/{user}"
	apiPutUser               = "PUT /api/users/{user}"
	apiDeleteUser            = "DELETE /api/users/{user}"
	apiPutPermission         = "PUT /api/permissions/{vhost}/{user}"
	apiDeletePermission      = "DELETE /api/permissions/{vhost}/{user}"
	apiPutTopicPermission    = "PUT /api/topic-permissions/{vhost}/{user}"
	apiDeleteTopicPermission = "DELETE /api/topic-permissions/{vhost}/{user}/{exchange}"

	apiPolicies       = "GET /api/policies"
	apiPolicy         = "/api/policies/{vhost}/{name}"
	apiOperatorPolicy = "/api/operator-policies/{vhost}/{name}"

	apiExport = "GET /api/definitions"
	apiImport = "POST /api/definitions"
	apiDryRun = "POST /api/definitions-dry-run"
)

// addRoutes lists every path, with the route of the API whose tag it needs.
func (c *console) addRoutes() {
	c.mux.Handle("GET /{$}", http.RedirectHandler(root, http.StatusFound))
	c.mux.HandleFunc("GET "+root+"static/{version}/{file...}", c.serveAsset)
	c.mux.HandleFunc("GET "+root+"sign-in", c.open((*visit).showSignIn))
	c.mux.HandleFunc("POST "+root+"sign-in", c.open((*visit).signIn))
	c.mux.HandleFunc("POST "+root+"sign-out", c.open((*visit).signOut))
	c.mux.HandleFunc("GET "+root+ssoPath, c.open(withSignOn((*visit).beginSSO)))
	c.mux.HandleFunc("GET "+root+auth.CallbackPath, c.open(withSignOn((*visit).finishSSO)))

	view := func(path, mirrors string, h handler) { c.mux.HandleFunc("GET "+root+path, c.guard(mirrors, h)) }
	act := func(path, mirrors string, h handler) { c.mux.HandleFunc("POST "+root+path, c.guard(mirrors, h)) }
	form := func(path, mirrors string, show, submit handler) {
		view(path, mirrors, show)
		act(path, mirrors, submit)
	}
	view("", apiOverview, (*visit).noSuchPage)
	view("{$}", apiOverview, (*visit).overview)
	view("alarms", apiOverview, (*visit).onlyAlarms)
	view("events", apiEvents, (*visit).events)
	view(clusterSection, apiCluster, (*visit).cluster)

	view("queues", apiQueues, (*visit).queues)
	view("queue", apiQueue, (*visit).queue)
	form("queue/new", apiPutQueue, (*visit).queueForm, (*visit).declareQueue)
	form("queue/purge", apiPurge, (*visit).askPurge, (*visit).purge)
	form("queue/move", apiMove, (*visit).askMove, (*visit).move)
	form("queue/set-aside", apiSetAsideInQueue, (*visit).askSetAsideInQueue, (*visit).setAsideInQueue)
	form("queue/delete", apiDeleteQueue, (*visit).askDeleteQueue, (*visit).deleteQueue)
	form("stream/new", apiPutQueue, (*visit).streamForm, (*visit).declareStream)
	form("offset/edit", apiPutOffset, (*visit).offsetForm, (*visit).moveOffset)
	form("offset/delete", apiDeleteOffset, (*visit).askDeleteOffset, (*visit).deleteOffset)

	for _, kind := range []spec.Kind{spec.KindQueue, spec.KindExchange} {
		holder := string(kind)
		view(holder+"/messages", messagesRoute("GET", kind, ""), (*visit).messages)
		view(holder+"/messages/download", messagesRoute("GET", kind, ""), (*visit).downloadMatches)
		view(holder+"/message", messagesRoute("GET", kind, "/{handle}"), (*visit).message)
		view(holder+"/message/body", messagesRoute("GET", kind, "/{handle}/body"), (*visit).downloadBody)
		for _, a := range messageActions() {
			form(holder+"/messages"+a.path(), messagesRoute("POST", kind, a.path()), a.ask, a.submit)
		}
	}

	view("exchanges", apiExchanges, (*visit).exchanges)
	view("exchange", apiExchange, (*visit).exchange)
	form("exchange/new", apiPutExchange, (*visit).exchangeForm, (*visit).declareExchange)
	form("exchange/set-aside", apiSetAsideInExchange, (*visit).askSetAsideInExchange, (*visit).setAsideInExchange)
	form("exchange/delete", apiDeleteExchange, (*visit).askDeleteExchange, (*visit).deleteExchange)
	form("binding/new", "POST "+apiToQueue, (*visit).bindingForm, (*visit).bind)
	form("binding/delete", "DELETE "+apiToQueue+"/{properties}", (*visit).askUnbind, (*visit).unbind)
	view("topology", apiTrace, (*visit).topology)
	view("topology/names", apiTrace, (*visit).suggestNames)
	act("publish", apiPublish, (*visit).publish)

	view("connections", apiConnections, (*visit).connections)
	view("connection", apiConnections, (*visit).connection)
	form("connection/close", apiCloseConnection, (*visit).askClose, (*visit).closeConnection)
	view("channels", apiChannels, (*visit).channels)
	view("consumers", apiConsumers, (*visit).consumers)

	view("vhosts", apiVHosts, (*visit).vhosts)
	form("vhost/edit", apiPutVHost, (*visit).vhostForm, (*visit).putVHost)
	form("vhost/delete", apiDeleteVHost, (*visit).askDeleteVHost, (*visit).deleteVHost)
	view("users", apiUsers, (*visit).users)
	view("user", apiUser, (*visit).user)
	form("user/edit", apiPutUser, (*visit).userForm, (*visit).putUser)
	form("user/delete", apiDeleteUser, (*visit).askDeleteUser, (*visit).deleteUser)
	form("permission/edit", apiPutPermission, (*visit).permissionForm, (*visit).putPermission)
	form("permission/topic", apiPutTopicPermission, (*visit).topicPermissionForm, (*visit).putTopicPermission)
	form("permission/delete", apiDeletePermission, (*visit).askRevoke, (*visit).revoke)
	view("policies", apiPolicies, (*visit).policies)
	form("policy/edit", "PUT "+apiPolicy, (*visit).policyForm, (*visit).putPolicy)
	form("policy/delete", "DELETE "+apiPolicy, (*visit).askDeletePolicy, (*visit).deletePolicy)
	view("definitions", apiExport, (*visit).definitions)
	view("definitions/export", apiExport, (*visit).export)
	act("definitions/import", apiImport, (*visit).importFile)
}

// A section is an entry of the navigation.
type section struct {
	Path, Label, Group string
	mirrors            string
}

func sections() []section {
	return []section{
		{"", "Overview", "", apiOverview},
		{"queues", "Queues", "", apiQueues},
		{"exchanges", "Exchanges", "", apiExchanges},
		{"topology", "Topology", "", apiTrace},
		{"events", "Events", "", apiEvents},
		{clusterSection, "Cluster", "", apiCluster},
		{"connections", "Connections", "Clients", apiConnections},
		{"channels", "Channels", "", apiChannels},
		{"consumers", "Consumers", "", apiConsumers},
		{sessionsSection, "Sessions", "MQTT", apiMQTTSessions},
		{retainedSection, "Retained", "", apiRetained},
		{"shovels", "Shovels", "Links", apiShovels},
		{"federation", "Federation", "", apiLinks},
		{"vhosts", "Virtual hosts", "Setup", apiVHosts},
		{"policies", "Policies", "", apiPolicies},
		{"users", "Users", "", apiUsers},
		{"definitions", "Definitions", "", apiExport},
	}
}
