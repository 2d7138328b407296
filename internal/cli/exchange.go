package cli

import (
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

type exchangeCommands struct {
	Remote  remote          `embed:"" group:"Broker"`
	List    exchangeList    `cmd:"" help:"List exchanges."`
	Declare exchangeDeclare `cmd:"" help:"Make an exchange, unless it is there with the same settings."`
	Delete  exchangeDelete  `cmd:"" help:"Delete an exchange and its bindings."`
	Bind    exchangeBind    `cmd:"" help:"Route messages to an exchange from another."`
	Unbind  exchangeUnbind  `cmd:"" help:"Remove such a binding."`
	Find    exchangeFind    `cmd:"" help:"Search the delayed messages at an exchange, and act on the matches."`

	SetAside exchangeSetAside `cmd:"" help:"Drop a damaged exchange's unreadable delayed messages, so that it routes the rest."`
}

type exchangeList struct{}

func (*exchangeList) Help() string { return "Example:\n  leveret exchange list --vhost shop" }

func (*exchangeList) Run(r *remote) error {
	var x schema.Exchange
	return r.listWithDamage(spec.KindExchange, &x, &x.Damage, []column{
		{"VHOST", &x.VHost}, {"NAME", &x.Name}, {"TYPE", &x.Type}, {"DURABLE", &x.Durable}, {"AUTO-DELETE", &x.AutoDelete},
		{"INTERNAL", &x.Internal}, {"POLICY", &x.Policy}, {"KEPT-ALIVE-BY", &x.KeptBy}, {"ARGUMENTS", &x.Arguments},
	})
}

// declared is what exchanges and queues are both declared with.
type declared struct {
	Transient  bool   `help:"Do not keep it across a restart."`
	AutoDelete bool   `help:"Delete it once it is no longer used."`
	Arg        []pair `sep:"none" placeholder:"NAME=VALUE" help:"An argument. A value that reads as JSON has that type. May be repeated."`
}

type exchangeDeclare struct {
	Name     string   `arg:"" help:"The exchange."`
	Type     string   `default:"direct" placeholder:"TYPE" help:"direct, fanout, topic, headers, x-consistent-hash or x-delayed-message (${default})."`
	Internal bool     `help:"Let only other exchanges route to it."`
	Settings declared `embed:""`
}

func (*exchangeDeclare) Help() string {
	return "Example:\n  leveret exchange declare events --type topic --arg alternate-exchange=unrouted"
}

func (c *exchangeDeclare) Run(r *remote) error {
	arguments, err := tableOf(c.Settings.Arg)
	if err != nil {
		return err
	}
	body := schema.ExchangeBody{
		Type: c.Type, Arguments: arguments,
		Durable: schema.Flag(!c.Settings.Transient), AutoDelete: schema.Flag(c.Settings.AutoDelete), Internal: schema.Flag(c.Internal),
	}
	return r.put(at("exchanges", r.vhost(), c.Name), body)
}

type exchangeDelete struct {
	Name     string `arg:"" help:"The exchange."`
	IfUnused bool   `help:"Fail if anything is bound to it."`
}

func (*exchangeDelete) Help() string { return "Example:\n  leveret exchange delete events --if-unused" }

func (c *exchangeDelete) Run(r *remote) error {
	return r.delete(at("exchanges", r.vhost(), c.Name).when(c.IfUnused, "if-unused"))
}

type exchangeBind struct {
	Binding binding `embed:""`
}

func (*exchangeBind) Help() string {
	return "Example:\n  leveret exchange bind audit events --key 'order.#'"
}

func (c *exchangeBind) Run(r *remote) error { return c.Binding.bind(r, "e") }

type exchangeUnbind exchangeBind

func (*exchangeUnbind) Help() string {
	return "Example:\n  leveret exchange unbind audit events --key 'order.#'"
}

func (c *exchangeUnbind) Run(r *remote) error { return c.Binding.unbind(r, "e") }
