package cli

import (
	"fmt"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// A streamStart is where in a stream to begin: whatever the API takes, or a moment.
type streamStart struct {
	text string // as the API takes it
	spec.StreamStart
}

func (s *streamStart) UnmarshalText(text []byte) (err error) {
	s.text = string(text)
	s.StreamStart, err = spec.ParseStreamStart(s.text)
	var m moment
	if err != nil && m.UnmarshalText(text) == nil {
		s.text = m.time.Format(time.RFC3339Nano)
		s.StreamStart, err = spec.ParseStreamStart(s.text)
	}
	if err != nil {
		return fmt.Errorf("%q is not first, last, next, an offset, a time such as '2026-03-01 14:30', or an age such as 2h or 7D", text)
	}
	return nil
}

// argument returns it as x-stream-offset, which has only whole seconds.
func (s *streamStart) argument() field.Value {
	switch s.Kind {
	case spec.AtOffset:
		return field.Int(int64(s.Offset))
	case spec.AtTime:
		return field.Timestamp(s.Time / 1000)
	default:
		return field.String(s.text)
	}
}
