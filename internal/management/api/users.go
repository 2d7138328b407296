package api

import (
	"cmp"
	"slices"

	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/definitions"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

func describeUser(u admin.UserDefinition, quotas map[string]spec.Quotas) schema.User {
	algorithm, hash := u.Hash.Export()
	return schema.User{Name: u.Name, Hash: hash, Algorithm: cmp.Or(algorithm, definitions.DefaultAlgorithm), Tags: u.Tags, Limits: schema.Limits(quotas[u.Name])}
}

func (s *server) sendUsers(r *request, users []admin.UserDefinition) error {
	quotas := s.broker.Sessions.UserQuotas()
	return listing[admin.UserDefinition, schema.User]{users,
		func(u admin.UserDefinition) string { return u.Name },
		func(u admin.UserDefinition) schema.User { return describeUser(u, quotas) },
	}.send(r)
}

func (s *server) listUsers(r *request) error {
	access, err := s.broker.Admin.Access()
	if err != nil {
		return err
	}
	return s.sendUsers(r, access.Users)
}

func (s *server) listUsersWithoutPermissions(r *request) error {
	access, err := s.broker.Admin.Access()
	if err != nil {
		return err
	}
	permitted := map[string]bool{}
	for _, p := range access.Permissions {
		permitted[p.User] = true
	}
	return s.sendUsers(r, slices.DeleteFunc(access.Users, func(u admin.UserDefinition) bool { return permitted[u.Name] }))
}

func (s *server) getUser(r *request) error {
	u := s.broker.Admin.FindUser(r.PathValue("user"))
	if u == nil {
		return errNotFound
	}
	return r.reply(describeUser(admin.UserDefinition{Name: u.Name, Hash: u.Hash(), Tags: u.Tags()}, s.broker.Sessions.UserQuotas()))
}

// putUser with neither a password nor a hash leaves the user with no password, as RabbitMQ does.
func (s *server) putUser(r *request) error {
	var body schema.UserBody
	if err := r.decode(&body); err != nil {
		return err
	}
	if body.Tags == nil && body.Administrator == nil {
		return schema.Missing(&body, &body.Tags)
	}
	u := definitions.UserOf(r.PathValue("user"), &body)
	created := !s.broker.Admin.HasUser(u.Name)
	var d admin.Definitions
	ignored, err := u.AddTo(&d, created)
	if err != nil {
		return err
	}
	for _, each := range ignored {
		r.ignore(each.Member)
	}
	return r.granted(created, s.adminFor(r).Define(&d))
}

func (s *server) deleteUser(r *request) error {
	return r.done(missing(s.adminFor(r).DeleteUser(r.PathValue("user"))))
}

// deleteUsers ignores a user who is not there.
func (s *server) deleteUsers(r *request) error {
	var body schema.BulkDeleteBody
	if err := r.decode(&body, &body.Users); err != nil {
		return err
	}
	return r.done(s.adminFor(r).DeleteUsers(body.Users))
}
