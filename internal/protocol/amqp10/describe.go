package amqp10

import (
	"cmp"
	"slices"

	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
)

var settleModes = [...]string{wire.Unsettled: "unsettled", wire.Settled: "settled", wire.Mixed: "mixed"}

// Describe implements [session.LinkOutput].
func (ch *channel) Describe() (d session.ChannelLinks) {
	ch.conn.locked(func() {
		d = session.ChannelLinks{
			HandleMax: ch.handleMax, NextIncomingID: ch.nextIncoming, IncomingWindow: ch.incomingWindow(), NextOutgoingID: ch.nextOutgoing,
			RemoteIncomingWindow: ch.peerIncoming, RemoteOutgoingWindow: ch.peerOutgoing,
		}
		for _, l := range ch.links {
			if !l.detached && (l.in == nil || l.in.failure == nil) {
				d.Links = append(d.Links, l.describe())
			}
		}
	})
	slices.SortFunc(d.Links, func(a, b session.LinkDetails) int { return cmp.Compare(a.Handle, b.Handle) })
	return d
}

func (l *link) describe() session.LinkDetails {
	d := session.LinkDetails{
		Handle: l.handle, Name: l.name, Address: l.address, Incoming: l.in != nil, SettleMode: settleModes[min(l.settleMode, wire.Mixed)],
		MaxMessageSize: l.maxMessageSize, Filters: l.filters, Consumer: l.consumer,
	}
	switch in := l.in; {
	case in != nil:
		d.Count, d.Credit = in.shared.count, in.limit-in.shared.count
		d.Unconfirmed = int(in.shared.published - min(in.confirmed, in.shared.published))
	case l.pair != nil:
		d.Count, d.Credit = l.pair.count, l.pair.credit
	}
	return d
}
