package spec

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
)

const (
	argTTL             = "x-message-ttl"
	argExpires         = "x-expires"
	argMaxLength       = "x-max-length"
	argMaxBytes        = "x-max-length-bytes"
	argOverflow        = "x-overflow"
	argDeadExchange    = "x-dead-letter-exchange"
	argDeadKey         = "x-dead-letter-routing-key"
	argDeadStrategy    = "x-dead-letter-strategy"
	argSingleActive    = "x-single-active-consumer"
	argMaxPriority     = "x-max-priority"
	argDeliveryLimit   = "x-delivery-limit"
	argRetryDelay      = "x-retry-delay"
	argRetryDelayMax   = "x-retry-delay-max"
	argGrace           = "x-auto-delete-after"
	argDedupWindow     = "x-deduplication-window"
	argMaxAge          = "x-max-age"
	argSegmentSize     = "x-stream-max-segment-size-bytes"
	argQueueType       = "x-queue-type"
	argAutoDeleteWhen  = "x-auto-delete-when"
	argOnOwnerExit     = "x-on-owner-exit"
	argConsumerTimeout = "x-consumer-timeout"
	argPriority        = "x-priority"
	argAlternate       = "alternate-exchange"
	argDelayedType     = "x-delayed-type"
)

// ArgOwnerToken is the argument whose value is a secret.
const ArgOwnerToken = "x-owner-token" //nolint:gosec // a name, not a secret

// MaxMillis is RabbitMQ's bound on any TTL: ten years.
const MaxMillis = 315_360_000_000

type valueKind uint8

const (
	anything valueKind = iota
	integer
	boolean
	text
	age // text such as "7D"
)

// An argument is a queue argument that RabbitMQ checks when a queue is made,
// and compares when it is declared again. Others are kept and not looked at.
type argument struct {
	name        string
	queues      QueueType // that take it
	kind        valueKind
	least, most int64
	choices     []string
}

// queueArguments are in RabbitMQ's order, so that of several faults the same one is named.
var queueArguments = []argument{
	{name: argExpires, queues: notStream, kind: integer, least: 1, most: MaxMillis},
	{name: argTTL, queues: notStream, kind: integer, most: MaxMillis},
	{name: argDeadExchange, queues: notStream, kind: text},
	{name: argDeadKey, queues: notStream, kind: text},
	{name: argMaxLength, queues: notStream, kind: integer, most: math.MaxInt64},
	{name: argMaxBytes, queues: everyType, kind: integer, most: math.MaxInt64},
	{name: argMaxPriority, queues: Classic, kind: integer, most: math.MaxUint8},
	{name: argOverflow, queues: notStream, kind: text, choices: overflowNames},
	{name: "x-queue-mode", queues: Classic, kind: text, choices: []string{"default", "lazy"}},
	{name: "x-queue-version", queues: Classic, kind: integer, least: 1, most: 2},
	{name: argSingleActive, queues: notStream, kind: boolean},
	{name: "x-queue-leader-locator", queues: everyType, kind: text, choices: []string{"balanced", "client-local", "random", "least-leaders"}},
	{name: "x-queue-master-locator", queues: Classic},
	{name: argDeliveryLimit, queues: notStream, kind: integer, least: math.MinInt64, most: math.MaxInt64},
	{name: argDeadStrategy, queues: Quorum, kind: text, choices: []string{"at-most-once", atLeastOnce}},
	{name: "x-quorum-initial-group-size", queues: Quorum, kind: integer, least: 1, most: math.MaxInt64},
	{name: "x-max-in-memory-length", queues: Quorum, kind: integer, most: math.MaxInt64},
	{name: "x-max-in-memory-bytes", queues: Quorum, kind: integer, most: math.MaxInt64},
	// Leveret's own.
	{name: argRetryDelay, queues: notStream, kind: integer, most: MaxMillis},
	{name: argRetryDelayMax, queues: notStream, kind: integer, least: 1, most: MaxMillis},
	graceArgument,
	{name: argDedupWindow, queues: everyType, kind: integer, least: 1, most: MaxMillis},
	// Of streams.
	{name: argMaxAge, queues: Stream, kind: age},
	{name: "x-initial-cluster-size", queues: Stream, kind: integer, least: 1, most: math.MaxInt64},
	{name: argSegmentSize, queues: Stream, kind: integer, most: 3_000_000_000},
}

