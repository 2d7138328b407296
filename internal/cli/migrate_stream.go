package cli

import (
	"cmp"
	"fmt"

	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/management/definitions"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// offsetsParameter is the global parameter that says how far each stream has been copied.
// It outlasts the migration, so that a step that is run again later copies nothing twice.
const offsetsParameter = "leveret-migrate-offsets"

// copiedOffsets are by the source's id, and then by virtual host and stream.
type copiedOffsets map[string]map[string]map[string]copiedPart

// A copiedPart is where a stream's copy goes on, if that is still the stream with this mark.
type copiedPart struct {
	Next int64         `json:"next"`
	Mark *bridges.Mark `json:"mark,omitempty"`
}

func (o copiedOffsets) set(source string, q definitions.QueueName, part copiedPart) {
	if o[source] == nil {
		o[source] = map[string]map[string]copiedPart{}
	}
	if o[source][q.VHost] == nil {
		o[source][q.VHost] = map[string]copiedPart{}
	}
	o[source][q.VHost][q.Name] = part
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
	if part, begun := offsets[m.thereID][q.VHost][q.Name]; begun {
		job.Offset, job.Mark = &part.Next, part.Mark
	}
	save := func(next int64, mark *bridges.Mark) error {
		offsets.set(m.thereID, q.key(), copiedPart{next, cmp.Or(mark, job.Mark)})
		return m.here.uninterrupted().put(at("global-parameters", offsetsParameter), schema.ParameterBody{Value: mustJSON(offsets)})
	}
	job.Checkpoint = func(next int64, mark *bridges.Mark) { _ = save(next, mark) } // the last one counts
	result, err := job.Run(m.here.ctx)
	bar.end()
	if result.DeclaredAnew {
		m.here.say("note: %s was declared anew there, so it is copied from its start", nameQueue(q.key()))
	}
	if result.Confirmed > 0 && result.NextOffset != nil {
		m.here.say("copied %s of %s", counted(result.Confirmed, "message"), nameQueue(q.key()))
		err = cmp.Or(save(*result.NextOffset, result.NextMark), err)
	}
	if result.Skipped > 0 {
		m.here.say("warning: %d offsets of %s brought no message; if any stand for compressed sub-batches, those were not copied", result.Skipped, nameQueue(q.key()))
	}
	return err
}
