package topology

import (
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// Event begins an event about something in the virtual host, which it puts down to the actor of fx.
func (v *VHost) Event(kind spec.Kind, name string, action events.Action, fx *queue.Effects) events.Event {
	e := events.Event{VHost: v.name, VHostID: v.id, Kind: kind, Name: name, Action: action}
	if fx.Actor != nil {
		e.Actor = *fx.Actor
	}
	return e
}

// logEvent logs what happened to a queue or an exchange.
func (v *VHost) logEvent(about *endpoint, action events.Action, why events.Rule, fx *queue.Effects) {
	e := v.Event(about.kind(), about.name, action, fx)
	e.Rule, e.Messages = why, about.heldMessages()
	stored := about.id != 0
	// A client that deletes an empty temporary queue only tidies up.
	removed := why == events.ByRequest && (stored || e.Messages > 0 || e.IsOperator())
	if removed || about.name == spec.EventExchange.Name {
		v.env.Events.Audit(e)
	} else {
		v.env.Events.Add(e, stored)
	}
}
