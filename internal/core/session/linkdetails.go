package session

// ChannelLinks describe a channel that has links, which AMQP 1.0 calls a session. The windows are in frames.
type ChannelLinks struct {
	HandleMax                                  uint32
	NextIncomingID, IncomingWindow             uint32
	NextOutgoingID                             uint32
	RemoteIncomingWindow, RemoteOutgoingWindow uint32
	Links                                      []LinkDetails // in order of handle
}

// LinkDetails describe a link.
type LinkDetails struct {
	Handle         uint32
	Name, Address  string // the anonymous sender has no address
	Incoming       bool   // the client publishes on it
	SettleMode     string // "unsettled", "settled" or "mixed"
	MaxMessageSize uint64 // 0 for none
	Count, Credit  uint32
	Unconfirmed    int
	Filters        []LinkFilter
	Consumer       *Consumer // nil unless it has one, which then has its count and its credit
}

// A LinkFilter is one that a link's client asked for, and that applies.
type LinkFilter struct{ Name, Descriptor, Value string }

// Session describes the channel, if it has a [LinkOutput].
func (ch *Channel) Session() (d ChannelLinks, ok bool) {
	out, ok := ch.out.(LinkOutput)
	if !ok {
		return d, false
	}
	d = out.Describe()
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	for i := range d.Links {
		if l := &d.Links[i]; l.Consumer != nil {
			credit := l.Consumer.credit()
			l.Count, l.Credit = credit.Count, credit.Left
		}
	}
	return d, true
}
