package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

type streamCommands struct {
	Remote       remote             `embed:"" group:"Broker"`
	List         streamList         `cmd:"" help:"List streams with their first and last offsets."`
	Declare      streamDeclare      `cmd:"" help:"Make a stream, or a super stream."`
	Offsets      streamOffsets      `cmd:"" help:"List a stream's stored offsets, and how far each is behind."`
	SetOffset    streamSetOffset    `cmd:"" help:"Have the consumers of a name go on from another place."`
	DeleteOffset streamDeleteOffset `cmd:"" help:"Forget where the consumers of a name are."`
}

type streamList struct{}

func (*streamList) Help() string {
	return `A stream is a queue, so 'leveret queue' binds, searches, copies and deletes it.

Example:
  leveret stream list`
}

func (*streamList) Run(r *remote) error {
	var q schema.Queue
	var rows []object
	if err := r.get(r.across("queues"), &rows); err != nil {
		return err
	}
	kind := schema.Path(&q, &q.Type)
	rows = slices.DeleteFunc(rows, func(o object) bool { return o.cell(kind) != spec.Stream.String() })
	return r.printList(rows, &q, []column{
		{"VHOST", &q.VHost}, {"NAME", &q.Name}, {"MESSAGES", &q.Messages}, {"BYTES", &q.Bytes},
		{"FIRST", &q.FirstOffset}, {"LAST", &q.CommittedOffset}, {"CONSUMERS", &q.Consumers}, {"POLICY", &q.Policy},
	})
}

type streamDeclare struct {
	Name       string   `arg:"" help:"The stream."`
	MaxAge     string   `placeholder:"AGE" help:"How long messages stay: a number and one of Y, M, D, h, m and s."`
	MaxBytes   size     `placeholder:"SIZE" help:"How much of the newest messages stays, such as 20GiB."`
	Partitions *uint    `xor:"super" placeholder:"N" help:"Make a super stream of the streams NAME-0 and so on."`
	Keys       []string `xor:"super" placeholder:"KEY" help:"Make a super stream with a stream NAME-KEY for each of these routing keys."`
	Arg        []pair   `sep:"none" placeholder:"NAME=VALUE" help:"An argument. A value that reads as JSON has that type. May be repeated."`
}

func (*streamDeclare) Help() string {
	return `With no limit, here or in a policy, a stream grows until the disk alarm blocks publishers.

Examples:
  leveret stream declare events --max-age 7D --max-bytes 20GiB
  leveret stream declare invoices --partitions 3`
}

func (c *streamDeclare) Run(r *remote) error {
	arguments, err := tableOf(c.Arg)
	if err != nil {
		return err
	}
	if c.MaxAge != "" {
		arguments = arguments.With("x-max-age", field.String(c.MaxAge))
	}
	if c.MaxBytes > 0 {
		arguments = arguments.With("x-max-length-bytes", field.Int(int64(c.MaxBytes)))
	}
	if c.Partitions == nil && c.Keys == nil {
		arguments = arguments.With("x-queue-type", field.String(spec.Stream.String()))
		return r.put(at("queues", r.vhost(), c.Name), schema.QueueBody{Durable: true, Arguments: arguments})
	}
	if slices.ContainsFunc(c.Keys, func(key string) bool { return key == "" || key != strings.TrimSpace(key) || strings.Contains(key, ",") }) {
		return errors.New("a partition's key cannot be empty, have a comma, or begin or end with a space")
	}
	body := schema.SuperStreamBody{Keys: c.Keys}
	if c.Partitions != nil {
		body.Partitions = new(schema.Integer(*c.Partitions))
	}
	for name, value := range arguments.All() { // in the only form that RabbitMQ reads here
		body.Arguments = body.Arguments.Append(strings.TrimPrefix(string(name), "x-"), field.String(value.String()))
	}
	return r.put(at("stream", "super-streams", r.vhost(), c.Name), body)
}

type streamOffsets struct {
	Name string `arg:"" help:"The stream."`
}

func (*streamOffsets) Help() string {
	return `'leveret consumer list' has the lag of each running consumer, named or not.

Example:
  leveret stream offsets events`
}

func (c *streamOffsets) Run(r *remote) error {
	var o schema.StoredOffset
	return r.list(at("queues", r.vhost(), c.Name, "offsets"), &o, []column{{"NAME", &o.Name}, {"NEXT", &o.Next}, {"LAG", &o.Lag}, {"CONSUMERS", &o.Consumers}})
}

type streamSetOffset struct {
	Name     string      `arg:"" help:"The stream."`
	Consumer string      `arg:"" help:"The name that the offset is stored under."`
	Offset   streamStart `arg:"" help:"Where to go on: first, last, next, an offset, a time, or an age such as 2h."`
}

func (*streamSetOffset) Help() string {
	return `Stop the consumers of that name first.

Examples:
  leveret stream set-offset events billing first
  leveret stream set-offset events billing 2h`
}

func (c *streamSetOffset) Run(r *remote) error {
	return r.put(at("queues", r.vhost(), c.Name, "offsets", c.Consumer), schema.OffsetBody{Offset: schema.Start(c.Offset.text)})
}

type streamDeleteOffset struct {
	Name     string `arg:"" help:"The stream."`
	Consumer string `arg:"" help:"The name that the offset is stored under."`
}

func (*streamDeleteOffset) Help() string {
	return `The next consumer of that name begins where it asks to.

Example:
  leveret stream delete-offset events billing`
}

func (c *streamDeleteOffset) Run(r *remote) error {
	return r.delete(at("queues", r.vhost(), c.Name, "offsets", c.Consumer))
}
