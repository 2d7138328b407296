package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/management/schema"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

type consume struct {
	Queue  string `arg:"" help:"The queue."`
	Count  *uint  `short:"n" placeholder:"N" help:"Stop after this many messages."`
	Follow bool   `short:"f" help:"Be a consumer, and wait for more."`
	Raw    bool   `help:"Write bodies byte for byte, with nothing between them. Not to a terminal."`

	Offset *streamStart `group:"Streams" placeholder:"START" help:"Read a stream from here: first, last, next, an offset, a time, or an age such as 2h."`
	Name   string       `group:"Streams" placeholder:"NAME" help:"Read a stream under a name, whose offset the broker keeps. --offset then counts only the first time, and is first by default."`

	AllowDelete bool `help:"Follow even an auto-delete queue, which goes with its messages when its last consumer leaves."`
	AckUnread   bool `help:"Ack a message once it is in a pipe, though the reader may never read it. Only Linux can use a pipe without this."`

	AMQP   amqpFlag `embed:"" group:"Broker"`
	Remote remote   `embed:"" group:"Broker"`
}

func (*consume) Help() string {
	return `Prints a line for each message, with control characters spelled out, until the queue is empty.
A message is acked only once it is written, so an interruption leaves the rest in the queue.
A stream needs --offset or --name, and keeps its messages.

Examples:
  leveret consume orders --count 10
  leveret consume orders --follow --json
  leveret consume orders --count 1 --raw > body.bin
  leveret consume events --offset 2h
  leveret consume events --name audit --follow`
}

const consumerTag = "leveret-consume"

func (c *consume) Run(r *remote) error {
	if c.Raw && r.JSON {
		return errors.New("--raw and --json are two formats; keep one")
	}
	if c.AllowDelete && !c.Follow {
		return errors.New("--allow-delete is for --follow")
	}
	if c.Raw && isTerminal(r.stdout) {
		return errors.New("--raw would let a message control the terminal; send the output to a file or a pipe")
	}
	if err := checkQueueNames(c.Queue); err != nil {
		return err
	}
	if !c.AckUnread {
		if err := checkPipe(r.stdout); err != nil {
			return err
		}
	}
	address, err := c.AMQP.address(r)
	if err != nil {
		return err
	}
	if err := c.checkFollow(r, address.VHost); err != nil {
		return err
	}
	conn, err := amqpclient.Dial(r.ctx, address, 1)
	if err != nil {
		return err
	}
	// A closed pipe is then an error, after which the last acks are seen to arrive.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)

	if c.readsStream() {
		err = c.readStream(r, conn, address.VHost)
	} else if err = c.take(r, conn); err != nil && strings.Contains(err.Error(), "basic.get not supported by stream") {
		err = fmt.Errorf("%s is a stream, so say where to begin: --offset first, or --name NAME to go on where that name stopped", fault.Quote(c.Queue))
	}
	if errors.Is(err, context.Canceled) {
		err = errInterrupted
		if c.Follow && c.Count == nil { // the only way that it ends
			err = nil
		}
	}
	return cmp.Or(err, conn.Close())
}

// checkFollow keeps a look at a queue from deleting it.
func (c *consume) checkFollow(r *remote, vhost string) error {
	switch {
	case !c.Follow || c.AllowDelete || c.readsStream():
		return nil
	case c.AMQP.URL != "" && !r.urlGiven: // the default API may be another broker's
		r.say("warning: without --url there is no telling whether the queue is auto-delete; if so, it goes when its last consumer leaves")
		return nil
	}
	return r.refuseAutoDelete(vhost, c.Queue, "--follow")
}

