package api

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// This file is shovels and federation: their parameters, and the status of their links.

func (s *server) addBridgeRoutes() {
	s.route("GET /api/shovels", monitoring, s.across(s.listShovels))
	s.route("GET /api/shovels/{vhost}", monitoring, s.across(s.listShovels))
	s.route("GET /api/shovels/vhost/{vhost}/{name}", monitoring, s.inVHost(s.getShovel))
	s.route("DELETE /api/shovels/vhost/{vhost}/{name}", policymaker, s.inVHost(func(r *request, v *topology.VHost) error {
		return s.deleteBridge(r, v, bridges.ComponentShovel)
	}))
	s.route("DELETE /api/shovels/vhost/{vhost}/{name}/restart", policymaker, s.inVHost(s.restartShovel))
	s.route("POST /api/parameters/{component}/{vhost}/{name}/start", administrator, s.inVHost(func(r *request, v *topology.VHost) error {
		return r.done(missing(s.adminFor(r).StartBridge(bridgeKey(r, v, r.PathValue("component")))))
	}))

	s.route("GET /api/federation-links", monitoring, s.across(s.listLinks(false)))
	s.route("GET /api/federation-links/{vhost}", monitoring, s.across(s.listLinks(false)))
	s.route("GET /api/federation-links/state/down", monitoring, s.across(s.listLinks(true)))
	s.route("GET /api/federation-links/{vhost}/state/down", monitoring, s.across(s.listLinks(true)))
	s.route("DELETE /api/federation-links/vhost/{vhost}/{id}/{node}/restart", policymaker, s.inVHost(func(r *request, v *topology.VHost) error {
		return s.restart(r, v, r.PathValue("id"))
	}))
}

func (s *server) bridgeParameters(v *topology.VHost) (rows []schema.Parameter) {
	for _, p := range s.broker.Admin.BridgeParameters(v.Name()) {
		rows = append(rows, schema.Parameter{VHost: p.VHost, Component: p.Component, Name: p.Name, Value: p.Shown, Owner: p.Owner.User, Stopped: p.Stopped})
	}
	return rows
}

func bridgeKey(r *request, v *topology.VHost, component string) bridges.Key {
	return bridges.Key{VHost: v.Name(), Component: component, Name: r.PathValue("name")}
}

func (s *server) putBridge(r *request, v *topology.VHost, component string) error {
	var body struct {
		schema.BridgeBody
		// A GET has these, and a PUT of that answer does not set them.
		Shown   string `json:"owner"`
		Stopped bool   `json:"stopped"`
	}
	if err := r.decode(&body, &body.Value); err != nil {
		return err
	}
	d := bridges.Definition{Key: bridgeKey(r, v, component), Value: body.Value, Owner: body.Owner}
	isNew := s.broker.Admin.BridgeParameter(d.Key) == nil
	return r.stored(isNew, validated(s.adminFor(r).SetBridge(r.user, d)))
}

// deleteBridge answers once a shovel has stopped, so that its source is then the caller's to use.
func (s *server) deleteBridge(r *request, v *topology.VHost, component string) error {
	key := bridgeKey(r, v, component)
	err := s.adminFor(r).DeleteBridge(r.user, key)
	if err == nil && component == bridges.ComponentShovel {
		s.broker.Admin.Bridges().AwaitRemoved(r.Context(), key.VHost, key.Name)
	}
	return r.done(missing(err))
}

// statuses returns those of either shovels or federation links.
func (s *server) statuses(vhosts []*topology.VHost, shovels bool) []bridges.Status {
	covered := map[string]bool{}
	for _, v := range vhosts {
		covered[v.Name()] = true
	}
	return slices.DeleteFunc(s.broker.Admin.Bridges().Statuses(), func(b bridges.Status) bool {
		return !covered[b.VHost] || shovels != (b.Kind == bridges.KindShovel)
	})
}

func bridgeName(b bridges.Status) string { return b.Name }

func (s *server) listShovels(r *request, vhosts []*topology.VHost) error {
	return listing[bridges.Status, schema.Shovel]{s.statuses(vhosts, true), bridgeName, s.describeShovel}.send(r)
}

