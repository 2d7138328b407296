package cli

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/leveret-mq/leveret/internal/management/definitions"
)

// A migrationRow is what is left of one queue.
type migrationRow struct {
	definitions.QueueName
	Ready          int    `json:"ready_there"`
	Unacked        int    `json:"unacked_there"`
	ConsumersThere int    `json:"consumers_there"`
	ConsumersHere  int    `json:"consumers_here"`
	Link           string `json:"link"`
	Moved          uint64 `json:"moved"`
	LastError      string `json:"last_error,omitempty"`
}

// queuesHere returns how many consumers each has.
func (m *migration) queuesHere() (map[definitions.QueueName]int, error) {
	var queues []sourceQueue
	list := at("queues")
	list.query.Set("columns", "vhost,name,consumers")
	err := m.here.get(list, &queues)
	consumers := map[definitions.QueueName]int{}
	for _, q := range queues {
		consumers[q.key()] = q.Consumers
	}
	return consumers, err
}

func (m *migration) showStatus() error {
	here, queuesErr := m.queuesHere()
	links, linksErr := m.links()
	offsets, offsetsErr := m.offsets()
	if err := cmp.Or(queuesErr, linksErr, offsetsErr); err != nil {
		return err
	}
	linkOf := map[definitions.QueueName]migrationLink{}
	for _, l := range links {
		linkOf[l.key()] = l
	}
	rows, table := []migrationRow{}, [][]string{{"VHOST", "QUEUE", "READY-THERE", "UNACKED-THERE", "CONSUMERS-THERE", "CONSUMERS-HERE", "LINK", "MOVED", "LAST-ERROR"}}
	for _, q := range m.queues {
		l := linkOf[q.key()]
		row := migrationRow{q.key(), q.Ready, q.Unacked, q.Consumers, here[q.key()], cmp.Or(l.State, "none"), l.Forwarded, l.LastError}
		if _, exists := here[q.key()]; !exists {
			row.Link = "not here"
		} else if q.isStream() {
			row.Link = fmt.Sprint("copied up to ", offsets[m.thereID][q.VHost][q.Name].Next)
		}
		rows = append(rows, row)
		table = append(table, []string{
			q.VHost, q.Name, strconv.Itoa(row.Ready), strconv.Itoa(row.Unacked), strconv.Itoa(row.ConsumersThere), strconv.Itoa(row.ConsumersHere),
			row.Link, strconv.FormatUint(row.Moved, 10), orDash(row.LastError),
		})
	}
	if m.here.JSON {
		return writeJSON(m.here.stdout, rows, "  ")
	}
	return writeTable(m.here.stdout, table)
}
