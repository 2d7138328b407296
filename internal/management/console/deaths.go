package console

import (
	"cmp"
	"iter"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/queue"
)

const deathHeader = "x-death"

// A death is an entry of x-death: the times that a message left one queue as a dead letter, for one reason.
type death struct {
	Queue, Reason, What string
	Count               int
	First               time.Time
	Exchange            string // that it had been published to
	Keys                []string
	Others              field.Table
}

var deathWords = map[queue.Reason]string{
	queue.Rejected: "Rejected by a consumer of", queue.Expired: "Expired in", queue.MaxLen: "Over the length limit of", queue.DeliveryLimit: "Over the delivery limit of",
}

// deathsOf returns them latest first, or none if the header is not as a broker writes it. Any client can set it.
func deathsOf(headers field.Table) (deaths []death) {
	header, _ := headers.Get(deathHeader)
	entries, _ := header.AsArray()
	for entry := range entries {
		table, _ := entry.AsTable()
		d, ok := readDeath(table)
		if !ok {
			return nil
		}
		deaths = append(deaths, d)
	}
	return deaths
}

func readDeath(t field.Table) (d death, ok bool) {
	for name, value := range t.All() {
		switch string(name) {
		case "queue":
			d.Queue, ok = value.AsString()
		case "reason":
			d.Reason, ok = value.AsString()
		case "exchange":
			d.Exchange, ok = value.AsString()
		case "time":
			d.First, ok = timeOf(value)
		case "count":
			var n int64
			n, ok = value.AsInt()
			d.Count = int(n)
		case "routing-keys":
			var keys iter.Seq[field.Value]
			keys, ok = value.AsArray()
			for key := range keys {
				d.Keys = append(d.Keys, field.JSONText(key.Data))
			}
		default:
			d.Others, ok = d.Others.Append(string(name), value), true
		}
		if !ok {
			return d, false
		}
	}
	d.What = cmp.Or(deathWords[queue.Reason(d.Reason)], "Left")
	return d, d.Queue != "" && d.Reason != "" && !d.First.IsZero()
}
