package inspect

import (
	"errors"
	"fmt"
	"strings"

	"github.com/leveret-mq/leveret/internal/storage/catalog"
	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/salvage"
)

// String returns the report for an operator, a finding to a line.
func (r *Report) String() string {
	var b strings.Builder
	line := func(pattern string, args ...any) { fmt.Fprintf(&b, pattern+"\n", args...) }
	for _, err := range r.Damage {
		line("damaged: %s", Describe(err))
	}
	var total salvage.Tally
	tally := func(kind string, holders []Holder) {
		for _, h := range holders {
			total.Saved, total.Lost = total.Saved+h.Saved, total.Lost+h.Lost
			if h.Lost > 0 {
				line("lost: %s of %s %q in vhost %q, which keeps %d", count(h.Lost, "message"), kind, h.Name, h.VHost, h.Saved)
			}
		}
	}
	tally("queue", r.Queues)
	tally("exchange", r.Exchanges)
	lost := fmt.Sprint(total.Lost)
	if r.salvage != nil && r.salvage.UnknownLoss {
		line("lost: bytes too damaged to say whose they were; any queue may lack messages that were in them")
		lost = "at least " + lost
	}
	if r.catalogDamaged {
		d := r.definitions
		line("lost: any definition that the catalog cannot vouch for; it keeps %s, %s, %s, %s and %s", count(len(d.VHosts), "vhost"),
			count(len(d.Users), "user"), count(len(d.Exchanges), "exchange"), count(len(d.Queues), "queue"), count(len(d.Bindings), "binding"))
	}
	for _, q := range r.completion.Queues {
		line("note: a repair puts the %s of a queue that the catalog lacks in queue %q in vhost \"/\"", count(r.salvage.Queues[uint64(q.ID)].Saved, "message"), q.Name)
	}
	if r.completion.Guest {
		line("note: no user is left, so a repair adds guest with the password guest, for loopback only")
	}
	if r.salvage != nil && r.salvage.MayRedeliver {
		line("note: after a repair, messages that were acknowledged or purged may be delivered again")
	}
	if r.salvage != nil && r.salvage.LostState {
		line("note: some stored offsets are lost, or ids by which duplicates are known")
	}
	if len(r.Damage) == 0 {
		line("no damage: %s, %s", count(len(r.Queues), "queue"), count(total.Saved, "message"))
	} else {
		line("%s, %s readable, %s lost", count(len(r.Queues), "queue"), count(total.Saved, "message"), lost)
	}
	return b.String()
}

// Describe says where damage is and what it is, without the advice that its error gives.
func Describe(damage error) string {
	if e, ok := errors.AsType[*format.DamageError](damage); ok {
		return fmt.Sprintf("%s at offset %d: %v", e.Path, e.Offset, e.Cause)
	}
	if e, ok := errors.AsType[*catalog.DamageError](damage); ok {
		return fmt.Sprintf("%s: %v", e.Path, e.Cause)
	}
	return damage.Error()
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
