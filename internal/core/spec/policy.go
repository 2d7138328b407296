package spec

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/pattern"
)

// A Policy gives settings to the queues or exchanges whose names match. Of
// those that match, only the one with the highest priority holds, together with
// at most one operator policy.
type Policy struct {
	VHost    string `json:"-"`
	Name     string `json:"-"`
	Operator bool   `json:"-"`

	Pattern    string      `json:"pattern"`
	ApplyTo    string      `json:"apply-to"` // all, queues, classic_queues, quorum_queues, streams or exchanges
	Priority   int64       `json:"priority"`
	Definition field.Table `json:"definition"`
}

// A class is the objects of one type, named as in apply-to.
type class string

const (
	classicQueues class = "classic_queues"
	quorumQueues  class = "quorum_queues"
	streams       class = "streams"
	exchanges     class = "exchanges"
)

func (t QueueType) class() class {
	if t == Stream {
		return streams
	}
	return class(t.String() + "_queues")
}

var queueTypes = map[class]QueueType{classicQueues: Classic, quorumQueues: Quorum, streams: Stream}

// appliesTo has the classes that each value of apply-to stands for.
var appliesTo = map[string][]class{
	"all":                 {classicQueues, quorumQueues, streams, exchanges},
	"queues":              {classicQueues, quorumQueues, streams},
	string(classicQueues): {classicQueues},
	string(quorumQueues):  {quorumQueues},
	string(streams):       {streams},
	string(exchanges):     {exchanges},
}

const (
	// A policy's key is its argument's name without this.
	argumentPrefix     = "x-"
	argTargetGroupSize = "x-target-group-size" // only in policies
)

func keyOf(argument string) string { return strings.TrimPrefix(argument, argumentPrefix) }

// policyArguments are the keys that are not among queueArguments, or are checked more closely.
var policyArguments = []argument{
	{name: argumentPrefix + argAlternate, kind: text},
	{name: argConsumerTimeout, kind: integer, least: 1, most: MaxMillis},
	{name: argDeliveryLimit, kind: integer, least: math.MinInt64, most: MaxDeliveryLimit},
	{name: argTargetGroupSize, kind: integer, least: 1, most: math.MaxInt64},
	autoDeleteArgument,
	ownerExitArgument,
	filterSizeArgument,
}

// operatorArguments are those that an operator policy may set.
var operatorArguments = []string{
	argExpires, argTTL, argMaxLength, argMaxBytes, argOverflow, argDeliveryLimit,
	argTargetGroupSize, "x-queue-master-locator", "x-queue-version", "x-max-in-memory-length", "x-max-in-memory-bytes",
}

// CheckPolicyKey says why a policy cannot have this key and value, or returns nil.
func CheckPolicyKey(key string, value field.Value, operator bool) error {
	name := argumentPrefix + key
	known := slices.Concat(policyArguments, queueArguments)
	i := slices.IndexFunc(known, func(a argument) bool { return a.name == name })
	var problem string
	switch {
	case name == argMaxPriority || name == argSingleActive || name == "x-quorum-initial-group-size":
		problem = "it can only be an argument of the queue"
	case name == ArgOwnerToken:
		problem = "it is a secret, so it can only be an argument of the queue"
	case strings.HasPrefix(key, "ha-"):
		problem = "Leveret mirrors no queues by policy: a cluster replicates every durable queue, and a single node none"
	case isFederationKey(key):
		problem = federationProblem(key, value, operator)
	case i < 0:
		problem = "it is not a setting that Leveret has"
	case operator && !slices.Contains(operatorArguments, name):
		problem = "an operator policy cannot set it"
	default:
		problem = known[i].problem(value)
	}
	if problem != "" {
		return fault.New(fault.PreconditionFailed, "invalid policy key %s: %s", fault.Quote(key), problem)
	}
	return nil
}

// A CompiledPolicy has been checked, and can be matched.
type CompiledPolicy struct {
	Policy
	names   *pattern.Pattern
	classes []class // that it can hold for
}

// Compile checks a policy.
func (p Policy) Compile() (*CompiledPolicy, error) {
	p.ApplyTo, p.Definition = cmp.Or(p.ApplyTo, "all"), slices.Clone(p.Definition)
	names, err := pattern.Compile(p.Pattern)
	switch {
	case p.Name == "":
		return nil, fault.New(fault.PreconditionFailed, "a policy needs a name")
	case err != nil:
		return nil, fault.New(fault.PreconditionFailed, "invalid pattern %s: %v", fault.Quote(p.Pattern), err)
	case appliesTo[p.ApplyTo] == nil:
		return nil, fault.New(fault.PreconditionFailed, "apply-to %s is not one of all, queues, classic_queues, quorum_queues, streams, exchanges", fault.Quote(p.ApplyTo))
	case len(p.Definition) == 0:
		return nil, fault.New(fault.PreconditionFailed, "a policy needs at least one key in its definition")
	case federatesTwice(p.Definition):
		return nil, fault.New(fault.PreconditionFailed, "a policy has only one of %s, %s and %s", KeyUpstream, KeyUpstreamSet, KeyUpstreamPattern)
	}
	for key, value := range p.Definition.All() {
		if err := CheckPolicyKey(string(key), value, p.Operator); err != nil {
			return nil, err
		}
	}
	first, most := intArgument(p.Definition, keyOf(argRetryDelay), 0), intArgument(p.Definition, keyOf(argRetryDelayMax), MaxMillis)
	if most < first {
		return nil, fault.New(fault.PreconditionFailed, "invalid policy key 'retry-delay-max': %d is less than retry-delay, which is %d", most, first)
	}
	classes := slices.DeleteFunc(slices.Clone(appliesTo[p.ApplyTo]), func(c class) bool { return !p.suits(c) })
	return &CompiledPolicy{p, names, classes}, CheckName("policy", p.Name)
}

// suits is false if the policy has a key that the class lacks. RabbitMQ then ignores all of the policy.
func (p *Policy) suits(c class) bool {
	has := func(argument string) bool {
		_, set := p.Definition.Get(keyOf(argument))
		return set
	}
	if c == exchanges {
		return !p.Operator
	}
	// Only a policy that is expressly for classic queues gives them a delivery limit.
	if c == classicQueues && (has(argTargetGroupSize) || has(argDeliveryLimit) && p.ApplyTo != string(classicQueues)) {
		return false
	}
	if c == streams && has(argTargetGroupSize) || c != streams && has(filterSizeArgument.name) {
		return false
	}
	return !slices.ContainsFunc(queueArguments, func(a argument) bool {
		lacks := a.queues&queueTypes[c] == 0 && a.name != "x-queue-version" // which RabbitMQ takes in any policy
		return lacks && has(a.name)
	})
}
