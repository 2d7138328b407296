package spec

import (
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
)

// ConsumerArguments are what the arguments of a consumer come to.
type ConsumerArguments struct {
	Priority   int64
	AckTimeout time.Duration // 0 for the queue's

	// These are for a stream.
	Start  StreamStart
	Filter StreamFilter
	Name   string // under which the broker keeps its offset, or ""
}

// ParseConsumerArguments checks the arguments of a consumer of a queue.
func ParseConsumerArguments(arguments field.Table, queue Label, isStream bool) (c ConsumerArguments, err error) {
	if value, ok := arguments.Get(argPriority); ok {
		if _, isInt := value.AsInt(); !isInt {
			return c, invalidArgument(argPriority, queue, "expected integer, got "+value.TypeName())
		}
	}
	c.Priority, c.AckTimeout = intArgument(arguments, argPriority, 0), millisArgument(arguments, argConsumerTimeout)
	if isStream {
		err = c.parseForStream(arguments, queue)
		return c, err
	}
	for _, name := range []string{argStreamOffset, argConsumerName} {
		if _, ok := arguments.Get(name); ok {
			return c, invalidArgument(name, queue, "it is not a stream")
		}
	}
	return c, nil
}
