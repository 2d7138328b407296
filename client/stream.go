package client

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

const (
	argOffset          = "x-stream-offset" // and the header of each delivery
	argConsumerName    = "x-stream-consumer-name"
	argMatchUnfiltered = "x-stream-match-unfiltered"
	headerFilterValue  = "x-stream-filter-value"
)

// A Start is where in a stream a consumer begins. The zero Start is [FromNext].
type Start struct {
	argument string
	time     time.Time
}

// FromNext begins with the next message that is confirmed.
func FromNext() Start { return Start{} }

// FromFirst begins with the oldest message that is left.
func FromFirst() Start { return Start{argument: "first"} }

// FromLast begins with the newest message.
func FromLast() Start { return Start{argument: "last"} }

// FromOffset begins with that offset, or with the oldest message if it is gone. It waits for one that is yet to come.
func FromOffset(offset uint64) Start { return Start{argument: strconv.FormatUint(offset, 10)} }

// FromTime begins with the first message that arrived in that millisecond or later, by the broker's clock.
func FromTime(t time.Time) Start {
	if t.UnixMilli() <= 0 {
		return FromFirst()
	}
	return Start{time: t}
}

// StreamOptions shape a consumer of a stream.
type StreamOptions struct {
	From Start // with a Name, it counts only the first time
	// Name, unless empty, has the broker keep the consumer's offset. Each delivery must then be acked, and the
	// consumer begins with the first that was not. Of the consumers with one name, one is active at a time.
	Name string
	// Filter, unless empty, admits only messages with one of these filter values; see [Message.WithFilterValue].
	Filter          []string
	MatchUnfiltered bool // with a Filter, it admits messages that have no value too

	Tag      string // as in [ConsumeOptions], and so are the rest
	Prefetch int    // only for a consumer with a Name
	Buffer   int
	Args     Args
}

// ReadStream starts a consumer of a stream, which is a queue that was declared with "x-queue-type": "stream".
//
// Without a name, its deliveries need no ack, and after a reconnection it goes on with the next one.
// So it gets each message once and in order, unless the stream's retention removes some first.
func (ch *Channel) ReadStream(ctx context.Context, stream string, options StreamOptions) (*Consumer, error) {
	args := Args{argOffset: "next"} // which a queue that is no stream refuses
	maps.Copy(args, options.Args)
	if options.From.argument != "" {
		args[argOffset] = options.From.argument
	}
	if options.Name != "" {
		args[argConsumerName] = options.Name
	}
	if options.MatchUnfiltered {
		args[argMatchUnfiltered] = "true"
	}
	r := reading{since: options.From.time}
	for _, value := range options.Filter {
		r.filter = append(r.filter, []byte(value))
	}
	return ch.consume(ctx, stream, r, ConsumeOptions{
		Tag: options.Tag, AutoAck: args[argConsumerName] == "", Prefetch: options.Prefetch, Buffer: options.Buffer, Args: args,
	})
}

// WithFilterValue returns the message with the header by which a stream's consumers can choose it.
func (m Message) WithFilterValue(value string) Message {
	m.Headers = slices.DeleteFunc(slices.Clone(m.Headers), func(f Field) bool { return f.Name == headerFilterValue })
	m.Headers = append(m.Headers, Field{headerFilterValue, String(value)})
	return m
}

// A reading is what a consumer of a stream has beyond others. Consumer.mu guards it.
type reading struct {
	since  time.Time
	filter [][]byte

	isStream bool
	named    bool // so the broker knows where it goes on
	placed   bool // next is known
	next     uint64
}

func (r *reading) begin(result *pb.ConsumeResult, args Args) {
	r.isStream, r.named = result.GetStream(), args[argConsumerName] != ""
	r.placed, r.next = result != nil && result.StreamOffset != nil, result.GetStreamOffset()
}

func (r *reading) addTo(request *pb.BasicConsumeRequest) {
	request.StreamFilter = r.filter
	switch {
	case r.placed:
		request.StreamStart = &pb.BasicConsumeRequest_StreamResumeAt{StreamResumeAt: r.next}
	case !r.since.IsZero():
		request.StreamStart = &pb.BasicConsumeRequest_StreamSinceMs{StreamSinceMs: uint64(r.since.UnixMilli())}
	}
}

// setOffsets leaves 0 in a queue's messages, whatever headers their publisher gave them. It returns the last.
func (r *reading) setOffsets(q *deliveries) (last uint64) {
	if !r.isStream {
		return 0
	}
	for d := range q.all() {
		offset, _ := d.Headers.Get(argOffset).(Int64)
		d.Offset, last = uint64(offset), uint64(offset)
	}
	return last
}

// pass notes the offset of a delivery that the application is sure to get.
func (r *reading) pass(offset uint64) {
	if r.isStream && !r.named {
		r.placed, r.next = true, offset+1
	}
}
