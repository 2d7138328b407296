package cli

import (
	"cmp"
	"fmt"

	"github.com/leveret-mq/leveret/internal/management/definitions"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// offsetsParameter is the global parameter that says how far each stream has been copied.
// It outlasts the migration, so that a step that is run again later copies nothing twice.
const offsetsParameter = "leveret-migrate-offsets"

// copiedOffsets are by the source's id, and then by virtual host and stream.
type copiedOffsets map[string]map[string]map[string]int64

func (o copiedOffsets) set(source string, q definitions.QueueName, next int64) {
	if o[source] == nil {
		o[source] = map[string]map[string]int64{}
	}
	if o[source][q.VHost] == nil {
		o[source][q.VHost] = map[string]int64{}
	}
	o[source][q.VHost][q.Name] = next
}

func (m *migration) offsets() (copiedOffsets, error) {
	offsets := copiedOffsets{}
	err := m.here.global(offsetsParameter, &offsets)
	return offsets, err
}

// copyStreams copies what is new in each, and returns what went wrong.
func (m *migration) copyStreams(absent map[definitions.QueueName]bool) (problems []string) {
	for _, q := range m.queues {
		if !q.isStream() || absent[q.key()] {
			continue
		}
		if err := m.copyStream(&q); err != nil {
			problems = append(problems, fmt.Sprintf("%s was not copied to its end: %v", nameQueue(q.key()), err))
		}
	}
	return problems
}

func (m *migration) copyStream(q *sourceQueue) error {
	offsets, err := m.offsets()
	if err != nil {
		return err
	}
	job, bar := m.transferJob(q)
	if next, begun := offsets[m.thereID][q.VHost][q.Name]; begun {
		job.Offset = &next
	}
	save := func(next int64) error {
		offsets.set(m.thereID, q.key(), next)
		return m.here.uninterrupted().put(at("global-parameters", offsetsParameter), schema.ParameterBody{Value: mustJSON(offsets)})
	}
	job.Checkpoint = func(next int64) { _ = save(next) } // the last one counts
	result, err := job.Run(m.here.ctx)
	bar.end()
	if result.Confirmed > 0 && result.NextOffset != nil {
		m.here.say("copied %s of %s", counted(result.Confirmed, "message"), nameQueue(q.key()))
		err = cmp.Or(save(*result.NextOffset), err)
	}
	if result.Skipped > 0 {
		m.here.say("warning: %d offsets of %s brought no message; if any stand for compressed sub-batches, those were not copied", result.Skipped, nameQueue(q.key()))
	}
	return err
}
