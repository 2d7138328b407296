package api

import (
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

func (s *server) listSessions(r *request, connections []*session.Connection) error {
	c := connections[0]
	if c.Actor().Via != spec.ViaAMQP10 {
		return badRequest("only a connection of AMQP 1.0 has sessions, and this one speaks %s", c.Details().Protocol)
	}
	return listing[*session.Channel, schema.Session]{c.Channels(), nil, describeSession}.stream(r)
}

func describeSession(ch *session.Channel) schema.Session {
	channel := ch.Details()
	d, _ := ch.Session()
	row := schema.Session{
		Channel: channel.Number, HandleMax: d.HandleMax, NextIncomingID: d.NextIncomingID, IncomingWindow: d.IncomingWindow,
		NextOutgoingID: d.NextOutgoingID, RemoteIncomingWindow: d.RemoteIncomingWindow, RemoteOutgoingWindow: d.RemoteOutgoingWindow,
		Unsettled: channel.Unacked, IncomingLinks: []schema.IncomingLink{}, OutgoingLinks: []schema.OutgoingLink{},
	}
	for _, l := range d.Links {
		common := schema.SessionLink{Handle: l.Handle, Name: l.Name, Count: l.Count, Credit: l.Credit}
		if l.Incoming {
			in := schema.IncomingLink{SessionLink: common, SettleMode: l.SettleMode, MaxMessageSize: l.MaxMessageSize, Unconfirmed: l.Unconfirmed}
			if l.Address != "" {
				in.Address = &l.Address
			}
			row.IncomingLinks = append(row.IncomingLinks, in)
			continue
		}
		out := schema.OutgoingLink{
			SessionLink: common, Address: l.Address, Settled: l.SettleMode == "settled", MaxMessageSize: schema.SizeLimit(l.MaxMessageSize), Filters: []schema.LinkFilter{},
		}
		if l.Consumer != nil {
			out.Queue = l.Consumer.Queue()
		}
		for _, f := range l.Filters {
			out.Filters = append(out.Filters, schema.LinkFilter(f))
		}
		row.OutgoingLinks = append(row.OutgoingLinks, out)
	}
	return row
}
