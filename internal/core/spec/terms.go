package spec

import (
	"bytes"
	"slices"
	"time"
)

// quorumDeliveryLimit is RabbitMQ's default for quorum queues.
const quorumDeliveryLimit = 20

// leastRetained is what a stream keeps whatever its limit on bytes, unless it asks for smaller segments.
// RabbitMQ keeps a whole segment, so its users' limits may be too low for a consumer to keep up with.
const leastRetained = 8 << 20

// QueueTerms are what a queue's arguments and policies come to. A change of policy replaces them whole.
type QueueTerms struct {
	Governance
	Rules Rules
	// Each is 0 if it is not set.
	Expires, AckTimeout, Grace time.Duration

	DeadLetterExchange string // if Rules.DeadLetters
	DeadLetterKey      string // if HasDeadLetterKey
	HasDeadLetterKey   bool
}

// Like reports whether two queues differ at most in their names.
func (d *DeclaredQueue) Like(other *DeclaredQueue) bool {
	return d.Durable == other.Durable && d.Exclusive == other.Exclusive && d.AutoDelete == other.AutoDelete &&
		d.Type == other.Type && d.Lifecycle == other.Lifecycle && bytes.Equal(d.Arguments, other.Arguments)
}

// GovernedLike reports whether policies, past and present, do the same to both. For queues that are alike, the terms are then equal.
func (t *QueueTerms) GovernedLike(other *QueueTerms) bool {
	return t.Policy == other.Policy && t.OperatorPolicy == other.OperatorPolicy && bytes.Equal(t.Definition, other.Definition) &&
		slices.Equal(t.Rules.EarlierTTLs, other.Rules.EarlierTTLs)
}

// Terms returns the queue's terms under some policies.
func (d *DeclaredQueue) Terms(ps Policies) *QueueTerms {
	t := &QueueTerms{Governance: ps.govern(d.Type.class(), d.Name)}
	arguments := withMQTTBounds(t.merge(d.Arguments, d.Type.class()))
	t.Expires = millisArgument(arguments, argExpires)
	t.AckTimeout = millisArgument(arguments, argConsumerTimeout)
	t.Grace = millisArgument(arguments, argGrace)

	deliveryLimit := int64(Unlimited)
	if d.Type == Quorum {
		deliveryLimit = quorumDeliveryLimit
	}
	overflow, _ := arguments.Text(argOverflow)
	strategy, _ := arguments.Text(argDeadStrategy)
	t.Rules = Rules{
		Durable:       d.Stored(),
		Quorum:        d.Type == Quorum,
		Stream:        d.Type == Stream,
		DedupWindow:   intArgument(arguments, argDedupWindow, 0),
		MaxPriority:   uint8(intArgument(arguments, argMaxPriority, 0)),
		TTL:           intArgument(arguments, argTTL, Unlimited),
		MaxLength:     intArgument(arguments, argMaxLength, Unlimited),
		MaxBytes:      intArgument(arguments, argMaxBytes, Unlimited),
		Overflow:      Overflow(max(slices.Index(overflowNames, overflow), 0)),
		DeliveryLimit: max(intArgument(arguments, argDeliveryLimit, deliveryLimit), Unlimited),
		RetryDelay:    intArgument(arguments, argRetryDelay, 0),
		MaxRetryDelay: intArgument(arguments, argRetryDelayMax, MaxMillis),
		AtLeastOnce:   strategy == atLeastOnce,
		Watched:       d.AutoDelete || t.Expires > 0,
	}
	maxAge, _ := arguments.Get(argMaxAge)
	t.Rules.MaxAge, _ = parseAge(maxAge)
	if d.Type == Stream && t.Rules.MaxBytes != Unlimited {
		t.Rules.MaxBytes = max(t.Rules.MaxBytes, min(intArgument(arguments, argSegmentSize, leastRetained), leastRetained))
	}
	singleActive, _ := arguments.Get(argSingleActive)
	t.Rules.SingleActive, _ = singleActive.AsBool()
	t.DeadLetterExchange, t.Rules.DeadLetters = arguments.Text(argDeadExchange)
	t.DeadLetterKey, t.HasDeadLetterKey = arguments.Text(argDeadKey)
	return t
}

// ExchangeTerms are what an exchange's arguments and policy come to.
type ExchangeTerms struct {
	Governance
	Alternate string // "" for none: the default exchange cannot be one
	Grace     time.Duration
}

// Terms returns the exchange's terms under some policies.
func (x *Exchange) Terms(ps Policies) *ExchangeTerms {
	t := &ExchangeTerms{Governance: ps.govern(exchanges, x.Name)}
	t.Grace = millisArgument(t.merge(x.Arguments, exchanges), argGrace)
	alternate, named := x.Arguments.Text(argAlternate)
	if !named {
		alternate, _ = t.Definition.Text(argAlternate)
	}
	t.Alternate = alternate
	return t
}

// DelayTerms returns the terms of the hidden queue in which the exchange's delayed messages wait.
func (x *Exchange) DelayTerms() *QueueTerms {
	return &QueueTerms{Rules: Rules{
		Durable: true, DelaysOnly: true, Watched: x.AutoDelete,
		TTL: Unlimited, MaxLength: Unlimited, MaxBytes: Unlimited, DeliveryLimit: Unlimited,
	}}
}
