package cli

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

type federationCommands struct {
	Remote   remote            `embed:"" group:"Broker"`
	List     federationList    `cmd:"" help:"List links, with their state, rate and last error."`
	Restart  federationRestart `cmd:"" help:"Make a link connect again now."`
	Upstream struct {
		List   upstreamList   `cmd:"" help:"List upstreams."`
		Set    upstreamSet    `cmd:"" help:"Make or replace an upstream."`
		Start  upstreamStart  `cmd:"" help:"Start the links of upstreams that a restore has stopped."`
		Delete upstreamDelete `cmd:"" help:"Delete an upstream, and stop its links."`
	} `cmd:"" help:"List, set and delete upstreams."`
	UpstreamSet struct {
		List   upstreamSetList   `cmd:"" help:"List sets of upstreams."`
		Set    upstreamSetSet    `cmd:"" help:"Make or replace a set."`
		Delete upstreamSetDelete `cmd:"" help:"Delete a set."`
	} `cmd:"" help:"List, set and delete sets of upstreams."`
}

type federationList struct{}

func (*federationList) Help() string { return "Example:\n  leveret federation list" }

func (*federationList) Run(r *remote) error {
	var l schema.FederationLink
	return r.list(r.across("federation-links"), &l, append([]column{
		{"ID", &l.ID}, {"VHOST", &l.VHost}, {"EXCHANGE", &l.Exchange}, {"QUEUE", &l.Queue}, {"UPSTREAM", &l.Upstream}, {"STATE", &l.Status},
	}, linkColumns(&l.LinkFigures)...))
}

type federationRestart struct {
	ID string `arg:"" help:"The link, as the list names it."`
}

func (*federationRestart) Help() string {
	return "Example:\n  leveret federation restart 5c1f0e9a7b3d2468"
}

func (c *federationRestart) Run(r *remote) error {
	var links []struct{ ID, VHost, Node string }
	if err := r.get(r.across("federation-links"), &links); err != nil {
		return err
	}
	i := slices.IndexFunc(links, func(l struct{ ID, VHost, Node string }) bool { return l.ID == c.ID })
	if i < 0 {
		return fmt.Errorf("no federation link has the id %s", fault.Quote(c.ID))
	}
	return r.delete(at("federation-links", "vhost", links[i].VHost, c.ID, links[i].Node, "restart"))
}

func (r *remote) parametersOf(component string) endpoint {
	list := r.across("parameters")
	list.segments = slices.Insert(list.segments, 1, component)
	return list
}

func (r *remote) listParameters(component string) error {
	var objects []object
	if err := r.get(r.parametersOf(component), &objects); err != nil {
		return err
	}
	for _, o := range objects {
		for name, value := range o {
			o[name] = redactJSON(value)
		}
	}
	var p schema.Parameter
	columns := []column{{"VHOST", &p.VHost}, {"NAME", &p.Name}, {"OWNER", &p.Owner}}
	if slices.ContainsFunc(objects, func(o object) bool { return o["stopped"] != nil }) {
		columns = append(columns, column{"STOPPED", &p.Stopped})
	}
	return r.printList(objects, &p, append(columns, column{"VALUE", &p.Value}))
}

type upstreamList struct{}

func (*upstreamList) Help() string { return "Example:\n  leveret federation upstream list" }

func (*upstreamList) Run(r *remote) error { return r.listParameters(bridges.ComponentUpstream) }

type upstreamSet struct {
	Name            string    `arg:"" help:"The upstream."`
	Keys            []pair    `arg:"" name:"key=value" sep:"none" help:"RabbitMQ's keys. A value that reads as JSON has that type."`
	URIPasswordFile string    `name:"uri-password-file" placeholder:"FILE" help:"A file whose one line is the password for uri."`
	Owner           ownerFlag `embed:""`
}

func (*upstreamSet) Help() string {
	return `A policy then says which exchanges or queues follow it.

Examples:
  leveret federation upstream set hq uri=amqps://link@hq.example.com expires=86400000 --uri-password-file link.secret
  leveret policy set from-hq '^prices$' federation-upstream=hq --apply-to exchanges`
}

func (c *upstreamSet) Run(r *remote) error {
	return r.setBridge(bridges.ComponentUpstream, c.Name, c.Keys, c.Owner, map[string]string{"uri": c.URIPasswordFile})
}

type upstreamStart struct {
	Which stoppedBridges `embed:""`
}

func (*upstreamStart) Help() string {
	return `A restored broker's links to other brokers wait for this. Start them only once the original is gone.

Examples:
  leveret federation upstream start hq
  leveret federation upstream start --all`
}

func (c *upstreamStart) Run(r *remote) error {
	return c.Which.start(r, bridges.ComponentUpstream, "upstream")
}

type upstreamDelete struct {
	Name string `arg:"" help:"The upstream."`
}

func (*upstreamDelete) Help() string { return "Example:\n  leveret federation upstream delete hq" }

func (c *upstreamDelete) Run(r *remote) error {
	return r.delete(at("parameters", bridges.ComponentUpstream, r.vhost(), c.Name))
}

type upstreamSetList struct{}

func (*upstreamSetList) Help() string { return "Example:\n  leveret federation upstream-set list" }

func (*upstreamSetList) Run(r *remote) error { return r.listParameters(bridges.ComponentSet) }

type upstreamSetSet struct {
	Name      string   `arg:"" help:"The set."`
	Upstreams []string `arg:"" name:"upstream" sep:"none" help:"Those in it."`
}

func (*upstreamSetSet) Help() string {
	return "Example:\n  leveret federation upstream-set set shops paris rome"
}

func (c *upstreamSetSet) Run(r *remote) error {
	members := make([]map[string]string, len(c.Upstreams))
	for i, name := range c.Upstreams {
		members[i] = map[string]string{"upstream": name}
	}
	value, _ := json.Marshal(members) // strings cannot fail
	return r.put(at("parameters", bridges.ComponentSet, r.vhost(), c.Name), schema.BridgeBody{Value: value})
}

type upstreamSetDelete struct {
	Name string `arg:"" help:"The set."`
}

func (*upstreamSetDelete) Help() string {
	return "Example:\n  leveret federation upstream-set delete shops"
}

func (c *upstreamSetDelete) Run(r *remote) error {
	return r.delete(at("parameters", bridges.ComponentSet, r.vhost(), c.Name))
}
