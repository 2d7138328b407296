package definitions

import (
	"fmt"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/route"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

const whyReserved = "names that start with " + reservedPrefix + " are reserved"

// isReserved spares server-named queues, whose messages may have to be moved here.
func isReserved(queue string) bool {
	return strings.HasPrefix(queue, reservedPrefix) && !strings.HasPrefix(queue, serverPrefix)
}

func (t *translation) exchange(x exchange) {
	vhost := t.locate("exchange", x.Name, x.VHost)
	if x.Name == spec.EventExchange.Name && t.ownExport {
		t.turnOnEvents(vhost)
	}
	if x.Name == "" || strings.HasPrefix(x.Name, reservedPrefix) {
		if !spec.IsBuiltinExchange(x.Name) && !strings.HasPrefix(x.Name, "amq.rabbitmq.") { // each broker makes its own
			t.warnings.ignore(label("exchange", x.Name, vhost), "exchange", whyReserved)
		}
		return
	}
	declared := spec.Exchange{
		Name: x.Name, Type: x.Type, Durable: x.Durable == nil || bool(*x.Durable),
		AutoDelete: bool(x.AutoDelete), Internal: bool(x.Internal), Arguments: x.Arguments,
	}
	t.warnOfUnread("exchange", x.Name, vhost, declared.UnreadArguments())
	t.Exchanges = append(t.Exchanges, admin.In[spec.Exchange]{VHost: vhost, Spec: declared})
}

func (t *translation) queue(q queue) {
	vhost := t.locate("queue", q.Name, q.VHost)
	if isReserved(q.Name) {
		t.warnings.ignore(label("queue", q.Name, vhost), "queue", whyReserved)
		return
	}
	q.Arguments = slices.Concat(q.Arguments, q.OwnArguments)
	durable := q.Durable == nil || *q.Durable
	kind := classic
	if argument, typed := q.Arguments.Get(argQueueType); typed {
		kind = string(argument.Data)
	} else if durable && !q.AutoDelete {
		kind = t.defaultQueueType(vhost)
	}
	if said := QueueType(q.Type); said != "" && said != kind {
		t.warnings.ignore("member 'type' of "+label("queue", q.Name, vhost), "type", "only the argument "+argQueueType+" sets a queue's type")
	}
	if _, outlivesOwner := q.Arguments.Get("x-on-owner-exit"); q.Exclusive && !outlivesOwner {
		t.warnings.ignore("member 'exclusive' of "+label("queue", q.Name, vhost), "exclusive", "without x-on-owner-exit, the queue is open to all")
		q.Exclusive = false
	}
	declared := spec.Queue{Name: q.Name, Durable: durable, AutoDelete: q.AutoDelete, Exclusive: q.Exclusive, Arguments: q.Arguments}
	t.warnOfUnread("queue", q.Name, vhost, declared.UnreadArguments())
	t.Queues = append(t.Queues, admin.In[spec.Queue]{VHost: vhost, Spec: declared})
}

func (t *translation) binding(b binding) {
	vhost := t.locate("the binding of", b.Destination, b.VHost)
	switch {
	case b.Source == "" && !b.toExchange() && b.Key == b.Destination: // every queue has this one
	case b.Source == "":
		t.warnings.ignore(label("a binding of", b.Destination, vhost), "binding", "the default exchange takes no bindings")
	case !b.toExchange() && isReserved(b.Destination):
		t.warnings.ignore(label("a binding of", b.Destination, vhost), "binding", whyReserved)
	default:
		if b.Source == spec.EventExchange.Name { // RabbitMQ's export has its bindings, and not the exchange
			t.turnOnEvents(vhost)
		}
		t.Bindings = append(t.Bindings, admin.In[spec.Binding]{VHost: vhost, Spec: spec.Binding{
			Source: b.Source, Destination: b.Destination, ToExchange: b.toExchange(), Key: b.Key, Arguments: b.Arguments,
		}})
	}
}

// turnOnEvents adds the event exchange to a virtual host, unless it is there.
func (t *translation) turnOnEvents(vhost string) {
	name := spec.EventExchange.Name
	if v := t.broker.Hosts.Find(vhost); t.eventsIn[vhost] || v != nil && v.FindExchange(name) != nil {
		return
	}
	t.eventsIn[vhost] = true
	t.Exchanges = append(t.Exchanges, admin.In[spec.Exchange]{VHost: vhost, Spec: spec.EventExchange})
	t.warnings.add(label("exchange", name, vhost), "the file turns it on, so whoever may read from it learns what happens in every virtual host")
}

// hashes reports whether an exchange routes by consistent hashing, at once or after a delay.
func hashes(x spec.Exchange) bool {
	delayed, _ := x.Arguments.Get("x-delayed-type")
	return x.Type == string(route.ConsistentHash) || x.Type == "x-delayed-message" && string(delayed.Data) == string(route.ConsistentHash)
}

// warnOfHashing names each exchange that would send a key's new messages to
// another queue than the one where its old messages wait.
func (t *translation) warnOfHashing() {
	type place struct{ vhost, exchange string }
	destinations := map[place][]string{}
	for _, x := range t.Exchanges {
		if hashes(x.Spec) {
			destinations[place{x.VHost, x.Spec.Name}] = nil
		}
	}
	for _, b := range t.Bindings {
		source, name := place{b.VHost, b.Spec.Source}, fault.Quote(b.Spec.Destination)
		if b.Spec.ToExchange {
			name = "those behind exchange " + name
		}
		if names, hashed := destinations[source]; hashed {
			destinations[source] = append(names, name)
		}
	}
	for _, x := range t.Exchanges {
		if hashes(x.Spec) {
			t.warnings.add(label("exchange", x.Spec.Name, x.VHost), "consistent hashing places keys in other queues than RabbitMQ does; "+
				"to keep each key's order, drain its queues in RabbitMQ before you publish here"+listed(destinations[place{x.VHost, x.Spec.Name}]))
		}
	}
}

func listed(names []string) string {
	const shown = 10
	switch {
	case len(names) == 0:
		return ""
	case len(names) > shown:
		return fmt.Sprintf(": %s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return ": " + strings.Join(names, ", ")
}
