package console

import "github.com/leveret-mq/leveret/internal/core/session"

// A sessionLink is a link of AMQP 1.0, on the page of its connection.
type sessionLink struct {
	session.LinkDetails
	Channel uint32
	Shut    bool // an alarm has shut its session's window
}

// Links returns the first of the connection's links, if its protocol has any.
func (c *connectionRow) Links() (e excerpt[sessionLink]) {
	const shown = 100
	for _, ch := range c.connection.Channels() {
		d, _ := ch.Session()
		e.Total += len(d.Links)
		for _, l := range d.Links[:min(len(d.Links), shown-len(e.Rows))] {
			e.Rows = append(e.Rows, sessionLink{l, ch.Details().Number, l.Incoming && d.IncomingWindow == 0})
		}
	}
	return e
}
