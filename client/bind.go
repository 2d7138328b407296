package client

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// A Binding leads from an exchange to a queue, or to another exchange.
type Binding struct {
	Exchange   string
	Queue      string
	ToExchange string // in place of Queue
	Key        string
	Args       Table // what a headers exchange matches
}

// A binding is a Binding that can be compared, and that shares no memory with
// the application.
type binding struct {
	from, to node
	key      string
	args     string // an encoded pb.Table, sorted by name as the broker compares it
}

// A node is an end of a binding.
type node struct {
	name    string
	isQueue bool
}

func (b Binding) freeze() (binding, error) {
	frozen := binding{from: node{name: b.Exchange}, to: node{b.Queue, true}, key: b.Key}
	if b.ToExchange != "" {
		frozen.to = node{name: b.ToExchange}
	}
	if (b.Queue == "") == (b.ToExchange == "") {
		return frozen, errors.New("leveret: a Binding needs exactly one of Queue and ToExchange")
	}
	if err := b.Args.check(); err != nil {
		return frozen, err
	}
	sorted := slices.SortedStableFunc(slices.Values(b.Args), func(x, y Field) int { return strings.Compare(x.Name, y.Name) })
	args, err := proto.MarshalOptions{Deterministic: true}.Marshal(encodeTable(sorted))
	frozen.args = string(args)
	return frozen, err
}

func (b binding) arguments() *pb.Table {
	var args pb.Table
	_ = proto.Unmarshal([]byte(b.args), &args) // freeze wrote these bytes
	return &args
}

// Bind adds a binding. Adding one that exists does nothing.
func (ch *Channel) Bind(ctx context.Context, b Binding) error {
	frozen, err := b.freeze()
	if err != nil {
		return err
	}
	k := ch.bindCall(frozen)
	k.accepted = func(*link, *pb.Response) { ch.declared().addBinding(frozen) }
	return ch.do(ctx, k)
}

func (ch *Channel) bindCall(b binding) call {
	id := ch.conn.nextID()
	if !b.to.isQueue {
		r := &pb.BindExchangeRequest{
			ReqId: id, ChannelId: ch.id, VhostName: ch.vhost,
			SourceName: b.from.name, DestinationName: b.to.name, BindingKey: []byte(b.key), Arguments: b.arguments(),
		}
		return call{id: id, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_BindExchange{BindExchange: r}}}
	}
	r := &pb.BindRequest{
		ReqId: id, ChannelId: ch.id, VhostName: ch.vhost,
		ExchangeName: b.from.name, QueueName: b.to.name, BindingKey: b.key, Arguments: b.arguments(),
	}
	if !utf8.ValidString(b.key) {
		r.BindingKey, r.RawBindingKey = "", []byte(b.key)
	}
	return call{id: id, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_Bind{Bind: r}}}
}

// Unbind removes a binding.
func (ch *Channel) Unbind(ctx context.Context, b Binding) error {
	frozen, err := b.freeze()
	if err != nil {
		return err
	}
	k := ch.unbindCall(frozen, append([]byte{}, b.Key...), frozen.arguments())
	k.accepted = func(*link, *pb.Response) { ch.declared().forgetBinding(frozen) }
	return ch.do(ctx, k)
}

// UnbindAll removes every binding between b's two ends, whatever its key and
// arguments.
func (ch *Channel) UnbindAll(ctx context.Context, b Binding) error {
	frozen, err := b.freeze()
	if err != nil {
		return err
	}
	k := ch.unbindCall(frozen, nil, nil)
	k.accepted = func(*link, *pb.Response) { ch.declared().forgetBetween(frozen.from, frozen.to) }
	return ch.do(ctx, k)
}

func (ch *Channel) unbindCall(b binding, key []byte, args *pb.Table) call {
	id := ch.conn.nextID()
	if !b.to.isQueue {
		r := &pb.UnbindExchangeRequest{
			ReqId: id, ChannelId: ch.id, VhostName: ch.vhost,
			SourceName: b.from.name, DestinationName: b.to.name, BindingKey: key, Arguments: args,
		}
		return call{id: id, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_UnbindExchange{UnbindExchange: r}}}
	}
	r := &pb.UnbindRequest{
		ReqId: id, ChannelId: ch.id, VhostName: ch.vhost,
		ExchangeName: b.from.name, QueueName: b.to.name, BindingKey: key, Arguments: args,
	}
	return call{id: id, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_Unbind{Unbind: r}}}
}