// graceArgument is of exchanges too.
var graceArgument = argument{name: argGrace, queues: notStream, kind: integer, most: MaxMillis}

const atLeastOnce = "at-least-once"

// overflowNames are indexed by Overflow.
var overflowNames = []string{"drop-head", "reject-publish", "reject-publish-dlx"}

// problem says what is wrong with a value, or "".
func (a *argument) problem(v field.Value) string {
	switch a.kind {
	case integer:
		if n, ok := v.AsInt(); !ok {
			return "expected integer, got " + v.TypeName()
		} else if n < a.least {
			return fmt.Sprintf("%d is less than %d", n, a.least)
		} else if n > a.most {
			return fmt.Sprintf("%d is more than %d", n, a.most)
		}
	case boolean:
		if _, ok := v.AsBool(); !ok {
			return "expected bool, got " + v.TypeName()
		}
	case text:
		if s, ok := v.AsString(); !ok {
			return "expected longstr, got " + v.TypeName()
		} else if a.choices != nil && !slices.Contains(a.choices, s) {
			return fmt.Sprintf("%s is not one of %s", fault.Quote(v.String()), strings.Join(a.choices, ", "))
		} else if len(s) > MaxNameSize {
			return fmt.Sprintf("it is longer than %d bytes", MaxNameSize)
		}
	case age:
		if _, ok := parseAge(v); !ok {
			return fault.Quote(v.String()) + " is not " + ageForm
		}
	case anything:
	}
	return ""
}

// check refuses a bad value of the argument, if there is one among arguments.
func (a *argument) check(arguments field.Table, label Label) error {
	if value, present := arguments.Get(a.name); present {
		if problem := a.problem(value); problem != "" {
			return invalidArgument(a.name, label, problem)
		}
	}
	return nil
}

func intArgument(arguments field.Table, name string, absent int64) int64 {
	v, _ := arguments.Get(name)
	if n, ok := v.AsInt(); ok {
		return n
	}
	return absent
}

func millisArgument(arguments field.Table, name string) time.Duration {
	return time.Duration(min(max(intArgument(arguments, name, 0), 0), MaxMillis)) * time.Millisecond
}

func invalidArgument(name string, label Label, problem string) error {
	return fault.New(fault.PreconditionFailed, "invalid arg '%s' for %s: %s", name, label, problem)
}

func wrongType(v field.Value, name string, label Label) error {
	return fault.New(fault.PreconditionFailed, "invalid type '%s' for arg '%s' in %s", v.TypeName(), name, label)
}

// TypedArguments reads each value as the type that its argument takes. One that
// is not of that type stays a string, for the declare to refuse.
func TypedArguments(arguments map[string]string) (table field.Table, err error) {
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		if len(name) > MaxNameSize {
			return nil, fault.New(fault.PreconditionFailed, "an argument's name is at most %d bytes, not %d", MaxNameSize, len(name))
		}
		kind, s := anything, arguments[name]
		switch name {
		case argPriority, argConsumerTimeout, filterSizeArgument.name, argMQTTQoS, argStreamOffset: // "first" is no number, and so stays text
			kind = integer
		case argMatchUnfiltered:
			kind = boolean
		}
		if i := slices.IndexFunc(queueArguments, func(a argument) bool { return a.name == name }); i >= 0 {
			kind = queueArguments[i].kind
		}
		value := field.String(s)
		if n, err := strconv.ParseInt(s, 10, 64); kind == integer && err == nil {
			value = field.Int(n)
		} else if b, err := strconv.ParseBool(s); kind == boolean && err == nil {
			value = field.Bool(b)
		}
		table = table.Append(name, value)
	}
	return table, nil
}
