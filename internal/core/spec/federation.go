package spec

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/pattern"
)

// The components of the parameters that package bridges reads.
const (
	ComponentShovel      = "shovel"
	ComponentUpstream    = "federation-upstream"
	ComponentUpstreamSet = "federation-upstream-set"
)

// IsBridgeComponent reports whether a parameter's component is one of those.
func IsBridgeComponent(component string) bool {
	return component == ComponentShovel || component == ComponentUpstream || component == ComponentUpstreamSet
}

// ViaShovel is the way of a shovel that deletes itself.
const ViaShovel Via = "shovel"

// The keys of a policy that federates.
const (
	argUpstream        = "federation-upstream"
	argUpstreamSet     = "federation-upstream-set"
	argUpstreamPattern = "federation-upstream-pattern"

	KeyUpstream        = argUpstream
	KeyUpstreamSet     = argUpstreamSet
	KeyUpstreamPattern = argUpstreamPattern
)

// ArgInternalPurpose marks the queues and exchanges that federation makes upstream.
const ArgInternalPurpose = "x-internal-purpose"

// A Federation is the key by which a policy names upstreams, and its value. The zero Federation names none.
type Federation struct{ Key, Value string }

func isFederationKey(key string) bool {
	return slices.Contains([]string{KeyUpstream, KeyUpstreamSet, KeyUpstreamPattern}, key)
}

// FederationOf reads a policy's definition.
func FederationOf(definition field.Table) Federation {
	for key, value := range definition.All() {
		if isFederationKey(string(key)) {
			return Federation{string(key), string(value.Data)}
		}
	}
	return Federation{}
}

func federatesTwice(definition field.Table) bool {
	return FederationOf(definition.Without(FederationOf(definition).Key)) != Federation{}
}

func federationProblem(key string, value field.Value, operator bool) string {
	problem := (&argument{kind: text}).problem(value)
	switch {
	case operator:
		return "an operator policy cannot set it"
	case problem == "" && key == KeyUpstreamPattern:
		if _, err := pattern.Compile(string(value.Data)); err != nil {
			return err.Error()
		}
	}
	return problem
}
