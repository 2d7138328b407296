package spec

import (
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/route"
)

// This file finds what is accepted, as RabbitMQ accepts it, and has no effect.

// An UnreadArgument is one that the broker keeps and never looks at.
type UnreadArgument struct {
	Name  string
	Meant string // a known name that is spelled much like it, or ""
}

// Reason says what becomes of the argument.
func (u UnreadArgument) Reason() string {
	if u.Meant == "" {
		return "nothing reads it"
	}
	return "nothing reads it; did you mean " + u.Meant + "?"
}

// UnreadArguments returns the queue's.
func (q *Queue) UnreadArguments() []UnreadArgument {
	known := []string{argQueueType, argAutoDeleteWhen, argOnOwnerExit, argConsumerTimeout, ArgOwnerToken, filterSizeArgument.name, argMQTTQoS, ArgInternalPurpose}
	for _, a := range queueArguments {
		known = append(known, a.name)
	}
	return unread(q.Arguments, known)
}

// UnreadArguments returns the exchange's, which depend on its type.
func (x *Exchange) UnreadArguments() []UnreadArgument {
	known := []string{argAlternate, argGrace, ArgSuperStream, ArgInternalPurpose, route.ArgMaxHops, route.ArgDownstreamName, route.ArgDownstreamVHost}
	if x.Delays() {
		known = append(known, argDelayedType)
	}
	if kind, _ := x.Routing(); kind == route.ConsistentHash { // an unknown type is refused elsewhere
		known = append(known, "hash-header", "hash-property")
	}
	return unread(x.Arguments, known)
}

func unread(arguments field.Table, known []string) (found []UnreadArgument) {
	for key := range arguments.All() {
		if name := string(key); !slices.Contains(known, name) {
			found = append(found, UnreadArgument{name, nearest(name, known)})
		}
	}
	return found
}

// nearest returns the known name that is at most two slips away, whatever the case and the prefix, or "".
func nearest(name string, known []string) (best string) {
	typed, least := keyOf(strings.ToLower(strings.ReplaceAll(name, "_", "-"))), 3
	for _, candidate := range known {
		key := keyOf(candidate)
		if max(len(key)-len(typed), len(typed)-len(key)) >= least {
			continue
		}
		if d := editDistance(typed, key); d < least {
			best, least = candidate, d
		}
	}
	return best
}

// editDistance is Levenshtein's, in bytes.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			replaced := diagonal
			if a[i] != b[j] {
				replaced++
			}
			diagonal = row[j+1]
			row[j+1] = min(replaced, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// IgnoredBy returns the types of queue that the policy is meant for, but that
// ignore all of it because they lack one of its keys.
func (p *CompiledPolicy) IgnoredBy() (types []QueueType) {
	for _, t := range []QueueType{Classic, Quorum, Stream} {
		// Streams lack most keys, so a policy for all queues is seldom meant for them.
		meant := slices.Contains(appliesTo[p.ApplyTo], t.class()) && (t != Stream || p.ApplyTo == string(streams))
		if meant && !slices.Contains(p.classes, t.class()) {
			types = append(types, t)
		}
	}
	return types
}

// UnreadKeys returns those that are only for exchanges in a policy for queues, or the other way round.
func (p *CompiledPolicy) UnreadKeys() (keys []string) {
	for name := range p.Definition.All() {
		key := string(name)
		if p.ApplyTo != "all" && key != keyOf(argGrace) && !isFederationKey(key) && (key == argAlternate) != (p.ApplyTo == string(exchanges)) {
			keys = append(keys, key)
		}
	}
	return keys
}