func (s *server) findShovel(r *request, v *topology.VHost) (bridges.Status, error) {
	for _, b := range s.statuses([]*topology.VHost{v}, true) {
		if b.Name == r.PathValue("name") {
			return b, nil
		}
	}
	return bridges.Status{}, errNotFound
}

func (s *server) getShovel(r *request, v *topology.VHost) error {
	b, err := s.findShovel(r, v)
	if err != nil {
		return err
	}
	return r.reply(s.describeShovel(b))
}

func (s *server) restartShovel(r *request, v *topology.VHost) error {
	b, err := s.findShovel(r, v)
	if err != nil {
		return err
	}
	return s.restart(r, v, b.ID)
}

// restart is refused to a policymaker where it would make the broker dial.
func (s *server) restart(r *request, v *topology.VHost, id string) error {
	runner := s.broker.Admin.Bridges()
	for _, b := range runner.Statuses() {
		if b.ID != id || b.VHost != v.Name() {
			continue
		}
		if p := s.broker.Admin.BridgeParameter(b.Key()); p != nil && p.CheckPolicymaker() != nil && !r.is(administrator) {
			return r.require(administrator)
		}
		if b.State == bridges.Stopped { // so that a script which restarts what is down does not undo that
			return badRequest("a restart does not start a link that is stopped: %s", bridges.WhyStopped)
		}
	}
	if !runner.Restart(v.Name(), id) {
		return errNotFound
	}
	return r.done(nil)
}

func (s *server) listLinks(onlyDown bool) func(*request, []*topology.VHost) error {
	return func(r *request, vhosts []*topology.VHost) error {
		links := slices.DeleteFunc(s.statuses(vhosts, false), func(b bridges.Status) bool {
			return onlyDown && b.State != bridges.Failed && b.State != bridges.Stopped
		})
		return listing[bridges.Status, schema.FederationLink]{links, bridgeName, s.describeLink}.send(r)
	}
}

func (s *server) linkFigures(b *bridges.Status) schema.LinkFigures {
	f := schema.LinkFigures{
		Node: s.node(), VHost: b.VHost, Timestamp: b.Since.UTC().Format(time.DateTime), Owner: b.Owner.User,
		Forwarded: b.Moved.Total, Rate: schema.LinkRate{Rate: b.Moved.Rate}, Pending: b.Pending,
		LastError: b.LastError.Text, LastErrorAt: b.LastError.At.UTC(),
	}
	switch {
	case b.State != bridges.Running:
	case b.Blocked:
		f.Blocked = "blocked"
	case b.Retrying:
		f.Blocked = "flow"
	default:
		f.Blocked = "running"
	}
	return f
}

func (s *server) describeShovel(b bridges.Status) schema.Shovel {
	const protocol = "amqp091"
	var remaining string
	if b.Remaining != nil {
		remaining = strconv.FormatInt(*b.Remaining, 10)
	}
	return schema.Shovel{
		Name: b.Name, Type: "dynamic", State: b.Kind.StateName(b.State), Reason: b.Reason(), LinkFigures: s.linkFigures(&b),
		Remaining:      json.RawMessage(cmp.Or(remaining, `"unlimited"`)),
		SourceProtocol: protocol, SourceURI: b.From.URI, SourceQueue: b.From.Queue, SourceExchange: b.From.Exchange, SourceKey: b.From.Key,
		TargetProtocol: protocol, TargetURI: b.To.URI, TargetQueue: b.To.Queue, TargetExchange: b.To.Exchange, TargetKey: b.To.Key,
	}
}

func (s *server) describeLink(b bridges.Status) schema.FederationLink {
	return schema.FederationLink{
		ID: b.ID, Type: string(b.Kind), Upstream: b.Upstream, URI: b.From.URI, Status: b.Kind.StateName(b.State), Error: b.Reason(),
		LinkFigures: s.linkFigures(&b), Exchange: b.To.Exchange, UpstreamExchange: b.From.Exchange,
		Queue: b.To.Queue, UpstreamQueue: b.From.Queue, ConsumerTag: b.ConsumerTag,
	}
}
