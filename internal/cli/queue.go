package cli

import (
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

type queueCommands struct {
	Remote  remote       `embed:"" group:"Broker"`
	List    queueList    `cmd:"" help:"List queues, parked and unclaimed ones too."`
	Declare queueDeclare `cmd:"" help:"Make a queue, unless it is there with the same settings."`
	Delete  queueDelete  `cmd:"" help:"Delete a queue and its messages."`
	Purge   queuePurge   `cmd:"" help:"Delete a queue's ready messages and waiting retries."`
	Bind    queueBind    `cmd:"" help:"Route messages to a queue from an exchange."`
	Unbind  queueUnbind  `cmd:"" help:"Remove such a binding."`
	Peek    queuePeek    `cmd:"" help:"Show a queue's ready messages, and leave them there."`
	Find    queueFind    `cmd:"" help:"Search a queue's messages; save, move, republish or delete the matches."`
	Move    queueMove    `cmd:"" help:"Move messages to another queue, or dead letters back."`
	Copy    queueCopy    `cmd:"" help:"Copy or move a queue's messages here from another broker."`

	SetAside queueSetAside `cmd:"" help:"Drop a damaged queue's unreadable messages, so that it delivers the rest."`
}

type queueList struct{}

func (*queueList) Help() string {
	return `Examples:
  leveret queue list
  leveret queue list --vhost shop --json`
}

func (*queueList) Run(r *remote) error {
	var q schema.Queue
	return r.listWithDamage(spec.KindQueue, &q, &q.Damage, []column{
		{"VHOST", &q.VHost}, {"NAME", &q.Name}, {"TYPE", &q.Type}, {"STATE", &q.State}, {"DURABLE", &q.Durable},
		{"READY", &q.Ready}, {"UNACKED", &q.Unacked}, {"DELAYED", &q.Delayed},
		{"CONSUMERS", &q.Consumers}, {"POLICY", &q.Policy}, {"KEPT-ALIVE-BY", &q.KeptBy},
	})
}

type queueDeclare struct {
	Name     string   `arg:"" help:"The queue."`
	Settings declared `embed:""`
}

func (*queueDeclare) Help() string {
	return `Examples:
  leveret queue declare orders
  leveret queue declare retries --arg x-message-ttl=5000 --arg x-dead-letter-exchange=events`
}

func (c *queueDeclare) Run(r *remote) error {
	arguments, err := tableOf(c.Settings.Arg)
	if err != nil {
		return err
	}
	body := schema.QueueBody{Durable: schema.Flag(!c.Settings.Transient), AutoDelete: schema.Flag(c.Settings.AutoDelete), Arguments: arguments}
	return r.put(at("queues", r.vhost(), c.Name), body)
}

type queueDelete struct {
	Name     string `arg:"" help:"The queue."`
	IfEmpty  bool   `help:"Fail if it holds messages."`
	IfUnused bool   `help:"Fail if it has consumers."`
}

func (*queueDelete) Help() string { return "Example:\n  leveret queue delete orders --if-empty" }

func (c *queueDelete) Run(r *remote) error {
	return r.delete(at("queues", r.vhost(), c.Name).when(c.IfEmpty, "if-empty").when(c.IfUnused, "if-unused"))
}

type queuePurge struct {
	Name string `arg:"" help:"The queue."`
}

func (*queuePurge) Help() string { return "Example:\n  leveret queue purge orders" }

func (c *queuePurge) Run(r *remote) error {
	return r.delete(at("queues", r.vhost(), c.Name, "contents"))
}

type queueBind struct {
	Binding binding `embed:""`
}

func (*queueBind) Help() string {
	return `Examples:
  leveret queue bind orders events --key 'order.*'
  leveret queue bind orders amq.headers --arg x-match=all --arg region=eu`
}

func (c *queueBind) Run(r *remote) error { return c.Binding.bind(r, "q") }

type queueUnbind queueBind

func (*queueUnbind) Help() string {
	return "Example:\n  leveret queue unbind orders events --key 'order.*'"
}

func (c *queueUnbind) Run(r *remote) error { return c.Binding.unbind(r, "q") }
