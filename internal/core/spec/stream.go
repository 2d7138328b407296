package spec

import (
	"slices"
	"strconv"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
)

const (
	argStreamOffset    = "x-stream-offset"
	argFilter          = "x-stream-filter"
	argMatchUnfiltered = "x-stream-match-unfiltered"
	argConsumerName    = "x-stream-consumer-name"

	// ArgSuperStream marks the exchange of a super stream.
	ArgSuperStream = "x-super-stream"
	// ArgPartitionOrder orders that exchange's bindings.
	ArgPartitionOrder = "x-stream-partition-order"
)

// filterSizeArgument is not among queueArguments, since RabbitMQ looks at it only in a stream, and never compares it.
var filterSizeArgument = argument{name: "x-stream-filter-size-bytes", queues: Stream, kind: integer, least: 16, most: 255}

const ageForm = "a number above 0 with one of the units Y, M, D, h, m and s"

const day = 24 * time.Hour

var ageUnits = map[byte]time.Duration{'Y': 365 * day, 'M': 30 * day, 'D': day, 'h': time.Hour, 'm': time.Minute, 's': time.Second}

// parseAge returns the milliseconds in text such as "7D".
func parseAge(v field.Value) (millis int64, ok bool) {
	text, _ := v.AsString()
	if text == "" {
		return 0, false
	}
	last := len(text) - 1
	n, err := strconv.ParseUint(text[:last], 10, 32)
	unit := ageUnits[text[last]].Milliseconds()
	if err != nil || n == 0 || unit == 0 {
		return 0, false
	}
	const longest = 1 << 60 // so that adding it to a time cannot overflow
	return min(int64(n), longest/unit) * unit, true
}

// A StartKind is a way to say where in a stream a consumer begins.
type StartKind uint8

// The kinds.
const (
	AtNext   StartKind = iota // with the next message that is published
	AtFirst                   // with the oldest that is left
	AtLast                    // with the newest
	AtOffset                  // with Offset, or the oldest if that is gone
	AtTime                    // with the first that arrived at Time or later
	AtAge                     // with the first that is at most Age old
)

// A StreamStart is where in a stream a consumer begins.
type StreamStart struct {
	Kind   StartKind
	Offset uint64
	Time   int64 // in Unix milliseconds
	Age    int64 // in milliseconds
}

var startNames = map[string]StartKind{"next": AtNext, "first": AtFirst, "last": AtLast}

func parseStart(v field.Value) (start StreamStart, ok bool) {
	if seconds, ok := v.AsTimestamp(); ok {
		return StreamStart{Kind: AtTime, Time: int64(min(seconds, 1<<50)) * 1000}, true
	}
	if offset, ok := v.AsInt(); ok {
		return StreamStart{Kind: AtOffset, Offset: uint64(max(offset, 0))}, true // as in RabbitMQ, a negative one is before the oldest
	}
	text, _ := v.AsString()
	if kind, ok := startNames[text]; ok {
		return StreamStart{Kind: kind}, true
	}
	millis, ok := parseAge(v)
	return StreamStart{Kind: AtAge, Age: millis}, ok
}

// ParseStreamStart reads a start as an operator writes it: as x-stream-offset, with a time in the form of RFC 3339.
func ParseStreamStart(text string) (StreamStart, error) {
	if offset, err := strconv.ParseUint(text, 10, 63); err == nil {
		return StreamStart{Kind: AtOffset, Offset: offset}, nil
	}
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return StreamStart{Kind: AtTime, Time: max(t.UnixMilli(), 0)}, nil
	}
	if start, ok := parseStart(field.String(text)); ok {
		return start, nil
	}
	return StreamStart{}, fault.New(fault.PreconditionFailed,
		"offset %s is not first, last, next, a number from 0, a time such as 2026-03-01T14:30:00Z, or an age such as 10m or 7D", fault.Quote(text))
}

// A StreamFilter chooses messages by their filter values. With no Values, it admits all.
type StreamFilter struct {
	Values     []string
	Unfiltered bool // it admits those that have no value too
}

func parseFilterValues(v field.Value) (values []string, ok bool) {
	if text, ok := v.AsString(); ok {
		return []string{text}, true
	}
	items, isArray := v.AsArray()
	if !isArray {
		return nil, false
	}
	all := slices.Collect(items)
	for _, item := range all {
		if text, ok := item.AsString(); ok {
			values = append(values, text)
		}
	}
	return values, len(values) > 0 && len(values) == len(all)
}

func (c *ConsumerArguments) parseForStream(arguments field.Table, queue Label) error {
	for name, value := range arguments.All() {
		ok, wanted := true, ""
		switch string(name) {
		case argStreamOffset:
			c.Start, ok = parseStart(value)
			wanted = "first, last, next, an offset, a timestamp, or " + ageForm
		case argFilter:
			c.Filter.Values, ok = parseFilterValues(value)
			wanted = "a string, or an array of some"
		case argMatchUnfiltered:
			c.Filter.Unfiltered, ok = value.AsBool()
			wanted = "a bool"
		case argConsumerName:
			c.Name, ok = value.AsString()
			ok, wanted = ok && c.Name != "" && len(c.Name) <= MaxNameSize, "a string of 1 to 255 bytes"
		}
		if !ok {
			return invalidArgument(string(name), queue, fault.Quote(value.String())+" is not "+wanted)
		}
	}
	return nil
}
