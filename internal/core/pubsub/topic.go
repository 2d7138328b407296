package pubsub

import (
	"bytes"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// Exchange is where all topics are.
const Exchange = "amq.topic"

// AppendKey appends a topic's routing key. Slashes become dots, as in RabbitMQ, and dots become slashes,
// so that no two topics have one key. The same swap turns a key into its topic.
func AppendKey[S string | []byte](b []byte, topic S) []byte {
	start := len(b)
	b = append(b, topic...)
	for i := start; i < len(b); i++ {
		if b[i]|1 == '/' { // the two differ in their last bit
			b[i] ^= 1
		}
	}
	return b
}

func swapped[S string | []byte](text S) string { return string(AppendKey(nil, text)) }

// CheckTopic refuses what cannot be published to.
func CheckTopic(topic []byte) error {
	switch {
	case len(topic) == 0:
		return fault.New(fault.PreconditionFailed, "a topic cannot be empty")
	case len(topic) > spec.MaxNameSize:
		return fault.New(fault.PreconditionFailed, "a topic is at most %d bytes, not %d", spec.MaxNameSize, len(topic))
	case bytes.IndexByte(topic, '+') >= 0 || bytes.IndexByte(topic, '#') >= 0:
		return fault.New(fault.PreconditionFailed, "topic %s has a wildcard, which only a subscription may have", fault.Quote(topic))
	}
	return nil
}

const sharePrefix = "$share/"

// A Filter says which topics a subscription wants.
type Filter struct {
	Text    string // as the client wrote it
	pattern string // spelled as a routing key, but with "+" for any one level
	shared  bool
}

// ParseFilter checks a filter, which may be that of a shared subscription. One that is valid but too long is [fault.NotAllowed].
func ParseFilter(text string) (Filter, error) {
	quoted := func() string { return fault.Quote(text[:min(len(text), spec.MaxNameSize)]) }
	refuse := func(why string) error {
		return fault.New(fault.PreconditionFailed, "invalid topic filter %s: %s", quoted(), why)
	}
	levels, shared := strings.CutPrefix(text, sharePrefix)
	limit := spec.MaxNameSize
	if shared {
		var group string
		group, levels, _ = strings.Cut(levels, "/")
		if group == "" || levels == "" || strings.ContainsAny(group, "+#") {
			return Filter{}, refuse("a shared one is $share/GROUP/FILTER, and its group has no wildcard")
		}
		limit -= len(groupQueuePrefix) - len(sharePrefix)
	}
	switch {
	case text == "":
		return Filter{}, refuse("it is empty")
	case strings.Contains(levels[:len(levels)-1], "#"):
		return Filter{}, refuse("# must come last")
	}
	for level := range strings.SplitSeq(levels, "/") {
		if len(level) > 1 && strings.ContainsAny(level, "+#") {
			return Filter{}, refuse("a wildcard must be a whole level")
		}
	}
	if len(text) > limit {
		return Filter{}, fault.New(fault.NotAllowed, "topic filter %s has %d bytes, and the limit is %d", quoted(), len(text), limit)
	}
	return Filter{text, swapped(levels), shared}, nil
}

// filterOfBinding returns the filter that a binding key stands for.
func filterOfBinding(key string) (Filter, error) {
	words := strings.Split(key, ".")
	for i, word := range words {
		if word == "*" {
			words[i] = "+"
		}
	}
	return ParseFilter(swapped(strings.Join(words, ".")))
}

// Shared reports whether the filter names a group.
func (f Filter) Shared() bool { return f.shared }

// bindingKey matches all that the filter does, and perhaps more.
func (f Filter) bindingKey() string { return strings.ReplaceAll(f.pattern, "+", "*") }

// literal reports whether its binding matches only one key.
func (f Filter) literal() bool { return !strings.ContainsAny(f.pattern, "+#*") }

// A match is how a filter relates to a routing key.
type match uint8

const (
	unrelated match = iota
	// onlyBound is for a key that its binding matches and it does not: a leading wildcard
	// does not match a topic that begins with "$", and to MQTT "*" is no wildcard.
	onlyBound
	wanted
)

func (f Filter) match(key []byte) match {
	result := wanted
	if bytes.HasPrefix(key, []byte("$")) && (f.pattern[0] == '+' || f.pattern[0] == '#') {
		result = onlyBound
	}
	more := true
	for level := range strings.SplitSeq(f.pattern, ".") {
		if level == "#" {
			return result
		}
		if !more {
			return unrelated
		}
		var word []byte
		word, key, more = bytes.Cut(key, []byte("."))
		switch {
		case level == "+" || level == string(word):
		case level == "*":
			result = onlyBound
		default:
			return unrelated
		}
	}
	if more {
		return unrelated
	}
	return result
}
