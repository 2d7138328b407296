package api

import (
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// addStreamRoutes comes after addStreamClientRoutes, whose paths that of tracking would match too.
func (s *server) addStreamRoutes() {
	s.route("GET /api/queues/{vhost}/{name}/offsets", management, s.inVHost(s.listOffsets))
	s.route("PUT /api/queues/{vhost}/{name}/offsets/{consumer}", management, s.inVHost(s.putOffset))
	s.route("DELETE /api/queues/{vhost}/{name}/offsets/{consumer}", management, s.inVHost(s.deleteOffset))
	s.route("GET /api/stream/{vhost}/{name}/tracking", management, s.inVHost(s.getTracking))
	s.route("PUT /api/stream/super-streams/{vhost}/{name}", management, s.inVHost(s.putSuperStream))
}

// newStreamFigures counts all readers at the leader, which serves them whatever node they reached.
func newStreamFigures(d *topology.QueueDetails, leader string) schema.StreamFigures {
	f := schema.StreamFigures{Readers: map[string]int{leader: d.Consumers}}
	if has := d.Stream; has.First < has.End {
		f.FirstOffset, f.CommittedOffset = new(has.First), new(has.End-1)
	}
	return f
}

// StoredOffsets returns those of a stream as the API shows them.
func StoredOffsets(c *session.Connection, v *topology.VHost, name string) ([]schema.StoredOffset, error) {
	stored, err := c.In(v).StoredOffsets(name)
	if err != nil {
		return nil, err
	}
	running := map[string]int{}
	if q := v.FindQueue(name); q != nil {
		for _, k := range session.ConsumersOf(q) {
			if at := k.Details().Reading; at != nil {
				running[at.Name]++
			}
		}
	}
	rows := make([]schema.StoredOffset, len(stored))
	for i, o := range stored {
		rows[i] = schema.StoredOffset{Name: o.Name, Next: o.Next, Lag: o.Lag, Consumers: running[o.Name]}
	}
	return rows, nil
}

func (s *server) storedOffsets(r *request, v *topology.VHost) (rows []schema.StoredOffset, err error) {
	err = s.act(r, v, func(c *session.Connection) (err error) {
		rows, err = StoredOffsets(c, v, r.PathValue("name"))
		return err
	})
	return rows, err
}

func (s *server) listOffsets(r *request, v *topology.VHost) error {
	rows, err := s.storedOffsets(r, v)
	if err != nil {
		return err
	}
	name := func(o schema.StoredOffset) string { return o.Name }
	return listing[schema.StoredOffset, schema.StoredOffset]{rows, name, func(o schema.StoredOffset) schema.StoredOffset { return o }}.stream(r)
}

func (s *server) getTracking(r *request, v *topology.VHost) error {
	rows, err := s.storedOffsets(r, v)
	if err != nil {
		return missing(err)
	}
	answer := schema.Tracking{Offsets: map[string]uint64{}}
	for _, o := range rows {
		if o.Next > 0 {
			answer.Offsets[o.Name] = o.Next - 1
		}
	}
	return r.reply(answer)
}

func (s *server) putOffset(r *request, v *topology.VHost) error {
	var body schema.OffsetBody
	if err := r.decode(&body, &body.Offset); err != nil {
		return err
	}
	start, err := spec.ParseStreamStart(string(body.Offset))
	if err != nil {
		return err
	}
	return s.moveOffset(r, v, &start)
}

func (s *server) deleteOffset(r *request, v *topology.VHost) error { return s.moveOffset(r, v, nil) }

func (s *server) moveOffset(r *request, v *topology.VHost, to *spec.StreamStart) error {
	return r.done(s.act(r, v, func(c *session.Connection) error {
		return c.In(v).MoveOffset(r.PathValue("name"), r.PathValue("consumer"), to)
	}))
}

// maxPartitions keeps one short request from making queues without end.
const maxPartitions = 1000

func (s *server) putSuperStream(r *request, v *topology.VHost) error {
	var body schema.SuperStreamBody
	if err := r.decode(&body); err != nil {
		return err
	}
	keys, err := partitionKeys(&body)
	if err != nil {
		return err
	}
	arguments, err := partitionArguments(body.Arguments)
	if err != nil {
		return err
	}
	return r.done(s.act(r, v, func(c *session.Connection) error {
		ss := session.SuperStream{Name: r.PathValue("name"), Keys: keys, Arguments: arguments}
		for _, key := range keys {
			ss.Streams = append(ss.Streams, ss.Name+"-"+key)
		}
		return c.In(v).CreateSuperStream(ss)
	}))
}

func partitionKeys(body *schema.SuperStreamBody) ([]string, error) {
	keys, count := body.Keys, int64(len(body.Keys))
	if body.Partitions != nil {
		count = int64(*body.Partitions)
	}
	switch {
	case body.Partitions == nil && len(keys) == 0:
		return nil, badRequest("Must specify partitions or binding keys")
	case body.Partitions != nil && len(keys) > 0:
		return nil, badRequest("Specify partitions or binding keys, not both")
	case count < 1 || count > maxPartitions:
		return nil, badRequest("The partition number must be greater than 0, and at most %d", maxPartitions)
	}
	for int64(len(keys)) < count {
		keys = append(keys, strconv.Itoa(len(keys)))
	}
	return keys, nil
}

// partitionArguments takes them as RabbitMQ does here, without "x-" and with numbers as text, and also as a queue's.
func partitionArguments(given field.Table) (field.Table, error) {
	texts := map[string]string{"x-queue-leader-locator": "balanced"} // RabbitMQ's default
	for name, value := range given.All() {
		texts["x-"+strings.TrimPrefix(string(name), "x-")] = value.String()
	}
	texts[argQueueType] = spec.Stream.String()
	return spec.TypedArguments(texts)
}
