package transfer

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
)

const (
	// window is how many messages may wait for a confirm, and so the most that
	// a move which is killed leaves in both queues.
	window = 500
	// windowBytes is how much of them is held in memory, but for one message.
	windowBytes = 64 << 20
	// readAhead is how many further messages of the source are held in memory.
	readAhead = 8
	// destinationGrace is how long an interrupted transfer waits for its last confirms.
	destinationGrace = 10 * time.Second
	// sourceGrace is how long it waits for the source, which may then have to hold those messages.
	sourceGrace = 40 * time.Second
)

// A Job is a transfer of the messages that are ready when it starts.
type Job struct {
	From, To           amqpclient.Address
	FromQueue, ToQueue string
	// Move acks each message at the source once it is confirmed. Otherwise the
	// source gets all of them back at the end.
	Move bool
	// Subscribe takes messages with a consumer instead of pulls. That is not the
	// default because an auto-delete queue goes, messages and all, when it leaves.
	// For a RabbitMQ queue of a known type, the type decides.
	Subscribe bool
	// AllowRequeue gives messages back even to a source that may charge for that.
	AllowRequeue bool
	// Offset, unless nil, is where the copy of a stream begins.
	Offset *int64
	// Mark, unless nil, is that of the copy which gave Offset. If the stream turns out to be another, the copy begins at its start.
	Mark *bridges.Mark
	// AllowGaps lets the copy of a stream go on past offsets that bring no message.
	AllowGaps bool
	// Checkpoint, unless nil, is told now and then where a later copy of a stream could go on.
	Checkpoint func(next int64, mark *bridges.Mark)
	// MaxLength is the length limit of ToQueue, if it is known to have one.
	MaxLength *int
	// Progress is told how many are confirmed, of how many.
	Progress func(done, total int)
	// Blocked is told why the destination has stopped reading.
	Blocked func(reason string)
}

// A Result says how far a Job came, whether or not it failed.
type Result struct {
	Ready     int `json:"ready"`     // at the source, at the start
	Confirmed int `json:"confirmed"` // by the destination
	// InDoubt is the most that a move may have left at both brokers, for want of a confirm or because an ack was lost.
	InDoubt int `json:"in_doubt"`
	// Held is how many the source has in HoldingQueue.
	Held         int    `json:"held"`
	HoldingQueue string `json:"holding_queue,omitempty"`
	// Charged is the most that went back to a source that may count them as failed deliveries.
	Charged int `json:"charged"`
	// Vanished is how many have left the destination meanwhile, though it has no consumer.
	Vanished int `json:"vanished"`

	// NextOffset is where a later copy of a stream goes on. It is nil unless the source is one, and that is known.
	NextOffset *int64 `json:"next_offset,omitempty"`
	// NextMark is of the last message that was read from a stream, for the Mark of a later copy.
	NextMark *bridges.Mark `json:"-"`
	// DeclaredAnew says that the stream is not that of Mark.
	DeclaredAnew bool `json:"-"`
	// Skipped is how many of a stream's offsets brought no message.
	Skipped int64 `json:"skipped,omitempty"`
}

// Run does the job. When ctx ends it asks for no more messages, and finishes those on their way.
func (j Job) Run(ctx context.Context) (Result, error) {
	from, err := amqpclient.Dial(ctx, j.From, readAhead, amqpclient.UncountedRequeue)
	if err != nil {
		return Result{}, atSource(err)
	}
	defer dropAfter(ctx, sourceGrace, from)()
	r := run{Job: j, from: from}
	defer func() {
		if r.holding != nil { // last, so that its lock outlasts what is unacked
			r.holding.close()
		}
	}()
	err = r.transfer(ctx)
	closeErr := from.Close()
	if closeErr != nil && j.Move && r.Confirmed > 0 {
		// The source sends no message while a window of others is unacked, so it has had the earlier acks.
		r.InDoubt = min(window, r.InDoubt+r.Confirmed)
		err = cmp.Or(err, fmt.Errorf("source: the last acks may not have arrived: %w", closeErr))
	}
	if r.Held > 0 {
		r.HoldingQueue = HoldingName(j.FromQueue)
	}
	return r.Result, err
}

type counts struct{ ready, consumers int }

func inspect(ctx context.Context, c *amqpclient.Conn, queue string) (counts, error) {
	ok, err := amqpclient.Call[*wire.QueueDeclareOk](ctx, c, &wire.QueueDeclare{Queue: queue, Passive: true})
	if err != nil {
		return counts{}, err
	}
	return counts{int(ok.MessageCount), int(ok.ConsumerCount)}, nil
}

// dropAfter ends a connection some time after ctx has ended, unless stop is called first.
func dropAfter(ctx context.Context, grace time.Duration, c *amqpclient.Conn) (stop func() bool) {
	return context.AfterFunc(ctx, func() { time.AfterFunc(grace, c.Drop) })
}

func atSource(err error) error      { return at("source", err) }
func atDestination(err error) error { return at("destination", err) }

func at(side string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", side, err)
}
