package api

import "github.com/leveret-mq/leveret/internal/core/spec"

// addRoutes lists every route under /api/ with the role that it needs.
func (s *server) addRoutes() {
	s.addNodeRoutes()
	s.addHealthRoutes()
	s.addClusterRoutes()
	s.addAccessRoutes()
	s.addSettingRoutes()
	s.addTopologyRoutes()
	s.addSearchRoutes(spec.KindQueue)
	s.addSearchRoutes(spec.KindExchange)
	s.addClientRoutes()
	s.addStreamRoutes()
	s.addMQTTRoutes()
	s.addDefinitionRoutes()
	s.addBridgeRoutes()
	s.route("GET /api/backup", administrator, s.backup)
}

func (s *server) addNodeRoutes() {
	s.route("GET /api/overview", management, s.overview)
	s.route("GET /api/whoami", management, s.whoami)
	s.route("GET /api/events", management, s.listEvents)
	s.route("GET /api/cluster-name", management, s.getClusterName)
	s.route("PUT /api/cluster-name", administrator, s.putClusterName)
	s.route("GET /api/nodes", monitoring, s.listNodes)
	s.route("GET /api/nodes/{name}", monitoring, s.getNode)
	s.route("GET /api/nodes/{name}/memory", monitoring, s.getNodeMemory)

	s.route("GET /api/feature-flags", management, s.listFeatureFlags)
	s.route("PUT /api/feature-flags/{name}/enable", administrator, s.enableFeatureFlag)
	s.route("GET /api/deprecated-features", management, s.listDeprecatedFeatures)
	s.route("GET /api/deprecated-features/used", management, s.listUsedDeprecatedFeatures)
}

func (s *server) addHealthRoutes() {
	s.route("GET /api/aliveness-test/{vhost}", management, s.inVHost(s.checkAliveness))
	s.route("GET /api/healthchecks/node", management, s.checkNode)
	s.route("GET /api/healthchecks/node/{node}", management, s.checkNode)
	s.route("GET /api/health/checks/alarms", management, s.checkAlarms)
	s.route("GET /api/health/checks/local-alarms", management, s.checkLocalAlarms)
	s.route("GET /api/health/checks/damage", management, s.checkDamage)
	s.route("GET /api/health/checks/virtual-hosts", management, s.checkInService)
	s.route("GET /api/health/checks/is-in-service", management, s.checkInService)
	s.route("GET /api/health/checks/metadata-store/initialized", management, s.checkInService)
	s.route("GET /api/health/checks/metadata-store/initialized/with-data", management, s.checkHasVHosts)
	s.route("GET /api/health/checks/ready-to-serve-clients", management, s.checkServing)
	s.route("GET /api/health/checks/below-node-connection-limit", management, s.checkConnectionLimit)
	s.route("GET /api/health/checks/port-listener/{port}", management, s.checkPort)
	s.route("GET /api/health/checks/protocol-listener/{protocols}", management, s.checkProtocols)
	s.route("GET /api/health/checks/certificate-expiration/{within}/{unit}", management, s.checkCertificates)
}

func (s *server) addClusterRoutes() {
	s.route("GET /api/cluster", monitoring, s.inCluster(s.getCluster))
	s.route("PUT /api/cluster/members/{name}", administrator, s.inCluster(addMember))
	s.route("DELETE /api/cluster/members/{name}", administrator, s.inCluster(removeMember))
	s.route("POST /api/cluster/transfer", administrator, s.inCluster(transferLead))

	s.route("GET /api/health/checks/node-is-quorum-critical", management, s.checkQuorumCritical)
	s.route("GET /api/health/checks/reached-target-cluster-size", management, s.checkClusterSize)
	const leaderless = "GET /api/health/checks/quorum-queues-without-elected-leaders"
	for _, matching := range []string{"", "/pattern/{pattern}"} {
		s.route(leaderless+"/all-vhosts"+matching, management, s.checkLeaders)
		s.route(leaderless+"/vhost/{vhost}"+matching, management, s.inVHost(s.checkLeadersIn))
	}
}

