package bridges

import (
	"encoding/json"
	"math"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/pattern"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// An Upstream is the value of a federation upstream's parameter.
type Upstream struct {
	Pace
	URIs            []URI
	Exchange, Queue string // upstream; empty for the name that it has here
	ConsumerTag     string
	TrustsUserID    bool

	// Of exchanges, and the queue that holds their messages upstream.
	MaxHops      int
	Expires, TTL *int64
	QueueType    string
	Cleanup      string // "default" or "never"
}

func parseUpstream(name string, value json.RawMessage) (*Upstream, error) {
	r := newReader(value)
	u := &Upstream{Pace: defaultPace(), URIs: r.uris("uri"), ConsumerTag: "federation-link-" + name, MaxHops: 1, QueueType: "classic"}
	u.ConsumerTag = u.ConsumerTag[:min(len(u.ConsumerTag), spec.MaxNameSize)]
	u.readShared(r)
	return u, r.finish()
}

// readShared reads the keys that a set can give too.
func (u *Upstream) readShared(r *reader) {
	u.read(r)
	r.name("exchange", &u.Exchange)
	r.name("queue", &u.Queue)
	r.name("consumer-tag", &u.ConsumerTag)
	r.flag("trust-user-id", &u.TrustsUserID)
	number(r, "max-hops", &u.MaxHops, 1, math.MaxInt16)
	var expires, ttl int64
	if number(r, "expires", &expires, 1, spec.MaxMillis) {
		u.Expires = &expires
	}
	if number(r, "message-ttl", &ttl, 0, spec.MaxMillis) {
		u.TTL = &ttl
	}
	choose(r, "queue-type", &u.QueueType, "classic", "quorum")
	choose(r, "resource-cleanup-mode", &u.Cleanup, "default", "never")
	// These two tune how RabbitMQ uses its channels, and change nothing that a client sees.
	r.flag("bind-nowait", new(bool))
	choose(r, "channel-use-mode", new(string), "multiple", "single")
}

// A setMember names an upstream, and may replace some of its settings.
type setMember struct {
	upstream string
	value    json.RawMessage
}

func parseSet(value json.RawMessage) (members []setMember, err error) {
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil {
		return nil, invalid("the value must be a list of objects, each with an 'upstream'")
	}
	for _, item := range items {
		m, r := setMember{value: item}, newReader(item)
		if !r.name("upstream", &m.upstream) {
			r.fail("upstream", "it is required")
		}
		new(Upstream).readShared(r)
		if err := r.finish(); err != nil {
			return nil, err
		}
		members = append(members, m)
	}
	return members, nil
}

// A Choice is an upstream that a policy leads to.
type Choice struct {
	Upstream             // with the settings of its set
	Parameter *Parameter // of the upstream
	SetID     uint64     // 0 if it has none
}

// everyUpstream is the set that needs no definition.
const everyUpstream = "all"

// Choose returns the upstreams that a policy names, among a virtual host's parameters.
func Choose(f spec.Federation, parameters []*Parameter) (choices []Choice) {
	add := func(matches func(name string) bool, set *Parameter, settings json.RawMessage) {
		for _, p := range parameters {
			if p.Upstream == nil || !matches(p.Name) {
				continue
			}
			c := Choice{Upstream: *p.Upstream, Parameter: p}
			if set != nil {
				c.SetID = set.ID
				c.readShared(newReader(settings))
			}
			choices = append(choices, c)
		}
	}
	named := func(name string) func(string) bool { return func(other string) bool { return other == name } }
	switch {
	case f.Key == spec.KeyUpstream:
		add(named(f.Value), nil, nil)
	case f.Key == spec.KeyUpstreamPattern:
		if names, err := pattern.Compile(f.Value); err == nil { // as it was when the policy was set
			add(names.MatchString, nil, nil)
		}
	case f.Value == everyUpstream:
		add(func(string) bool { return true }, nil, nil)
	default:
		if set := find(parameters, ComponentSet, f.Value); set != nil {
			for _, m := range set.members {
				add(named(m.upstream), set, m.value)
			}
		}
	}
	return choices
}

func find(parameters []*Parameter, component, name string) *Parameter {
	i := slices.IndexFunc(parameters, func(p *Parameter) bool { return p.Component == component && p.Name == name })
	if i < 0 {
		return nil
	}
	return parameters[i]
}
