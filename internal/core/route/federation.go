package route

import (
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
)

// The arguments of a [FederationUpstream] exchange.
const (
	ArgMaxHops         = "x-max-hops"
	ArgDownstreamName  = "x-downstream-name"
	ArgDownstreamVHost = "x-downstream-vhost"
)

// HeaderReceivedFrom lists the upstreams that a message has come from, latest first.
const HeaderReceivedFrom = "x-received-from"

// A Site is a virtual host of some broker, as federation names it in a list of hops.
type Site struct{ Cluster, VHost string }

// Append adds the site to the table of a hop.
func (s Site) Append(hop field.Table) field.Table {
	if s.Cluster != "" {
		hop = hop.Append("cluster-name", field.String(s.Cluster))
	}
	return hop.Append("vhost", field.String(s.VHost))
}

// In counts a list of hops, and reports whether the site is among them.
func (s Site) In(hops field.Value) (count int, found bool) {
	items, _ := hops.AsArray()
	for item := range items {
		count++
		hop, _ := item.AsTable()
		cluster, named := hop.Text("cluster-name")
		vhost, _ := hop.Text("vhost")
		found = found || named && s == Site{cluster, vhost}
	}
	return count, found
}

// Accepts reports whether a message may go on to the site: it has hops left, and has not been there.
func (s Site) Accepts(headers field.Table, maxHops int) bool {
	hops, _ := headers.Get(HeaderReceivedFrom)
	count, found := s.In(hops)
	return count < maxHops && !found
}

// federationUpstream is the fanout that a downstream declares here, so that it is not sent what it would drop.
type federationUpstream[T comparable] struct {
	fanout[T]
	downstream Site
	maxHops    int
}

func newFederationUpstream[T comparable](args field.Table) (Table[T], error) {
	value, _ := args.Get(ArgMaxHops)
	maxHops, ok := value.AsInt()
	if !ok {
		return nil, fault.New(fault.PreconditionFailed, "an exchange of type %s needs the integer argument %s", FederationUpstream, ArgMaxHops)
	}
	f := &federationUpstream[T]{maxHops: int(maxHops)}
	f.downstream.Cluster, _ = args.Text(ArgDownstreamName)
	f.downstream.VHost, _ = args.Text(ArgDownstreamVHost)
	return f, nil
}

func (f *federationUpstream[T]) Match(in *Input, out []T) []T {
	if !f.downstream.Accepts(in.Headers, f.maxHops) {
		return out
	}
	return f.fanout.Match(in, out)
}
