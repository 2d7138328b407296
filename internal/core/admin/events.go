package admin

import (
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// Events returns what a user may read of the log and the audit trail, newest first.
// One who does not monitor the broker does not see who else was at work.
func (a *Admin) Events(reader *auth.User, filter events.Filter) (found []events.Event) {
	monitors := reader.Is(auth.Administrator) || reader.Is(auth.Monitoring)
	for _, e := range a.env.Events.NewestFirst(filter) {
		if !a.isVisibleTo(e, reader) {
			continue
		}
		shown := *e
		if !monitors && e.User != reader.Name {
			shown.Actor = spec.Actor{}
		}
		if !filter.Admits(&shown) { // or the filter would tell what is hidden
			continue
		}
		found = append(found, shown)
		if len(found) == filter.Limit {
			break
		}
	}
	return found
}

// isVisibleTo follows who may see the thing itself. What it does not name is for administrators.
func (a *Admin) isVisibleTo(e *events.Event, reader *auth.User) bool {
	if reader.Is(auth.Administrator) {
		return true
	}
	monitors := reader.Is(auth.Monitoring)
	switch e.Kind {
	case spec.KindBroker:
		return true
	case spec.KindMember, spec.KindConnection:
		return monitors
	case spec.KindQueue, spec.KindExchange, spec.KindVHost, spec.KindVHostLimits:
		return monitors || a.mayEnter(e, reader)
	case spec.KindPolicy, spec.KindOperatorPolicy:
		return a.mayEnter(e, reader)
	}
	return false
}

// mayEnter reports whether the reader has a permission in the event's virtual host, and not just in a later one of that name.
func (a *Admin) mayEnter(e *events.Event, reader *auth.User) bool {
	v := a.hosts.Find(e.VHost)
	return v != nil && v.ID() == e.VHostID && reader.In(e.VHost) != nil
}
