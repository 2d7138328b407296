package native

import (
	"errors"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// A request has the three fields that nearly all start with.
type request interface {
	GetReqId() string
	GetChannelId() string
	GetVhostName() string
}

// errAnswered is returned for a request whose response has been written, or is not wanted.
var errAnswered = errors.New("answered")

// serve carries out what an envelope asks. An error closes the connection.
func (c *connection) serve(e *pb.ClientEnvelope) error {
	switch k := e.Kind.(type) {
	case *pb.ClientEnvelope_Publish:
		return c.publish(publicationOf(k.Publish))
	case *pb.ClientEnvelope_Ack:
		return c.answer(k.Ack, nil, func() error { return c.settle(k.Ack, session.Ack) })
	case *pb.ClientEnvelope_Reject:
		outcome := session.Reject
		if k.Reject.Requeue {
			outcome = session.Requeue
		}
		return c.answer(k.Reject, nil, func() error { return c.settle(k.Reject, outcome) })
	case *pb.ClientEnvelope_Grant:
		return onChannel(c, k.Grant, (*channel).grant)
	case *pb.ClientEnvelope_Release:
		return onChannel(c, k.Release, (*channel).release)
	case *pb.ClientEnvelope_Pull:
		return inVHost(c, k.Pull, (*channel).pull)
	case *pb.ClientEnvelope_Consume:
		return inVHost(c, k.Consume, (*channel).consume)
	case *pb.ClientEnvelope_Cancel:
		return onChannel(c, k.Cancel, (*channel).cancel)
	case *pb.ClientEnvelope_SetPrefetch:
		return onChannel(c, k.SetPrefetch, func(ch *channel, r *pb.SetPrefetchRequest) error {
			ch.core.SetPrefetch(count(r.Count), r.ChannelWide)
			return nil
		})
	case *pb.ClientEnvelope_TxSelect:
		return onChannel(c, k.TxSelect, func(ch *channel, _ *pb.TxSelectRequest) error { ch.core.SelectTransactions(); return nil })
	case *pb.ClientEnvelope_TxCommit:
		return onChannel(c, k.TxCommit, func(ch *channel, _ *pb.TxCommitRequest) error { return ch.core.Commit() })
	case *pb.ClientEnvelope_TxRollback:
		return onChannel(c, k.TxRollback, func(ch *channel, _ *pb.TxRollbackRequest) error { return ch.core.Rollback() })
	case *pb.ClientEnvelope_OpenChannel:
		return c.answer(k.OpenChannel, nil, func() error { return c.openChannel(k.OpenChannel) })
	case *pb.ClientEnvelope_CloseChannel:
		return onChannel(c, k.CloseChannel, func(ch *channel, _ *pb.CloseChannelRequest) error { ch.close(); return nil })
	case *pb.ClientEnvelope_DeclareVhost:
		return c.answer(k.DeclareVhost, nil, func() error { return c.server.broker.Admin.DeclareVHost(c.core, k.DeclareVhost.VhostName) })
	case *pb.ClientEnvelope_EraseVhost:
		return c.answer(k.EraseVhost, nil, func() error { return c.server.broker.Admin.EraseVHost(c.core, k.EraseVhost.VhostName) })
	case *pb.ClientEnvelope_DeclareExchange:
		return inVHost(c, k.DeclareExchange, (*channel).declareExchange)
	case *pb.ClientEnvelope_EraseExchange:
		return inVHost(c, k.EraseExchange, (*channel).eraseExchange)
	case *pb.ClientEnvelope_DeclareQueue:
		return inVHost(c, k.DeclareQueue, (*channel).declareQueue)
	case *pb.ClientEnvelope_EraseQueue:
		return inVHost(c, k.EraseQueue, (*channel).eraseQueue)
	case *pb.ClientEnvelope_PurgeQueue:
		return inVHost(c, k.PurgeQueue, (*channel).purgeQueue)
	case *pb.ClientEnvelope_Bind:
		return inVHost(c, k.Bind, (*channel).bind)
	case *pb.ClientEnvelope_Unbind:
		return inVHost(c, k.Unbind, (*channel).unbind)
	case *pb.ClientEnvelope_BindExchange:
		return inVHost(c, k.BindExchange, (*channel).bindExchange)
	case *pb.ClientEnvelope_UnbindExchange:
		return inVHost(c, k.UnbindExchange, (*channel).unbindExchange)
	case *pb.ClientEnvelope_UpdateSecret:
		return c.updateSecret(k.UpdateSecret)
	case *pb.ClientEnvelope_Heartbeat:
		return nil
	case *pb.ClientEnvelope_CloseConnection:
		c.closeID = k.CloseConnection.ReqId
		c.core.AwaitConfirms()
		return driver.ErrClientClosed
	case *pb.ClientEnvelope_OpenConnection:
		return refuse(commandInvalid, "the connection is already open")
	}
	return fault.New(fault.NotImplemented, "the envelope holds no request that version %d of the protocol has", protocolVersion)
}

// checkIDs bounds what a response must repeat, and so cannot be answered with one.
func checkIDs(r request) error { return checkIDSizes(len(r.GetReqId()), len(r.GetChannelId())) }

func checkIDSizes(reqID, channelID int) error {
	if size := max(reqID, channelID); size > maxShort {
		return refuse(syntaxError, "a req_id or channel_id is at most %d bytes, not %d", maxShort, size)
	}
	return nil
}

// answer does a request's work, and responds with its outcome. The work may put
// a result in response, unless that is nil.
func (c *connection) answer(r request, response *pb.Response, work func() error) error {
	if err := checkIDs(r); err != nil {
		return err
	}
	if response != nil {
		response.ReqId, response.ChannelId = r.GetReqId(), r.GetChannelId()
	}
	err := work()
	if errors.Is(err, errAnswered) {
		return nil
	}
	if err != nil && c.Cause() != nil {
		return c.Cause() // it may have cut the work short, so the outcome is not known
	}
	if response == nil || err != nil {
		response = &pb.Response{ReqId: r.GetReqId(), ChannelId: r.GetChannelId()}
	}
	c.respond(response, err)
	return nil
}

// onChannel answers a request that needs an open channel.
func onChannel[R request](c *connection, r R, work func(*channel, R) error) error {
	return c.answer(r, nil, func() error {
		ch, err := c.channel(r.GetChannelId())
		if err != nil {
			return err
		}
		return work(ch, r)
	})
}

// inVHost answers a request that also needs a virtual host.
func inVHost[R request](c *connection, r R, work func(*channel, *topology.VHost, R, *pb.Response) error) error {
	response := new(pb.Response)
	return c.answer(r, response, func() error {
		ch, v, err := c.locate(r.GetChannelId(), r.GetVhostName())
		if err != nil {
			return err
		}
		return work(ch, v, r, response)
	})
}
