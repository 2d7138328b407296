package native

import (
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/protocol/native/frame"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// A pipelined declaration has come with others, before the client has had their answers.
type pipelined struct {
	topology.Declaration
	request request
	end     int // of its frame, in the input that follows the first
}

// declarationIn reports false for any other request, and for one that is refused by what it says.
func (c *connection) declarationIn(e *pb.ClientEnvelope) (d pipelined, ok bool) {
	switch k := e.Kind.(type) {
	case *pb.ClientEnvelope_DeclareQueue:
		q, err := queueOf(k.DeclareQueue)
		d.Queue, d.request, ok = &q, k.DeclareQueue, err == nil && !k.DeclareQueue.Passive
	case *pb.ClientEnvelope_DeclareExchange:
		x, err := exchangeOf(k.DeclareExchange)
		d.Exchange, d.request, ok = &x, k.DeclareExchange, err == nil && !k.DeclareExchange.Passive
	case *pb.ClientEnvelope_Bind:
		b, err := bindingOf(k.Bind)
		d.Binding, d.request, ok = &b, k.Bind, err == nil
	}
	return d, ok && checkIDs(d.request) == nil && c.channels[d.request.GetChannelId()] != nil
}

// serveDeclarations makes the objects of a request and of the declarations that follow it in the same virtual host,
// with one commit. It reports whether it has served that request, and how much of the rest of the input.
func (c *connection) serveDeclarations(e *pb.ClientEnvelope, rest []byte) (served bool, used int) {
	first, ok := c.declarationIn(e)
	if !ok {
		return false, 0
	}
	v, err := c.core.VHost(first.request.GetVhostName())
	if err != nil {
		return false, 0
	}
	read := []pipelined{first}
	created := c.core.In(v).Create(func(yield func(topology.Declaration) bool) {
		for i := 0; yield(read[i].Declaration); i++ {
			if i+1 == len(read) {
				next, ok := c.readDeclaration(rest, read[i].end)
				if !ok || next.request.GetVhostName() != v.Name() {
					return
				}
				read = append(read, next)
			}
		}
	})
	for _, d := range read[:created] {
		response := &pb.Response{ReqId: d.request.GetReqId(), ChannelId: d.request.GetChannelId()}
		if d.Queue != nil {
			response.Result = queueResult(topology.QueueInfo{Name: d.Queue.Name})
		}
		c.respond(response, nil)
		used = d.end
	}
	return created > 0, used
}

func (c *connection) readDeclaration(input []byte, at int) (d pipelined, ok bool) {
	at += frame.PrefixSize
	if at > len(input) {
		return d, false
	}
	size := int64(be.Uint32(input[at-frame.PrefixSize:]))
	if size > int64(min(len(input)-at, c.maxOverhead)) {
		return d, false
	}
	e, err := new(decoder).decode(input[at:at+int(size)], c.maxOverhead)
	if err != nil {
		return d, false
	}
	d, ok = c.declarationIn(e)
	d.end = at + int(size)
	return d, ok
}
