package console

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/management/api"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

type connectionRow struct {
	session.ConnectionDetails
	connection *session.Connection
}

func describeConnection(c *session.Connection) *connectionRow { return &connectionRow{c.Details(), c} }

func (c *connectionRow) property(name string) string {
	value, _ := c.Properties.Get(name)
	text, _ := value.AsString()
	return text
}

// Label is what the client calls itself, or else its address.
func (c *connectionRow) Label() string { return cmp.Or(c.property(schema.ConnectionName), c.Address()) }

func (c *connectionRow) Address() string { return c.Socket.Remote().String() }

func (c *connectionRow) Product() string { return c.property("product") }

func (c *connectionRow) Received() int64 { n, _ := c.Socket.Traffic(); return int64(n) }

func (c *connectionRow) Sent() int64 { _, n := c.Socket.Traffic(); return int64(n) }

func (v *visit) visibleConnections() (rows []*connectionRow) {
	for _, c := range v.broker.Sessions.Connections() {
		if row := describeConnection(c); v.as.Watches(row.User) {
			rows = append(rows, row)
		}
	}
	return rows
}

func (v *visit) connections() error {
	l := v.newList()
	rows := pageOf(l, entriesOf(v.visibleConnections(), func(c *connectionRow) (entry[*connectionRow], bool) {
		e := entry[*connectionRow]{object: c, name: c.Label(), within: c.Name}
		switch l.Sort {
		case "channels":
			e.number = float64(c.Channels)
		case "consumers":
			e.number = float64(c.Consumers)
		case "received":
			e.number = float64(c.Received())
		case "sent":
			e.number = float64(c.Sent())
		case "since":
			e.number = float64(c.Since.UnixMilli())
		}
		return e, l.covers(c.VHost) && l.matches(c.texts()...)
	}), same)
	return v.show(page{template: "connections", Title: "Connections", Section: "connections", Live: true, Data: table[*connectionRow]{list: l, Rows: rows}})
}

func (v *visit) findConnection() (*connectionRow, error) {
	all := v.visibleConnections()
	if i := slices.IndexFunc(all, func(c *connectionRow) bool { return c.Name == v.get("name") }); i >= 0 {
		return all[i], nil
	}
	return nil, notFound("open connection", v.get("name"))
}

func (v *visit) connection() error {
	c, err := v.findConnection()
	if err != nil {
		return err
	}
	channels := c.connection.Channels()
	return v.show(page{template: "connection", Title: c.Label(), Section: "connections", Live: true, Data: struct {
		*connectionRow
		Closable      bool
		ChannelTable  table[*channelRow]
		ConsumerTable excerpt[*consumerRow]
	}{c, v.mayClose(c), v.channelTable([]*connectionRow{c}), v.someConsumers(v.consumersOn(channels), link("consumers", "q", c.Address()))}})
}

func (v *visit) mayClose(c *connectionRow) bool {
	return c.User == v.session.user.Name || v.session.user.Is(auth.Administrator)
}

func (v *visit) askClose() error {
	c, err := v.findConnection()
	if err != nil {
		return err
	}
	held := 0
	for _, ch := range c.connection.Channels() {
		held += ch.Details().Unacked
	}
	return v.showForm("connections", form{Title: "Close connection", Subject: c.Label(), Dangerous: true,
		Intro:  "Its unacknowledged messages are requeued, and its exclusive queues deleted or parked. The client may connect again.",
		Facts:  []pair{{"Channels", count(c.Channels)}, {"Consumers", count(c.Consumers)}, {"Unacked messages", count(held)}},
		Groups: fields(input{Name: "reason", Label: "Reason", Value: "Closed from the console", Help: "The client is told this."}),
		Back:   link("connection", "name", c.Name), Submit: "Close connection"})
}

func (v *visit) closeConnection() error {
	c, err := v.findConnection()
	if err != nil {
		return err
	}
	err = v.as.Do(new(reply), api.Call{Route: apiCloseConnection, Names: []string{c.Name}, Header: http.Header{"X-Reason": {v.get("reason")}}})
	return v.done(err, link("connections"), "Closed connection %s.", quote(c.Label()))
}