// take holds one message at a time. One fetched ahead would go back as
// redelivered, which counts towards a queue's delivery limit.
func (c *consume) take(r *remote, conn *amqpclient.Conn) error {
	for taken := uint(0); c.Count == nil || taken < *c.Count; taken++ {
		if err := r.ctx.Err(); err != nil {
			return err
		}
		if !c.Follow {
			conn.Send(&wire.BasicGet{Queue: c.Queue})
		} else if taken == 0 {
			conn.Send(&wire.BasicQos{PrefetchCount: 1})
			conn.Send(&wire.BasicConsume{Queue: c.Queue, ConsumerTag: consumerTag})
		}
		d, err := nextDelivery(r.ctx, conn)
		if d == nil {
			return err
		}
		if err := c.print(r, d); err != nil {
			return fmt.Errorf("after %d messages: %w; the rest are still in the queue", taken, err)
		}
		if c.Follow && c.Count != nil && taken+1 == *c.Count {
			conn.Send(&wire.BasicCancel{ConsumerTag: consumerTag, NoWait: true})
		}
		conn.Send(&wire.BasicAck{DeliveryTag: d.tag})
	}
	return nil
}

// printedProperties are those of a line of --json. Unlike the API's, they leave out what is zero.
type printedProperties struct {
	ContentType     string      `json:"content_type,omitempty"`
	ContentEncoding string      `json:"content_encoding,omitempty"`
	Priority        uint8       `json:"priority,omitempty"`
	CorrelationID   string      `json:"correlation_id,omitempty"`
	ReplyTo         string      `json:"reply_to,omitempty"`
	Expiration      string      `json:"expiration,omitempty"`
	MessageID       string      `json:"message_id,omitempty"`
	Timestamp       uint64      `json:"timestamp,omitempty"`
	Type            string      `json:"type,omitempty"`
	AppID           string      `json:"app_id,omitempty"`
	UserID          string      `json:"user_id,omitempty"`
	ClusterID       string      `json:"cluster_id,omitempty"`
	DeliveryMode    uint8       `json:"delivery_mode,omitempty"`
	Headers         field.Table `json:"headers,omitempty"`
}

// A delivery is a message that came over AMQP, and its line of --json.
type delivery struct {
	Exchange    string            `json:"exchange"`
	RoutingKey  string            `json:"routing_key"`
	Redelivered bool              `json:"redelivered"`
	Properties  printedProperties `json:"properties"`
	Payload     string            `json:"payload"`
	Encoding    string            `json:"payload_encoding"`

	tag   uint64
	event amqpclient.Event
}

// nextDelivery returns nil if the queue is empty.
func nextDelivery(ctx context.Context, conn *amqpclient.Conn) (*delivery, error) {
	for {
		e, err := conn.Next(ctx)
		switch m := e.Method.(type) {
		case nil, *wire.BasicGetEmpty:
			return nil, err
		case *wire.BasicCancel:
			return nil, errors.New("the queue was deleted")
		case *wire.BasicGetOk:
			return &delivery{Exchange: m.Exchange, RoutingKey: m.RoutingKey, Redelivered: m.Redelivered, tag: m.DeliveryTag, event: e}, nil
		case *wire.BasicDeliver:
			return &delivery{Exchange: m.Exchange, RoutingKey: m.RoutingKey, Redelivered: m.Redelivered, tag: m.DeliveryTag, event: e}, nil
		}
	}
}

// print returns once the message may be acked.
func (c *consume) print(r *remote, d *delivery) error {
	if err := c.write(r, d); err != nil || c.AckUnread {
		return err
	}
	return awaitReader(r.ctx, r.stdout)
}

func (c *consume) write(r *remote, d *delivery) (err error) {
	body := d.event.Body
	if c.Raw {
		_, err = r.stdout.Write(body)
		return err
	}
	if !r.JSON {
		_, err = fmt.Fprintln(r.stdout, printable(string(body)))
		return err
	}
	var p message.Properties
	if err := p.Parse(d.event.Properties, field.MaxDepth); err != nil {
		return err
	}
	d.Properties = printedProperties{
		ContentType: string(p.ContentType), ContentEncoding: string(p.ContentEncoding), Headers: p.Headers,
		DeliveryMode: p.DeliveryMode, Priority: p.Priority, CorrelationID: string(p.CorrelationID), ReplyTo: string(p.ReplyTo),
		Expiration: string(p.Expiration), MessageID: string(p.MessageID), Timestamp: p.Timestamp, Type: string(p.Type),
		UserID: string(p.UserID), AppID: string(p.AppID), ClusterID: string(p.ClusterID),
	}
	d.Payload, d.Encoding = schema.EncodePayload(body, schema.EncodingAuto)
	return writeJSON(r.stdout, d, "")
}