func (s *server) addAccessRoutes() {
	s.route("GET /api/vhosts", management, s.listVHosts)
	s.route("GET /api/vhosts/{vhost}", administrator, s.inVHost(s.getVHost))
	s.route("PUT /api/vhosts/{vhost}", administrator, s.putVHost)
	s.route("DELETE /api/vhosts/{vhost}", administrator, s.inVHost(s.deleteVHost))
	s.route("POST /api/vhosts/{vhost}/deletion/protection", administrator, s.inVHost(s.protectVHost))
	s.route("DELETE /api/vhosts/{vhost}/deletion/protection", administrator, s.inVHost(s.protectVHost))

	s.route("GET /api/users", administrator, s.listUsers)
	s.route("GET /api/users/without-permissions", administrator, s.listUsersWithoutPermissions)
	s.route("POST /api/users/bulk-delete", administrator, s.deleteUsers)
	s.route("GET /api/users/{user}", administrator, s.getUser)
	s.route("PUT /api/users/{user}", administrator, s.putUser)
	s.route("DELETE /api/users/{user}", administrator, s.deleteUser)

	s.route("GET /api/permissions", administrator, s.withGrants(listPermissions))
	s.route("GET /api/vhosts/{vhost}/permissions", administrator, s.withGrants(listPermissions))
	s.route("GET /api/users/{user}/permissions", administrator, s.withGrants(listPermissions))
	s.route("GET /api/permissions/{vhost}/{user}", administrator, s.withGrants(getPermission))
	s.route("PUT /api/permissions/{vhost}/{user}", administrator, s.putPermission)
	s.route("DELETE /api/permissions/{vhost}/{user}", administrator, s.withGrants(s.deletePermission))

	s.route("GET /api/topic-permissions", administrator, s.withGrants(listTopicPermissions))
	s.route("GET /api/vhosts/{vhost}/topic-permissions", administrator, s.withGrants(listTopicPermissions))
	s.route("GET /api/users/{user}/topic-permissions", administrator, s.withGrants(listTopicPermissions))
	s.route("GET /api/topic-permissions/{vhost}/{user}", administrator, s.withGrants(getTopicPermissions))
	s.route("PUT /api/topic-permissions/{vhost}/{user}", administrator, s.putTopicPermission)
	s.route("DELETE /api/topic-permissions/{vhost}/{user}", administrator, s.withGrants(s.deleteTopicPermissions))
	s.route("DELETE /api/topic-permissions/{vhost}/{user}/{exchange}", administrator, s.withGrants(s.deleteTopicPermissions))
}

func (s *server) addSettingRoutes() {
	s.route("GET /api/vhost-limits", management, s.listVHostLimits)
	s.route("GET /api/vhost-limits/{vhost}", management, s.listVHostLimits)
	s.route("PUT /api/vhost-limits/{vhost}/{name}", administrator, s.inVHost(s.putVHostLimit))
	s.route("DELETE /api/vhost-limits/{vhost}/{name}", administrator, s.inVHost(s.deleteVHostLimit))
	s.route("GET /api/user-limits", management, s.listUserLimits)
	s.route("GET /api/user-limits/{user}", management, s.listUserLimits)
	s.route("PUT /api/user-limits/{user}/{name}", administrator, s.putUserLimit)
	s.route("DELETE /api/user-limits/{user}/{name}", administrator, s.deleteUserLimit)

	ordinary, operator := policies{s.broker, false}, policies{s.broker, true}
	s.route("GET /api/policies", management, s.across(ordinary.list))
	s.route("GET /api/policies/{vhost}", management, s.across(ordinary.list))
	s.route("GET /api/policies/{vhost}/{name}", policymaker, s.inVHost(ordinary.get))
	s.route("PUT /api/policies/{vhost}/{name}", policymaker, s.inVHost(ordinary.put))
	s.route("DELETE /api/policies/{vhost}/{name}", policymaker, s.inVHost(ordinary.delete))
	s.route("GET /api/operator-policies", management, s.across(operator.list))
	s.route("GET /api/operator-policies/{vhost}", management, s.across(operator.list))
	s.route("GET /api/operator-policies/{vhost}/{name}", administrator, s.inVHost(operator.get))
	s.route("PUT /api/operator-policies/{vhost}/{name}", administrator, s.inVHost(operator.put))
	s.route("DELETE /api/operator-policies/{vhost}/{name}", administrator, s.inVHost(operator.delete))

	s.route("GET /api/parameters", policymaker, s.across(s.listParameters))
	s.route("GET /api/parameters/{component}", policymaker, s.across(s.listParameters))
	s.route("GET /api/parameters/{component}/{vhost}", policymaker, s.across(s.listParameters))
	s.route("GET /api/parameters/{component}/{vhost}/{name}", policymaker, s.inVHost(s.getParameter))
	s.route("PUT /api/parameters/{component}/{vhost}/{name}", policymaker, s.inVHost(s.putParameter))
	s.route("DELETE /api/parameters/{component}/{vhost}/{name}", policymaker, s.inVHost(s.deleteParameter))
	s.route("GET /api/global-parameters", policymaker, s.listGlobals)
	s.route("GET /api/global-parameters/{name}", policymaker, s.getGlobal)
	s.route("PUT /api/global-parameters/{name}", policymaker, s.putGlobal)
	s.route("DELETE /api/global-parameters/{name}", policymaker, s.deleteGlobal)
}

