package api

import (
	"maps"
	"slices"

	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// limit reads the one that the path names.
func (r *request) limit() (spec.Quotas, error) {
	var body schema.LimitBody
	err := r.decode(&body, &body.Value)
	return spec.Quotas{r.PathValue("name"): int64(body.Value)}, err
}

func (s *server) listVHostLimits(r *request) error {
	vhosts := s.watchedVHosts(r)
	if r.names("vhost") {
		vhosts = slices.DeleteFunc(vhosts, func(v *topology.VHost) bool { return !r.covers("vhost", v.Name()) })
		if len(vhosts) == 0 {
			_, err := s.vhost(r) // says why
			return err
		}
	}
	var rows []schema.LimitSet
	for _, v := range vhosts {
		if quotas := v.Quotas(); len(quotas) > 0 {
			rows = append(rows, schema.LimitSet{VHost: v.Name(), Value: schema.Limits(quotas)})
		}
	}
	return list(r, rows, nil)
}

func (s *server) putVHostLimit(r *request, v *topology.VHost) error {
	limit, err := r.limit()
	if err != nil {
		return err
	}
	return r.done(s.adminFor(r).Define(&admin.Definitions{VHostQuotas: map[string]spec.Quotas{v.Name(): limit}}))
}

func (s *server) deleteVHostLimit(r *request, v *topology.VHost) error {
	return r.done(s.adminFor(r).ClearVHostQuotas(v.Name(), r.PathValue("name")))
}

func (s *server) listUserLimits(r *request) error {
	switch user := r.PathValue("user"); {
	case !r.names("user"):
	case !r.watches(user):
		return errOthersObject
	case !s.broker.Admin.HasUser(user):
		return errNotFound
	}
	var rows []schema.LimitSet
	quotas := s.broker.Sessions.UserQuotas()
	for _, user := range slices.Sorted(maps.Keys(quotas)) {
		if len(quotas[user]) > 0 && r.watches(user) && r.covers("user", user) {
			rows = append(rows, schema.LimitSet{User: user, Value: schema.Limits(quotas[user])})
		}
	}
	return list(r, rows, nil)
}

func (s *server) putUserLimit(r *request) error {
	limit, err := r.limit()
	if err != nil {
		return err
	}
	return r.done(s.adminFor(r).Define(&admin.Definitions{UserQuotas: map[string]spec.Quotas{r.PathValue("user"): limit}}))
}

func (s *server) deleteUserLimit(r *request) error {
	return r.done(missing(s.adminFor(r).ClearUserQuotas(r.PathValue("user"), r.PathValue("name"))))
}
