package console

import (
	"github.com/leveret-mq/leveret/internal/core/topology"
)

type queueRow struct {
	topology.QueueDetails
	flow
	health
}

// queueOrder returns the number that a column sorts by, read as cheaply as it can be.
func queueOrder(column string) func(*topology.Queue) float64 {
	switch column {
	case "ready":
		return func(q *topology.Queue) float64 { return float64(q.Stats().Ready) }
	case "consumers":
		return func(q *topology.Queue) float64 { return float64(q.Stats().Consumers) }
	case "unacked":
		return func(q *topology.Queue) float64 { t := q.Totals(); return float64(t.Unacked()) }
	case "delayed":
		return func(q *topology.Queue) float64 { return float64(q.Totals().Delayed) }
	case "in":
		return func(q *topology.Queue) float64 { t := q.Totals(); return flowOf(&t.Traffic).In }
	case "out":
		return func(q *topology.Queue) float64 { t := q.Totals(); return flowOf(&t.Traffic).Out }
	}
	return func(*topology.Queue) float64 { return 0 }
}

func (v *visit) queueFilter(show string) func(*topology.Queue) bool {
	switch show {
	case "attention":
		return v.needsALook
	case "messages":
		return func(q *topology.Queue) bool { return q.Stats().Messages > 0 }
	case "ownerless":
		return func(q *topology.Queue) bool { d := q.Details(); return d.Spec.Exclusive && d.Owner == nil }
	case "damaged":
		return func(q *topology.Queue) bool { return q.Details().Damage != nil }
	}
	return func(*topology.Queue) bool { return true }
}

func (v *visit) queues() error {
	vhosts, err := v.scope()
	if err != nil {
		return err
	}
	l := v.newScopedList()
	number, shown := queueOrder(l.Sort), v.queueFilter(v.get("show"))
	rows := pageOf(l, func(yield func(entry[*topology.Queue]) bool) {
		for _, vh := range vhosts {
			for _, q := range vh.Queues() {
				if l.findsQueue(q, v.queueRow) && shown(q) && !yield(entry[*topology.Queue]{q, number(q), q.Name(), vh.Name()}) {
					return
				}
			}
		}
	}, v.queueRow)
	return v.show(page{template: "queues", Title: "Queues", Section: "queues", Live: true, Data: struct {
		table[*queueRow]
		Show string
	}{table[*queueRow]{list: l, Rows: rows}, v.get("show")}})
}
