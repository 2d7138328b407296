package api

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// grants are permissions of both kinds.
type grants struct {
	general []schema.Permission
	topics  []schema.TopicPermission
}

// withGrants makes a handler that gets the permissions of the path's {user},
// {vhost} and {exchange}, as far as it has those.
func (s *server) withGrants(h func(*request, grants) error) handler {
	return func(r *request) error {
		access, err := s.broker.Admin.Access()
		if err != nil {
			return err
		}
		if r.names("user") && !s.broker.Admin.HasUser(r.PathValue("user")) || r.names("vhost") && s.broker.Hosts.Find(r.PathValue("vhost")) == nil {
			return errNotFound
		}
		var g grants
		for _, p := range access.Permissions {
			if r.covers("user", p.User) && r.covers("vhost", p.VHost) {
				patterns := schema.PermissionBody{Configure: p.Patterns[auth.Configure], Write: p.Patterns[auth.Write], Read: p.Patterns[auth.Read]}
				g.general = append(g.general, schema.Permission{User: p.User, VHost: p.VHost, PermissionBody: patterns})
			}
		}
		for _, p := range access.TopicPermissions {
			if r.covers("user", p.User) && r.covers("vhost", p.VHost) && r.covers("exchange", p.Exchange) {
				patterns := schema.TopicPermissionBody{Exchange: p.Exchange, Write: p.Write, Read: p.Read}
				g.topics = append(g.topics, schema.TopicPermission{User: p.User, VHost: p.VHost, TopicPermissionBody: patterns})
			}
		}
		return h(r, g)
	}
}

func listPermissions(r *request, g grants) error { return list(r, g.general, nil) }

func listTopicPermissions(r *request, g grants) error { return list(r, g.topics, nil) }

func getPermission(r *request, g grants) error {
	if len(g.general) == 0 {
		return errNotFound
	}
	return r.reply(g.general[0])
}

func getTopicPermissions(r *request, g grants) error {
	if len(g.topics) == 0 {
		return errNotFound
	}
	return list(r, g.topics, nil)
}

// granted answers a PUT. A missing user or virtual host is a 400 in RabbitMQ.
func (r *request) granted(created bool, err error) error {
	if err != nil && fault.Of(err).Kind == fault.NotFound {
		return badRequest("vhost_or_user_not_found: %s", fault.Of(err).Reason)
	}
	return r.stored(created, err)
}

func (s *server) putPermission(r *request) error {
	var body schema.PermissionBody
	if err := r.decode(&body, &body.Configure, &body.Write, &body.Read); err != nil {
		return err
	}
	user, vhost := r.PathValue("user"), r.PathValue("vhost")
	u := s.broker.Admin.FindUser(user)
	created := u == nil || u.In(vhost) == nil
	return r.granted(created, s.adminFor(r).SetPermission(user, vhost, auth.Patterns{auth.Configure: body.Configure, auth.Write: body.Write, auth.Read: body.Read}))
}

func (s *server) deletePermission(r *request, g grants) error {
	if len(g.general) == 0 {
		return errNotFound
	}
	return r.done(s.adminFor(r).ClearPermission(r.PathValue("user"), r.PathValue("vhost")))
}

func (s *server) putTopicPermission(r *request) error {
	var body schema.TopicPermissionBody
	if err := r.decode(&body, &body.Exchange, &body.Write, &body.Read); err != nil {
		return err
	}
	access, err := s.broker.Admin.Access()
	if err != nil {
		return err
	}
	user, vhost := r.PathValue("user"), r.PathValue("vhost")
	created := !slices.ContainsFunc(access.TopicPermissions, func(p admin.TopicPermissionDefinition) bool {
		return p.User == user && p.VHost == vhost && p.Exchange == body.Exchange
	})
	p := admin.TopicPermissionDefinition{User: user, VHost: vhost, Exchange: body.Exchange, Write: body.Write, Read: body.Read}
	return r.granted(created, s.adminFor(r).Define(&admin.Definitions{TopicPermissions: []admin.TopicPermissionDefinition{p}}))
}

func (s *server) deleteTopicPermissions(r *request, g grants) error {
	if len(g.topics) == 0 {
		return errNotFound
	}
	exchanges := gather(g.topics, func(p schema.TopicPermission) []string { return []string{p.Exchange} })
	return r.done(s.adminFor(r).ClearTopicPermissions(r.PathValue("user"), r.PathValue("vhost"), exchanges...))
}
