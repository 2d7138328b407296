package console

import (
	"fmt"
	"slices"

	"github.com/leveret-mq/leveret/internal/core/session"
)

type channelRow struct {
	session.ChannelDetails
	flow
	Client *connectionRow
}

// Modes are how its client has set the channel up.
func (ch *channelRow) Modes() []string {
	return slices.DeleteFunc([]string{
		badge(ch.Confirming, "confirms"), badge(ch.Transactional, "transaction"),
		badge(ch.Prefetch > 0, "prefetch "+count(ch.Prefetch)), badge(ch.SharedPrefetch > 0, "global prefetch "+count(ch.SharedPrefetch)),
	}, func(mode string) bool { return mode == "" })
}

func (v *visit) channelTable(connections []*connectionRow) table[*channelRow] {
	l := v.newList()
	return table[*channelRow]{list: l, Rows: pageOf(l, func(yield func(entry[*channelRow]) bool) {
		for _, c := range connections {
			if !l.covers(c.VHost) {
				continue
			}
			for _, ch := range c.connection.Channels() {
				d := ch.Details()
				row := &channelRow{d, flowOf(&d.Traffic), c}
				number := map[string]float64{"consumers": float64(d.Consumers), "unacked": float64(d.Unacked),
					"unconfirmed": float64(d.Unconfirmed), "in": row.In, "out": row.Out, "acked": row.Acked}[l.Sort]
				if l.findsChannel(row) && !yield(entry[*channelRow]{row, number, c.Label(), fmt.Sprintf("%s %10d", c.Name, d.Number)}) {
					return
				}
			}
		}
	}, same)}
}

func (v *visit) channels() error {
	return v.show(page{template: "channels", Title: "Channels", Section: "channels", Live: true, Data: v.channelTable(v.visibleConnections())})
}

type consumerRow struct {
	session.ConsumerDetails
	Number         uint32
	SharedPrefetch int // of its channel
	client
}

// A client is a connection that a row refers to.
type client struct {
	Client  *connectionRow
	Watched bool // the user may open its page
}

func (v *visit) clientOf(connection *session.Connection) client {
	c := describeConnection(connection)
	return client{c, v.as.Watches(c.User)}
}

func (v *visit) describeConsumer(k *session.Consumer) *consumerRow {
	d := k.Details()
	ch := d.Channel.Details()
	return &consumerRow{d, ch.Number, ch.SharedPrefetch, v.clientOf(ch.Connection)}
}

// consumersOn returns those in the virtual hosts that the user may look into.
func (v *visit) consumersOn(channels []*session.Channel) (consumers []*session.Consumer) {
	for _, ch := range channels {
		for _, k := range ch.Consumers() {
			if v.as.Sees(k.VHost()) {
				consumers = append(consumers, k)
			}
		}
	}
	return consumers
}

// An excerpt is the first rows of a list that is in full elsewhere.
type excerpt[Row any] struct {
	Rows  []Row
	Total int
	All   string
}

func (v *visit) someConsumers(consumers []*session.Consumer, all string) excerpt[*consumerRow] {
	const shown = 20
	e := excerpt[*consumerRow]{Total: len(consumers), All: all}
	for _, k := range consumers[:min(len(consumers), shown)] {
		e.Rows = append(e.Rows, v.describeConsumer(k))
	}
	return e
}

func (v *visit) consumers() error {
	if _, err := v.scope(); err != nil {
		return err
	}
	l := v.newList()
	rows := pageOf(l, func(yield func(entry[*session.Consumer]) bool) {
		for _, c := range v.broker.Sessions.Connections() {
			name, of := c.Name(), v.clientOf(c)
			for _, k := range v.consumersOn(c.Channels()) {
				found := l.covers(k.VHost()) && l.findsConsumer(k, of)
				if found && !yield(entry[*session.Consumer]{k, 0, k.Queue(), k.Tag() + name}) {
					return
				}
			}
		}
	}, v.describeConsumer)
	return v.show(page{template: "consumers", Title: "Consumers", Section: "consumers", Live: true, Data: table[*consumerRow]{list: l, Rows: rows}})
}
