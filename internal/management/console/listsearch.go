package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// This file is what the search of each list looks at: the words that a row shows, though not its figures.

// matches reports whether each word of the search is in one of the texts.
func (l *list) matches(texts ...string) bool {
words:
	for _, word := range l.words {
		for _, text := range texts {
			if strings.Contains(strings.ToLower(text), word) {
				continue words
			}
		}
		return false
	}
	return true
}

// badge returns the text of one that a row has only if something holds.
func badge(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

// shownVHost returns a row's virtual host, if rows name theirs.
func (l *list) shownVHost(name string) string { return badge(l.Several(), name) }

// queueWords are all that the badges of a queue can say.
const queueWords = "parked unclaimed damaged transient exclusive auto-delete quorum stream " +
	"dropping full, refusing stuck consumer unacked growing slowly behind no dead letters go nowhere"

func (l *list) findsQueue(q *topology.Queue, describe func(*topology.Queue) *queueRow) bool {
	name, vhost := q.Name(), l.shownVHost(q.VHost().Name())
	if l.matches(name, vhost) {
		return true
	}
	if !slices.ContainsFunc(l.words, func(word string) bool { return strings.Contains(queueWords, word) }) {
		return false // which spares describing each of 100,000 queues
	}
	return l.matches(append(describe(q).badges(), name, vhost)...)
}

func (row *queueRow) badges() []string {
	return []string{
		badge(row.State != topology.Running, string(row.State)), badge(!row.Spec.Durable, "transient"), badge(row.Spec.Exclusive, "exclusive"),
		badge(row.Spec.AutoDelete, "auto-delete"), badge(row.Type != "classic", row.Type),
		badge(row.Dropping, "dropping"), badge(row.Full, "full, refusing"), badge(row.Stuck, "stuck consumer"), badge(row.Growing, "growing"),
		badge(row.Piling, "unacked growing"), badge(row.Creeping, "growing slowly"), badge(row.Behind, "behind"),
		badge(row.Unattended, "no consumer"), badge(row.Misdirected, "dead letters go nowhere"),
	}
}

func (l *list) findsExchange(x *topology.Exchange) bool {
	if l.matches(exchangeLabel(x.Name())) {
		return true
	}
	d := x.Details()
	return l.matches(exchangeLabel(x.Name()), l.shownVHost(d.VHost), d.Spec.Type, badge(d.Damage != nil, "damaged"),
		badge(!d.Spec.Durable, "transient"), badge(d.Spec.AutoDelete, "auto-delete"), badge(d.Spec.Internal, "internal"))
}

// findsBinding takes the end of the binding that is not the page's own object, which all its rows have.
func (l *list) findsBinding(b spec.Binding, other string) bool {
	return l.matches(other, b.Key) || len(b.Arguments) > 0 && l.matches(other, b.Key, pairsText(b.Arguments))
}

func (l *list) findsPolicy(p *spec.Policy) bool {
	return l.matches(p.Name, l.shownVHost(p.VHost), p.Pattern, p.ApplyTo, pairsText(p.Definition), badge(p.Operator, "operator"))
}

// covers reports whether the list is of a virtual host, or of all.
func (l *list) covers(vhost string) bool { return l.VHost == "" || l.VHost == vhost }

func (c *connectionRow) texts() []string {
	return []string{c.Label(), c.Name, c.User, c.VHost, c.Product(), c.Protocol, badge(c.Socket.Encrypted(), "TLS"), badge(c.Blocked, "blocked")}
}

func (l *list) findsChannel(ch *channelRow) bool {
	return len(l.words) == 0 || l.matches(append(ch.Client.texts(), fmt.Sprint("channel ", ch.Number), strings.Join(ch.Modes(), " "))...)
}

func (l *list) findsConsumer(k *session.Consumer, of client) bool {
	if l.matches(k.Queue(), k.Tag()) {
		return true
	}
	d := k.Details()
	return l.matches(d.Queue, d.Tag, l.shownVHost(d.VHost), of.Client.Name, badge(of.Watched, of.Client.Label()), fmt.Sprint("channel ", d.Channel.Details().Number),
		badge(d.Standby, "standby"), badge(d.Exclusive, "exclusive"), badge(d.AutoAck, "automatic"), badge(!d.AutoAck, "manual"))
}

func (l *list) findsEvent(e eventRow) bool {
	return l.matches(e.Name, string(e.Action), string(e.Kind), e.VHost, cmp.Or(e.Details, e.Reason()), string(e.Rule), e.User, e.Connection, e.Address, string(e.Via))
}

// Narrowed reports whether the list may leave some objects out.
func (l *list) Narrowed() bool {
	return len(l.words) > 0 || l.partial || l.VHost != "" && len(l.VHosts) > 1
}

// None says why a list has no rows, so that no match is not taken for no objects.
func (l *list) None(one, many string) string {
	where := ""
	if l.VHost != "" && len(l.VHosts) > 1 {
		where = " in virtual host " + quote(l.VHost)
	} else if l.partial {
		where = " in the virtual hosts where you have a permission"
	}
	if len(l.words) > 0 {
		return "No " + one + where + " matches."
	}
	return "No " + many + where + "."
}
