package session

import (
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// audit records that messages left a queue or an exchange. If none did, it records only an operator's purge.
func (s Scope) audit(action events.Action, kind spec.Kind, name string, messages int, details string) {
	e := s.vhost.Event(kind, name, action, &s.conn.actor.Effects)
	e.Messages, e.Details = messages, details
	if messages > 0 || action == events.Purged && e.IsOperator() {
		s.conn.env.Events.Audit(e)
	}
}

func (s Scope) auditMove(step topology.MoveSpec, moved int) {
	s.audit(events.Moved, spec.KindQueue, step.From, moved, destinationOf(step))
}

func destinationOf(move topology.MoveSpec) string {
	if move.ToOrigin {
		return "back to the queues that they died in"
	}
	return "to queue " + fault.Quote(move.To)
}

// AuditTaken records that an operator has pulled messages from a queue, and settled them for good.
func (s Scope) AuditTaken(queue string, messages int, outcome Outcome) {
	details := "acknowledged"
	if outcome == Reject {
		details = "rejected"
	}
	s.audit(events.Taken, spec.KindQueue, queue, messages, details)
}

// AuditDropped records that a message which an exchange held was deleted.
func (s Scope) AuditDropped(exchange, which string) {
	s.audit(events.Purged, spec.KindExchange, exchange, 1, which)
}