func (s *server) addTopologyRoutes() {
	s.route("GET /api/exchanges", management, s.across(s.listExchanges))
	s.route("GET /api/exchanges/{vhost}", management, s.across(s.listExchanges))
	s.route("GET /api/exchanges/{vhost}/{name}", management, s.inVHost(s.getExchange))
	s.route("PUT /api/exchanges/{vhost}/{name}", management, s.inVHost(s.putExchange))
	s.route("DELETE /api/exchanges/{vhost}/{name}", management, s.inVHost(s.deleteExchange))
	s.route("POST /api/exchanges/{vhost}/{name}/publish", management, s.inVHost(s.publish))
	s.route("POST /api/exchanges/{vhost}/{name}/route", management, s.inVHost(s.trace))
	s.route("POST /api/exchanges/{vhost}/{name}/set-aside", management, s.inVHost(s.setAsideInExchange))

	s.route("GET /api/queues", management, s.across(s.listQueues))
	s.route("GET /api/queues/detailed", management, s.across(s.listQueues))
	s.route("GET /api/queues/{vhost}", management, s.across(s.listQueues))
	s.route("GET /api/queues/{vhost}/{name}", management, s.inVHost(s.getQueue))
	s.route("PUT /api/queues/{vhost}/{name}", management, s.inVHost(s.putQueue))
	s.route("DELETE /api/queues/{vhost}/{name}", management, s.inVHost(s.deleteQueue))
	s.route("DELETE /api/queues/{vhost}/{name}/contents", management, s.inVHost(s.purgeQueue))
	s.route("POST /api/queues/{vhost}/{name}/get", management, s.inVHost(s.get))
	s.route("GET /api/queues/{vhost}/{name}/peek", management, s.inVHost(s.peek))
	s.route("POST /api/queues/{vhost}/{name}/move", management, s.inVHost(s.move))
	s.route("POST /api/queues/{vhost}/{name}/set-aside", management, s.inVHost(s.setAsideInQueue))

	s.route("GET /api/bindings", management, s.across(listBindings))
	s.route("GET /api/bindings/{vhost}", management, s.across(listBindings))
	s.route("GET /api/queues/{vhost}/{queue}/bindings", management, s.inVHost(listBindingsTo))
	s.route("GET /api/exchanges/{vhost}/{destination}/bindings/destination", management, s.inVHost(listBindingsTo))
	s.route("GET /api/exchanges/{vhost}/{source}/bindings/source", management, s.inVHost(listBindingsFrom))
	for _, between := range []string{"/api/bindings/{vhost}/e/{source}/q/{queue}", "/api/bindings/{vhost}/e/{source}/e/{destination}"} {
		s.route("GET "+between, management, s.inVHost(listBindingsTo))
		s.route("POST "+between, management, s.inVHost(s.postBinding))
		s.route("GET "+between+"/{properties}", management, s.inVHost(getBinding))
		s.route("DELETE "+between+"/{properties}", management, s.inVHost(s.deleteBinding))
	}
}

func (s *server) addSearchRoutes(kind spec.Kind) {
	h, messages := holder{s, kind}, " /api/"+string(kind)+"s/{vhost}/{name}/messages"
	s.route("GET"+messages, management, s.inVHost(h.search))
	s.route("GET"+messages+"/{handle}", management, s.inVHost(h.getMessage))
	s.route("GET"+messages+"/{handle}/body", management, s.inVHost(h.getBody))
	s.route("POST"+messages+"/delete", management, s.inVHost(h.deleteMessages))
	s.route("POST"+messages+"/move", management, s.inVHost(h.moveMessages))
	s.route("POST"+messages+"/republish", management, s.inVHost(h.republishMessages))
}

func (s *server) addClientRoutes() {
	s.route("GET /api/connections", management, s.withConnections(s.listConnections))
	s.route("GET /api/vhosts/{vhost}/connections", management, s.withConnections(s.listConnections))
	s.route("GET /api/connections/username/{user}", management, s.withConnections(s.listConnections))
	s.route("DELETE /api/connections/username/{user}", management, s.withConnections(s.closeConnections))
	s.route("GET /api/connections/{connection}", management, s.withConnections(s.getConnection))
	s.route("DELETE /api/connections/{connection}", management, s.withConnections(s.closeConnections))

	s.route("GET /api/channels", management, s.withConnections(s.listChannels))
	s.route("GET /api/vhosts/{vhost}/channels", management, s.withConnections(s.listChannels))
	s.route("GET /api/connections/{connection}/channels", management, s.withConnections(s.listChannels))
	s.route("GET /api/connections/{connection}/sessions", management, s.withConnections(s.listSessions))
	s.route("GET /api/channels/{name}", management, s.withConnections(s.getChannel))

	s.route("GET /api/consumers", management, s.across(s.listConsumers))
	s.route("GET /api/consumers/{vhost}", management, s.across(s.listConsumers))

	s.addStreamClientRoutes()
}
