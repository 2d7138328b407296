package spec

import (
	"cmp"
	"fmt"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
)

// A Queue is what a queue is declared with. With no name, the broker picks one.
type Queue struct {
	Name                           string
	Durable, Exclusive, AutoDelete bool
	Arguments                      field.Table
}

// A QueueType is a value of x-queue-type, or a set of them.
type QueueType uint8

// The types.
const (
	Classic QueueType = 1 << iota
	Quorum
	Stream

	notStream = Classic | Quorum
	everyType = notStream | Stream
)

func (t QueueType) String() string {
	switch t {
	case Quorum:
		return "quorum"
	case Stream:
		return "stream"
	}
	return "classic"
}

// A DeclaredQueue is a declaration that has been checked, with what it settles
// for the queue's life. No policy changes these later.
type DeclaredQueue struct {
	Queue
	Type      QueueType
	Lifecycle Lifecycle
}

// Stored is false for an exclusive queue that goes with its owner, which writes nothing durable (X5).
func (d *DeclaredQueue) Stored() bool {
	return d.Durable && (!d.Exclusive || d.Lifecycle.OwnerExit.OutlivesOwner())
}

// Parse checks a declaration of a new queue. Of several faults, it names the one that RabbitMQ would.
func (q Queue) Parse(vhost string, defaults Lifecycle) (d DeclaredQueue, err error) {
	d.Queue = q
	label := Label{vhost, KindQueue, q.Name}
	if d.Type, err = parseQueueType(q.Arguments, label); err != nil {
		return d, err
	}
	if err := cmp.Or(checkQueueArguments(q.Arguments, d.Type, label), q.checkFlags(d.Type, label)); err != nil {
		return d, err
	}
	if d.Lifecycle, err = parseLifecycle(q, defaults, label); err != nil {
		return d, err
	}
	_, hasExchange := q.Arguments.Get(argDeadExchange)
	if _, hasKey := q.Arguments.Get(argDeadKey); hasKey && !hasExchange {
		return d, invalidArgument(argDeadKey, label, "routing_key_but_no_dlx_defined")
	}
	return d, cmp.Or(checkRetry(q.Arguments, label), checkGrace(q.Arguments, q.AutoDelete, label))
}

func parseQueueType(arguments field.Table, label Label) (QueueType, error) {
	value, present := arguments.Get(argQueueType)
	switch name, _ := value.AsString(); {
	case !present || name == "classic" || name == "undefined":
		return Classic, nil
	case name == "quorum":
		return Quorum, nil
	case name == "stream":
		return Stream, nil
	default:
		return 0, invalidArgument(argQueueType, label, "unsupported queue type "+fault.Quote(value.String()))
	}
}

func checkQueueArguments(arguments field.Table, t QueueType, label Label) error {
	for i := range queueArguments {
		a := &queueArguments[i]
		value, present := arguments.Get(a.name)
		if !present {
			continue
		}
		if a.name == argDeadExchange && value.Type != 'S' {
			return wrongType(value, a.name, label)
		}
		if err := a.check(arguments, label); err != nil {
			return err
		}
		if a.queues&t == 0 {
			return fault.New(fault.PreconditionFailed, "invalid arg '%s' for %s of queue type rabbit_%s_queue", a.name, label, t)
		}
	}
	if t == Stream {
		return filterSizeArgument.check(arguments, label)
	}
	return nil
}

func (q *Queue) checkFlags(t QueueType, label Label) error {
	var property string
	switch {
	case t == Classic:
		return nil
	case q.AutoDelete:
		property = "auto-delete"
	case q.Exclusive:
		property = "exclusive-owner"
	case !q.Durable:
		property = "non-durable"
	default:
		return nil
	}
	return fault.New(fault.PreconditionFailed, "invalid property '%s' for %s", property, label)
}

func checkRetry(arguments field.Table, label Label) error {
	first, most := intArgument(arguments, argRetryDelay, 0), intArgument(arguments, argRetryDelayMax, 0)
	switch {
	case most > 0 && first == 0:
		return invalidArgument(argRetryDelayMax, label, "it needs "+argRetryDelay)
	case most > 0 && most < first:
		return invalidArgument(argRetryDelayMax, label, fmt.Sprintf("%d is less than %s, which is %d", most, argRetryDelay, first))
	}
	return nil
}

// checkGrace checks x-auto-delete-after, of a queue or an exchange.
func checkGrace(arguments field.Table, autoDelete bool, label Label) error {
	if err := graceArgument.check(arguments, label); err != nil {
		return err
	}
	if _, present := arguments.Get(argGrace); present && !autoDelete {
		return invalidArgument(argGrace, label, "it needs the auto-delete flag")
	}
	return nil
}

// DeadLetterExchange returns the exchange that the arguments name, if they do.
func (q *Queue) DeadLetterExchange() (string, bool) {
	return q.Arguments.Text(argDeadExchange)
}

// TakeOwnerToken takes x-owner-token out of the arguments, so that nothing can
// show it. It returns nil if there is none. No error quotes it.
func (q *Queue) TakeOwnerToken(vhost string) (secret []byte, err error) {
	label := Label{vhost, KindQueue, q.Name}
	value, present := q.Arguments.Get(ArgOwnerToken)
	switch {
	case !present:
		return nil, nil
	case value.Type != 'S' && value.Type != 'x':
		return nil, invalidArgument(ArgOwnerToken, label, "expected longstr, got "+value.TypeName())
	case len(value.Data) == 0 || len(value.Data) > MaxNameSize:
		return nil, invalidArgument(ArgOwnerToken, label, fmt.Sprintf("it must be from 1 to %d bytes", MaxNameSize))
	case !q.Exclusive:
		return nil, invalidArgument(ArgOwnerToken, label, "it needs the exclusive flag")
	}
	q.Arguments = q.Arguments.Without(ArgOwnerToken)
	return value.Data, nil
}
