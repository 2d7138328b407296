package api

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// These components of parameters are other names for limits and operator policies. They
// limit what a policymaker may do, so only an administrator sets them. bridges.go has the others.
const (
	componentLimits = "vhost-limits"
	componentPolicy = "operator_policy"
	limitsName      = "limits"
)

// validated words the broker's refusal of a policy or a parameter as RabbitMQ's begin.
func validated(err error) error {
	if err != nil && fault.Of(err).Kind == fault.PreconditionFailed {
		return badRequest("Validation failed: %s", fault.Of(err).Reason)
	}
	return err
}

// parameters returns those that the path covers.
func (s *server) parameters(r *request, v *topology.VHost) (rows []schema.Parameter) {
	for _, p := range (policies{s.broker, true}).in(v) {
		rows = append(rows, schema.Parameter{VHost: v.Name(), Component: componentPolicy, Name: p.Name, Value: p.PolicyBody})
	}
	if quotas := v.Quotas(); len(quotas) > 0 {
		rows = append(rows, schema.Parameter{VHost: v.Name(), Component: componentLimits, Name: limitsName, Value: schema.Limits(quotas)})
	}
	rows = append(rows, s.bridgeParameters(v)...)
	return slices.DeleteFunc(rows, func(p schema.Parameter) bool { return !r.covers("component", p.Component) || !r.covers("name", p.Name) })
}

func (s *server) listParameters(r *request, vhosts []*topology.VHost) error {
	rows := gather(vhosts, func(v *topology.VHost) []schema.Parameter { return s.parameters(r, v) })
	return list(r, rows, func(p schema.Parameter) string { return p.Name })
}

func (s *server) getParameter(r *request, v *topology.VHost) error {
	if rows := s.parameters(r, v); len(rows) > 0 {
		return r.reply(rows[0])
	}
	return errNotFound
}

func (s *server) putParameter(r *request, v *topology.VHost) error {
	component := r.PathValue("component")
	if spec.IsBridgeComponent(component) {
		return s.putBridge(r, v, component)
	}
	if err := r.require(administrator); err != nil {
		return err
	}
	var body schema.ParameterBody
	if err := r.decode(&body, &body.Value); err != nil {
		return err
	}
	switch component {
	case componentPolicy:
		return policies{s.broker, true}.store(r, v, body.Value)
	case componentLimits:
		return s.replaceLimits(r, v, body.Value)
	default:
		return badRequest("Validation failed: component %s not found; Leveret has no plugins", fault.Quote(component))
	}
}

func (s *server) replaceLimits(r *request, v *topology.VHost, value []byte) error {
	var limits spec.Quotas
	if json.Unmarshal(value, &limits) != nil || r.PathValue("name") != limitsName {
		return badRequest("Validation failed: the parameter's name must be '%s', and its value an object of whole numbers", limitsName)
	}
	before := v.Quotas()
	if err := s.adminFor(r).Define(&admin.Definitions{VHostQuotas: map[string]spec.Quotas{v.Name(): limits}}); err != nil {
		return validated(err)
	}
	dropped := slices.DeleteFunc(slices.Collect(maps.Keys(before)), func(name string) bool { _, kept := limits[name]; return kept })
	return r.stored(len(before) == 0, s.adminFor(r).ClearVHostQuotas(v.Name(), dropped...))
}

func (s *server) deleteParameter(r *request, v *topology.VHost) error {
	switch component := r.PathValue("component"); {
	case spec.IsBridgeComponent(component):
		return s.deleteBridge(r, v, component)
	case !r.is(administrator):
		return r.require(administrator)
	case len(s.parameters(r, v)) == 0:
		return errNotFound
	case component == componentPolicy:
		return policies{s.broker, true}.delete(r, v)
	}
	return r.done(s.adminFor(r).ClearVHostQuotas(v.Name(), slices.Collect(maps.Keys(v.Quotas()))...))
}

func describeGlobal(name string, value json.RawMessage) schema.GlobalParameter {
	return schema.GlobalParameter{Name: name, ParameterBody: schema.ParameterBody{Value: value}}
}

func (s *server) listGlobals(r *request) error {
	var rows []schema.GlobalParameter
	globals := s.broker.Admin.Globals()
	for _, name := range slices.Sorted(maps.Keys(globals)) {
		rows = append(rows, describeGlobal(name, globals[name]))
	}
	return list(r, rows, func(g schema.GlobalParameter) string { return g.Name })
}

func (s *server) getGlobal(r *request) error {
	name := r.PathValue("name")
	if value, ok := s.broker.Admin.Globals()[name]; ok {
		return r.reply(describeGlobal(name, value))
	}
	return errNotFound
}

func (s *server) putGlobal(r *request) error {
	var body schema.ParameterBody
	if err := r.decode(&body, &body.Value); err != nil {
		return err
	}
	name := r.PathValue("name")
	_, exists := s.broker.Admin.Globals()[name]
	return r.stored(!exists, s.adminFor(r).Define(&admin.Definitions{Globals: map[string]json.RawMessage{name: body.Value}}))
}

func (s *server) deleteGlobal(r *request) error {
	return r.done(missing(s.adminFor(r).DeleteGlobal(r.PathValue("name"))))
}
