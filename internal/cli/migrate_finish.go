package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/cli/transfer"
	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/management/definitions"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

// A migrationEnd is what the last step has done.
type migrationEnd struct {
	Moved int      `json:"moved"`
	Left  []string `json:"left"`
}

// finish leaves either no link, or all of them. So a publisher that was overlooked still reaches its consumers.
func (m *migration) finish() error {
	file, err := m.readDefinitions()
	if err != nil {
		return err
	}
	here, err := m.queuesHere()
	if err != nil {
		return err
	}
	absent, vhostsHere := map[definitions.QueueName]bool{}, map[string]bool{}
	var links []json.RawMessage
	for _, q := range m.queues {
		_, exists := here[q.key()]
		absent[q.key()], vhostsHere[q.VHost] = !exists, vhostsHere[q.VHost] || exists
		if exists && q.canBeLinked() {
			links = append(links, m.linkFor(&q))
		}
	}
	if _, err := m.here.importFile("definitions", m.withMigrationUser(definitionsFile{}, func(vhost string) bool { return vhostsHere[vhost] })); err != nil {
		return err
	}

	end := &migrationEnd{Left: []string{}}
	err = m.moveTheRest(end, absent)
	if m.here.ctx.Err() != nil {
		err = errInterrupted
	}
	if err == nil && (len(end.Left) == 0 || m.Force) {
		m.sayAll("left behind", end.Left)
		return m.conclude(file, end)
	}
	m.sayAll("left", end.Left)
	if err == nil {
		err = errors.New("the source is not done with; run this again once it is, or leave that behind with --force")
	}
	if _, failure := m.here.uninterrupted().importFile("definitions", definitionsFile{}.with("parameters", links...)); failure != nil {
		return fmt.Errorf("%w; and some queues may have no link now, until you run this again: %w", err, failure)
	}
	return fmt.Errorf("%w; it has moved %s, and the queues are still linked", err, counted(end.Moved, "message"))
}

func (m *migration) moveTheRest(end *migrationEnd, absent map[definitions.QueueName]bool) error {
	left := func(q *sourceQueue, format string, args ...any) {
		end.Left = append(end.Left, nameQueue(q.key())+" "+fmt.Sprintf(format, args...))
	}
	shovels, err := m.sourceShovels()
	if err != nil {
		return err
	}
	reported := map[definitions.QueueName]bool{}
	err = m.inspectEach(m.unlink, func(q *sourceQueue, ready, consumers int) {
		consumers -= shovels[q.key()]
		before := len(end.Left)
		held := m.holding[definitions.QueueName{VHost: q.VHost, Name: transfer.HoldingName(q.Name)}]
		if consumers > 0 {
			left(q, "still has %s", counted(consumers, "consumer"))
		}
		switch {
		case ready == 0 && !held, consumers > 0 && !m.Force:
		case absent[q.key()]:
			left(q, "has %s and is not here; unless it was refused, run this without --finish first", counted(ready, "message"))
		default:
			moved, err := m.move(q)
			if end.Moved += moved; err != nil {
				left(q, "was not emptied: %v", err)
			}
		}
		if q.Delayed > 0 {
			left(q, "has %s waiting for a retry", counted(q.Delayed, "message"))
		}
		reported[q.key()] = len(end.Left) > before
	})
	if err != nil {
		return err
	}
	end.Left = append(end.Left, m.copyStreams(absent)...)
	for _, q := range m.queues {
		if q.isStream() && absent[q.key()] {
			left(&q, "is a stream that is not here; unless it was refused, run this without --finish first")
		}
	}
	if err := m.findDelayed(end); err != nil {
		return err
	}
	return m.inspectEach(func(*sourceQueue) error { return nil }, func(q *sourceQueue, ready, _ int) {
		if ready > 0 && !reported[q.key()] {
			left(q, "has had %s since it was emptied, so something still publishes there", counted(ready, "message"))
		}
	})
}

// sourceShovels counts, for each queue, the source's own shovels that consume it. Those go on
// until the end, so they are not among the consumers that have yet to move.
func (m *migration) sourceShovels() (map[definitions.QueueName]int, error) {
	var shovels []struct {
		State string
		URI   string `json:"src_uri"`
		Queue string `json:"src_queue"`
	}
	if err := m.there.get(at("shovels"), &shovels); err != nil && !isNotFound(err) { // it may lack the plugin
		return nil, fmt.Errorf("source: %w", err)
	}
	counts := map[definitions.QueueName]int{}
	for _, s := range shovels {
		uri, err := bridges.ParseURI(s.URI)
		if err == nil && s.State == string(bridges.Running) && (uri.Local() || uri.HostPort == m.from.HostPort) {
			counts[definitions.QueueName{VHost: cmp.Or(uri.VHost, "/"), Name: s.Queue}]++
		}
	}
	return counts, nil
}

