package amqp

import (
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// A pipelined declaration has come with others, before the client has had their answers.
type pipelined struct {
	topology.Declaration
	channel *channel
	noWait  bool
	end     int // of its frame, in the input
}

func declares(id wire.MethodID) bool {
	return id == wire.QueueDeclareID || id == wire.QueueBindID || id == wire.ExchangeDeclareID || id == wire.ExchangeBindID
}

// serveDeclarations makes the objects of the declarations that input begins with, with one commit, and
// returns how many bytes that were. It leaves whatever is not new, or is refused, to be served by itself.
func (c *connection) serveDeclarations(input []byte) (used int) {
	var read []pipelined
	created := c.core.In(c.vhost).Create(func(yield func(topology.Declaration) bool) {
		for i, at := 0, 0; ; i++ {
			if i == len(read) {
				next, ok := c.readDeclaration(input, at)
				if !ok {
					return
				}
				read = append(read, next)
			}
			if at = read[i].end; !yield(read[i].Declaration) {
				return
			}
		}
	})
	for _, d := range read[:created] {
		d.answer()
		used = d.end
	}
	return used
}

func (c *connection) readDeclaration(input []byte, at int) (d pipelined, ok bool) {
	f, size, err := wire.ParseFrame(input[at:], c.frameMax)
	d.channel, d.end = c.channels[f.Channel], at+size
	if err != nil || f.Type != wire.FrameMethod || !declares(wire.IDOf(f.Payload)) || d.channel == nil || d.channel.closing || d.channel.expected != 0 {
		return d, false
	}
	method, _ := wire.Decode(f.Payload)
	switch m := method.(type) {
	case *wire.QueueDeclare:
		d.Queue, d.noWait, ok = new(queueOf(m)), m.NoWait, !m.Passive
	case *wire.ExchangeDeclare:
		d.Exchange, d.noWait, ok = new(exchangeOf(m)), m.NoWait, !m.Passive
	case *wire.QueueBind: // an empty name means the last queue, which may be among these
		d.Binding, d.noWait, ok = new(bindingOf(m.Exchange, m.Queue, false, m.RoutingKey, m.Arguments)), m.NoWait, oneLine(m.Queue) != ""
	case *wire.ExchangeBind:
		d.Binding, d.noWait, ok = new(bindingOf(m.Source, m.Destination, true, m.RoutingKey, m.Arguments)), m.NoWait, true
	}
	return d, ok
}

func (d *pipelined) answer() {
	var reply wire.Method
	switch {
	case d.Queue != nil:
		d.channel.lastQueue, reply = d.Queue.Name, &wire.QueueDeclareOk{Queue: d.Queue.Name}
	case d.Exchange != nil:
		reply = &wire.ExchangeDeclareOk{}
	case d.Binding.ToExchange:
		reply = &wire.ExchangeBindOk{}
	default:
		reply = &wire.QueueBindOk{}
	}
	if !d.noWait {
		d.channel.send(reply)
	}
}

// pipelinePause is how many declarations are served by themselves after one that needed
// no commit. Such as those come in runs, and looking ahead decodes each a second time.
const pipelinePause = 8

func (c *connection) mayPipeline() bool {
	c.unpipelined = max(0, c.unpipelined-1)
	return c.unpipelined == 0
}
