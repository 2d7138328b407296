package metrics

import "github.com/leveret-mq/leveret/internal/core/session"

// linkSums are those of AMQP 1.0. Its connections and sessions count among all connections and channels too.
type linkSums struct{ sessions, incoming, outgoing, starved int64 }

func (s *linkSums) add(ch *session.Channel) {
	d, ok := ch.Session()
	if ok {
		s.sessions++
	}
	for _, l := range d.Links {
		if l.Incoming {
			s.incoming++
			continue
		}
		s.outgoing++
		if l.Consumer != nil && l.Credit == 0 {
			s.starved++
		}
	}
}

func (s *linkSums) write(w *textWriter) {
	w.gauge("leveret_amqp10_sessions", "Open sessions of AMQP 1.0.", s.sessions)
	w.gauge("leveret_amqp10_incoming_links", "Links on which a client sends.", s.incoming)
	w.gauge("leveret_amqp10_outgoing_links", "Links on which a client receives.", s.outgoing)
	w.gauge("leveret_amqp10_consumers_without_credit", "Links to queues whose client has given them no credit.", s.starved)
}
