package bridge

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// A subject is what has bridges: a shovel has one, and a federated queue or exchange one for each upstream.
type subject struct {
	kind bridges.Kind
	name string
}

// A blueprint is all that a bridge is made from.
type blueprint struct {
	subject
	vhost     string
	parameter *bridges.Parameter // a shovel, or an upstream
	pace      bridges.Pace

	// Of a federation link.
	upstream     bridges.Choice
	upstreamName string // of its queue or exchange there
	queue        *topology.Queue
	exchange     *topology.Exchange
}

// id is the same for blueprints that replace one another.
func (p *blueprint) id() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{p.vhost, string(p.kind), p.name, p.parameter.Name, p.upstreamName}))
	return fmt.Sprintf("%x", sum[:8])
}

// consumerTag tells an operator of the source what is consuming.
func (p *blueprint) consumerTag(prefix string) string {
	if tag := prefix + p.parameter.Name; len(tag) <= spec.MaxNameSize {
		return tag
	}
	return prefix + p.id()
}

// sameAs takes a blueprint with the same id.
func (p *blueprint) sameAs(other *blueprint) bool {
	return p.parameter.ID == other.parameter.ID && p.parameter.Owner == other.parameter.Owner && p.parameter.Stopped == other.parameter.Stopped &&
		p.upstream.SetID == other.upstream.SetID && p.queue == other.queue && p.exchange == other.exchange
}

// A survey finds the blueprints of a virtual host, as it is now.
type survey struct {
	vhost      *topology.VHost // nil if it is gone
	parameters []*bridges.Parameter
	shovels    map[string]*bridges.Parameter
	choices    map[spec.Federation][]bridges.Choice
}

func (s *Supervisor) survey(vhost string) *survey {
	v := &survey{vhost: s.broker.Hosts.Find(vhost), shovels: map[string]*bridges.Parameter{}, choices: map[spec.Federation][]bridges.Choice{}}
	if v.vhost == nil {
		return v
	}
	for _, p := range s.broker.Admin.BridgeParameters(vhost) {
		if p.Shovel != nil {
			v.shovels[p.Name] = p
		} else {
			v.parameters = append(v.parameters, p)
		}
	}
	return v
}

// addSubjects adds all that may have a bridge.
func (v *survey) addSubjects(to map[subject]bool) {
	for name := range v.shovels {
		to[subject{bridges.KindShovel, name}] = true
	}
	if v.parameters == nil { // which spares most virtual hosts the walk
		return
	}
	for _, q := range v.vhost.Queues() {
		if q.Federation() != (spec.Federation{}) {
			to[subject{bridges.KindQueue, q.Name()}] = true
		}
	}
	for _, x := range v.vhost.Exchanges() {
		if x.Federation() != (spec.Federation{}) {
			to[subject{bridges.KindExchange, x.Name()}] = true
		}
	}
}

// blueprints returns a subject's, by id.
func (v *survey) blueprints(of subject) map[string]*blueprint {
	if v.vhost == nil {
		return nil
	}
	common, federation := blueprint{subject: of, vhost: v.vhost.Name()}, spec.Federation{}
	switch of.kind {
	case bridges.KindShovel:
		if common.parameter = v.shovels[of.name]; common.parameter != nil {
			common.pace = common.parameter.Shovel.Pace
			return map[string]*blueprint{common.id(): &common}
		}
	case bridges.KindQueue:
		if common.queue = v.vhost.FindQueue(of.name); common.queue != nil {
			federation = common.queue.Federation()
		}
	case bridges.KindExchange:
		if common.exchange = v.vhost.FindExchange(of.name); common.exchange != nil {
			federation = common.exchange.Federation()
		}
	}
	all := map[string]*blueprint{}
	for _, choice := range v.choose(federation) {
		p := common
		p.parameter, p.pace, p.upstream, p.upstreamName = choice.Parameter, choice.Pace, choice, cmp.Or(choice.Exchange, of.name)
		if p.queue != nil {
			p.upstreamName = cmp.Or(choice.Queue, of.name)
		}
		all[p.id()] = &p
	}
	return all
}

func (v *survey) choose(f spec.Federation) []bridges.Choice {
	choices, known := v.choices[f]
	if !known && f != (spec.Federation{}) {
		choices = bridges.Choose(f, v.parameters)
		v.choices[f] = choices
	}
	return choices
}
