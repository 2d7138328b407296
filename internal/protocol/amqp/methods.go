package amqp

import (
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// The classes of methods that topology.go serves.
const classExchange, classQueue = 40, 50

func (ch *channel) serveMethod(method wire.Method) error {
	switch method.(type) {
	case *wire.BasicReject, *wire.BasicNack, *wire.BasicCancel: // these may belong to a run of refusals, which Apply would end
	default:
		ch.conn.core.Apply() // what came before it takes effect before it is answered
	}
	switch method.ID().Class() {
	case classExchange:
		return ch.serveExchange(method)
	case classQueue:
		return ch.serveQueue(method)
	}
	switch m := method.(type) {
	case *wire.ChannelOpen:
		return wire.Errorf(wire.ChannelError, "second 'channel.open' seen")
	case *wire.ChannelClose:
		ch.core.Close()
		ch.forget()
		return ch.answer(nil, false, &wire.ChannelCloseOk{})
	case *wire.ChannelFlow:
		return ch.answer(unbuiltIf(!m.Active, "active=false"), false, &wire.ChannelFlowOk{Active: true})
	case *wire.ConfirmSelect:
		if ch.core.Transactional() {
			return fault.New(fault.PreconditionFailed, "cannot switch from tx to confirm mode")
		}
		ch.confirming = true
		ch.core.NoteConfirming()
		return ch.answer(nil, m.NoWait, &wire.ConfirmSelectOk{})
	case *wire.TxSelect:
		if ch.confirming {
			return fault.New(fault.PreconditionFailed, "cannot switch from confirm to tx mode")
		}
		ch.core.SelectTransactions()
		return ch.answer(nil, false, &wire.TxSelectOk{})
	case *wire.TxCommit:
		return ch.answer(ch.core.Commit(), false, &wire.TxCommitOk{})
	case *wire.TxRollback:
		return ch.answer(ch.core.Rollback(), false, &wire.TxRollbackOk{})
	default:
		return ch.serveBasic(method)
	}
}

func (ch *channel) serveBasic(method wire.Method) error {
	switch m := method.(type) {
	case *wire.BasicQos:
		if m.PrefetchSize != 0 {
			return fault.New(fault.NotImplemented, "prefetch_size!=0 (%d)", m.PrefetchSize)
		}
		ch.core.SetPrefetch(int(m.PrefetchCount), m.Global)
		return ch.answer(nil, false, &wire.BasicQosOk{})
	case *wire.BasicConsume:
		return ch.withQueue(m.Queue, func(name string) error {
			spec := session.ConsumerSpec{Queue: name, Tag: m.ConsumerTag, AutoAck: m.NoAck, Exclusive: m.Exclusive, Arguments: m.Arguments}
			return ch.core.Consume(ch.conn.vhost, spec, func(tag string) {
				if !m.NoWait {
					ch.send(&wire.BasicConsumeOk{ConsumerTag: tag})
				}
			})
		})
	case *wire.BasicCancel:
		ch.core.Cancel(m.ConsumerTag)
		return ch.answer(nil, m.NoWait, &wire.BasicCancelOk{ConsumerTag: m.ConsumerTag})
	case *wire.BasicCancelOk: // some clients answer a cancel notice
		return nil
	case *wire.BasicGet:
		return ch.withQueue(m.Queue, func(name string) error { return ch.get(name, m.NoAck) })
	case *wire.BasicNack:
		return ch.core.Settle(m.DeliveryTag, m.Multiple, refusal(m.Requeue))
	case *wire.BasicReject:
		return ch.core.Settle(m.DeliveryTag, false, refusal(m.Requeue))
	case *wire.BasicRecover:
		return ch.recover(m.Requeue, false)
	case *wire.BasicRecoverAsync:
		return ch.recover(m.Requeue, true)
	default:
		return unexpected(method)
	}
}

func (ch *channel) get(queue string, noAck bool) error {
	got, err := ch.core.Pull(ch.conn.vhost, queue, noAck, func(d session.Delivery, remaining int) {
		head := d.Head()
		ch.conn.Append(func(b []byte) []byte {
			b = wire.AppendMethod(ch.appendOrigin(b, head), ch.id, &wire.BasicGetOk{
				DeliveryTag: d.Tag, Redelivered: d.Redelivered, MessageCount: uint32(remaining),
				Exchange: string(head.Exchange()), RoutingKey: string(head.RoutingKey()),
			})
			return ch.appendContent(b, head, d.Body())
		})
	})
	return ch.answer(err, got, &wire.BasicGetEmpty{})
}

// recover answers first, as RabbitMQ does, so that the redeliveries follow the answer.
func (ch *channel) recover(requeue, async bool) error {
	err := ch.answer(unbuiltIf(!requeue, "requeue=false"), async, &wire.BasicRecoverOk{})
	if err == nil {
		ch.core.Recover()
	}
	return err
}

func refusal(requeue bool) session.Outcome {
	if requeue {
		return session.Requeue
	}
	return session.Reject
}

func unbuiltIf(asked bool, what string) error {
	if asked {
		return fault.New(fault.NotImplemented, "%s", what)
	}
	return nil
}

func unexpected(m wire.Method) error {
	return wire.Errorf(wire.CommandInvalid, "unimplemented method: a client does not send %s on a channel", m.ID())
}
