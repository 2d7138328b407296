package definitions

import (
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// This file warns of what is imported as it stands, but is likely a slip.

func (t *translation) warnOfUnread(kind, name, vhost string, arguments []spec.UnreadArgument) {
	for _, a := range arguments {
		t.warnings.addOnce("argument "+fault.Quote(a.Name)+" of "+label(kind, name, vhost), a.Name, "kept, but "+a.Reason())
	}
}

// warnOfMissingExchanges names the dead-letter and alternate exchanges that neither the file nor the broker has.
func (t *translation) warnOfMissingExchanges() {
	type place struct{ vhost, exchange string }
	inFile := map[place]bool{}
	for _, x := range t.Exchanges {
		inFile[place{x.VHost, x.Spec.Name}] = true
	}
	check := func(kind, name, vhost, role, exchange string) {
		if spec.IsBuiltinExchange(exchange) || inFile[place{vhost, exchange}] {
			return
		}
		if v := t.broker.Hosts.Find(vhost); v == nil || v.FindExchange(exchange) == nil {
			t.warnings.addOnce(label(kind, name, vhost), vhost, "its "+role+" exchange "+fault.Quote(exchange)+" does not exist, so messages sent there are lost")
		}
	}
	for _, q := range t.Queues {
		exchange, _ := q.Spec.DeadLetterExchange()
		check("queue", q.Spec.Name, q.VHost, "dead-letter", exchange)
	}
	for _, x := range t.Exchanges {
		check("exchange", x.Spec.Name, x.VHost, "alternate", x.Spec.Alternate())
	}
	for _, p := range t.Policies {
		for _, role := range []string{"dead-letter", "alternate"} {
			exchange, _ := p.Definition.Text(role + "-exchange")
			check("policy", p.Name, p.VHost, role, exchange)
		}
	}
}