// inspectEach asks over AMQP, since the API's figures are old. It leaves out streams, and queues that have gone.
func (m *migration) inspectEach(prepare func(*sourceQueue) error, visit func(q *sourceQueue, ready, consumers int)) error {
	inOne := func(vhost string) error {
		c, err := amqpclient.Dial(m.here.ctx, inVHost(m.from, vhost), 1)
		if err != nil {
			return fmt.Errorf("source: %w", err)
		}
		defer c.Close() //nolint:errcheck // it has changed nothing
		for _, q := range m.queues {
			if q.VHost != vhost || q.isStream() {
				continue
			}
			if err := prepare(&q); err != nil {
				return err
			}
			ok, refusal, err := amqpclient.Try[*wire.QueueDeclareOk](m.here.ctx, c, &wire.QueueDeclare{Queue: q.Name, Passive: true})
			switch {
			case err != nil:
				return fmt.Errorf("source: %w", err)
			case refusal == nil:
				visit(&q, int(ok.MessageCount), int(ok.ConsumerCount))
			case !isNotFound(m.there.get(at("queues", q.VHost, q.Name), nil)): // RabbitMQ also says 404 of a queue whose node is down
				return fmt.Errorf("source: %w", refusal)
			}
		}
		return nil
	}
	for _, vhost := range m.vhosts() {
		if err := inOne(vhost); err != nil {
			return err
		}
	}
	return nil
}

// unlink returns once the link has finished the messages in its hands, so the move that follows keeps their order.
func (m *migration) unlink(q *sourceQueue) error {
	err := m.here.delete(at("parameters", bridges.ComponentShovel, q.VHost, linkName(q.Name)))
	if isNotFound(err) {
		return nil
	}
	return err
}

func (m *migration) move(q *sourceQueue) (moved int, err error) {
	job, bar := m.transferJob(q)
	job.Move, job.Subscribe = true, !q.AutoDelete
	if err := readDestination(m.here, &job); err != nil {
		return 0, err
	}
	result, err := job.Run(m.here.ctx)
	bar.end()
	if err != nil {
		err = fmt.Errorf("%w; %s", err, whereabouts(result))
	}
	return result.Confirmed, err
}

// findDelayed looks for messages that are in no queue yet.
func (m *migration) findDelayed(end *migrationEnd) error {
	var exchanges []sourceQueue
	list := m.there.across("exchanges")
	list.query.Set("columns", "vhost,name,messages_delayed")
	if err := m.there.get(list, &exchanges); err != nil {
		return fmt.Errorf("source: %w", err)
	}
	for _, x := range exchanges {
		if x.Delayed > 0 {
			end.Left = append(end.Left, fmt.Sprintf("exchange %s in vhost %s delays %s", fault.Quote(x.Name), fault.Quote(x.VHost), counted(x.Delayed, "message")))
		}
	}
	return nil
}

// conclude starts the source's own shovels and federation here.
func (m *migration) conclude(file definitionsFile, end *migrationEnd) error {
	own := definitionsFile{"parameters": file.without("parameters", func(i item) bool { return !isBridge(i) })["parameters"]}
	if own.has("parameters", isBridge) {
		report, err := m.here.importFile("definitions", own)
		if err != nil {
			return err
		}
		for _, r := range slices.Concat(report.Refused, report.Warnings) {
			m.here.say("warning: %s", r)
		}
		m.here.say("note: the source's shovels and federation now run here too; delete them there, or stop that broker")
	}
	if _, err := m.removeLinks(); err != nil {
		return err
	}
	return m.here.result(end, "moved the last %s, and removed the links", counted(end.Moved, "message"))
}

// removeLinks also removes their owner, unless other virtual hosts still have some.
func (m *migration) removeLinks() (removed int, err error) {
	links, err := m.links()
	if err != nil {
		return 0, err
	}
	for _, l := range links {
		if !m.covers(l.VHost) {
			continue
		}
		if err := m.unlink(&sourceQueue{VHost: l.VHost, Name: l.Queue}); err != nil {
			return removed, err
		}
		removed++
	}
	if removed == len(links) {
		if err := m.here.delete(at("users", migrationUser)); !isNotFound(err) {
			return removed, err
		}
	}
	return removed, nil
}

func (m *migration) cancel() error {
	removed, err := m.removeLinks()
	if err != nil {
		return err
	}
	return m.here.result(map[string]int{"removed": removed}, "removed %s; what was imported or moved stays here", counted(removed, "link"))
}
