package definitions

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/bridges"
)

// A SourceQueue is a queue of the broker that a file is from, with what only that broker knows of it.
type SourceQueue struct{ VHost, Name, Policy, OperatorPolicy string }

// An Effect is a refusal, with the queues that would not be as they are at the source.
type Effect struct {
	Remark
	Queues []QueueName `json:"queues"`
	// Absent says that those are not created at all.
	Absent bool `json:"absent"`
}

// A QueueName names a queue of any virtual host.
type QueueName struct {
	VHost string `json:"vhost"`
	Name  string `json:"name"`
}

// Effects follows the refusals of a whole broker's file to the queues that they affect. text is from [Read].
func Effects(text []byte, refused []Remark, queues []SourceQueue) ([]Effect, error) {
	effects := []Effect{}
	if len(refused) == 0 {
		return effects, nil
	}
	var d Document
	if err := decodeDocument(text, &d, new(warnings)); err != nil {
		return nil, err
	}
	itself, touched := map[string][]QueueName{}, d.touchedQueues(queues)
	for _, q := range queues {
		for _, what := range []string{label("queue", q.Name, q.VHost), "vhost " + fault.Quote(q.VHost)} {
			itself[what] = append(itself[what], QueueName{q.VHost, q.Name})
		}
	}
	for _, r := range refused {
		e := Effect{Remark: r, Queues: itself[r.What], Absent: itself[r.What] != nil}
		if find := touched[strings.TrimPrefix(r.What, "a key of ")]; find != nil {
			e.Queues = find()
		}
		effects = append(effects, e)
	}
	return effects, nil
}

// touchedQueues has, by the words of a refusal, how to find the queues that depend on the refused thing.
func (d *Document) touchedQueues(queues []SourceQueue) map[string]func() []QueueName {
	touched, governed := map[string]func() []QueueName{}, map[string][]QueueName{}
	for _, q := range queues {
		for _, what := range []string{label("policy", q.Policy, q.VHost), label("operator policy", q.OperatorPolicy, q.VHost)} {
			governed[what] = append(governed[what], QueueName{q.VHost, q.Name})
			touched[what] = func() []QueueName { return governed[what] }
		}
	}
	for _, x := range d.Exchanges {
		touched[label("exchange", x.Name, x.VHost)] = func() []QueueName { return d.queuesBehind(x.VHost, x.Name) }
	}
	for _, b := range d.Bindings {
		what := fmt.Sprintf("binding from %s to %s with key %s in vhost %s", fault.Quote(b.Source), fault.Quote(b.Destination), fault.Quote(b.Key), fault.Quote(b.VHost))
		touched[what] = func() []QueueName {
			if b.toExchange() {
				return d.queuesBehind(b.VHost, b.Destination)
			}
			return []QueueName{{b.VHost, b.Destination}}
		}
	}
	for _, p := range d.Parameters {
		if p.Component == bridges.ComponentShovel {
			touched[label(p.Component, p.Name, p.VHost)] = func() []QueueName { return shovelledQueues(p, queues) }
		}
	}
	return touched
}

// queuesBehind returns those that an exchange leads to, through any others.
func (d *Document) queuesBehind(vhost, exchange string) (found []QueueName) {
	exchanges, queues := map[string]bool{exchange: true}, map[string]bool{}
	for before := 0; before != len(exchanges); {
		before = len(exchanges)
		for _, b := range d.Bindings {
			switch {
			case b.VHost != vhost || !exchanges[b.Source]:
			case b.toExchange():
				exchanges[b.Destination] = true
			default:
				queues[b.Destination] = true
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(queues)) {
		found = append(found, QueueName{vhost, name})
	}
	return found
}

// shovelledQueues goes by names alone, since a shovel that is refused may have URIs that cannot be read.
func shovelledQueues(p parameter, queues []SourceQueue) (found []QueueName) {
	var ends struct {
		Source string `json:"src-queue"`
		Target string `json:"dest-queue"`
	}
	_ = json.Unmarshal(p.Value, &ends) // then it names none
	for _, q := range queues {
		if q.VHost == p.VHost && (q.Name == ends.Source || q.Name == ends.Target) {
			found = append(found, QueueName{q.VHost, q.Name})
		}
	}
	return found
}
