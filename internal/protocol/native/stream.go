package native

import (
	"math"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

const argStreamFilter = "x-stream-filter"

// withStreamOptions adds what text cannot say. Each becomes an argument
// too, so that operators see it, and a queue that is no stream refuses a start.
func withStreamOptions(r *pb.BasicConsumeRequest, s session.ConsumerSpec) session.Resumable {
	k := session.Resumable{ConsumerSpec: s}
	switch start := r.StreamStart.(type) {
	case *pb.BasicConsumeRequest_StreamSinceMs:
		k.Start = &spec.StreamStart{Kind: spec.AtTime, Time: int64(min(start.StreamSinceMs, math.MaxInt64))}
		k.Arguments = k.Arguments.With(message.HeaderOffset, field.Timestamp(k.Start.Time/1000))
	case *pb.BasicConsumeRequest_StreamResumeAt:
		k.Resumes = true
		k.Arguments = k.Arguments.With(message.HeaderOffset, field.Int(int64(min(start.StreamResumeAt, math.MaxInt64))))
	}
	if len(r.StreamFilter) > 0 {
		values := make([]field.Value, len(r.StreamFilter))
		for i, value := range r.StreamFilter {
			values[i] = field.String(string(value))
		}
		k.Arguments = k.Arguments.With(argStreamFilter, field.Array(values...))
	}
	return k
}
