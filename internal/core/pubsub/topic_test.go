package pubsub

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/route"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/proptest"
)

func drawLevels(t *rapid.T, choices ...string) []string {
	return rapid.SliceOfN(rapid.SampledFrom(choices), 1, 4).Filter(func(levels []string) bool {
		return strings.Join(levels, "") != ""
	}).Draw(t, "levels")
}

var plainLevels = []string{"a", "b", "", "a.b", "*", "$s"}

func drawFilter(t *rapid.T) []string {
	levels := drawLevels(t, append(plainLevels, "+", "+")...)
	if rapid.Bool().Draw(t, "hash") {
		levels[len(levels)-1] = "#"
	}
	return levels
}

// bySpecification is section 4.7 of MQTT 5.
func bySpecification(filter, topic []string) bool {
	if strings.HasPrefix(topic[0], "$") && (filter[0] == "+" || filter[0] == "#") {
		return false
	}
	for i, level := range filter {
		if level == "#" {
			return true
		}
		if i == len(topic) || level != "+" && level != topic[i] {
			return false
		}
	}
	return len(filter) == len(topic)
}

func TestFiltersBindingsAndRetainedMessagesAgreeWithTheSpecification(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		levels := drawFilter(t)
		filter, err := ParseFilter(strings.Join(levels, "/"))
		if err != nil {
			t.Fatal(err)
		}
		bindings, _ := route.New(route.Topic, nil, func(int) string { return "" })
		bindings.Add(filter.bindingKey(), nil, 1)
		var root node
		var want, got []string
		for range 20 {
			topicLevels := drawLevels(t, plainLevels...)
			topic := strings.Join(topicLevels, "/")
			key := AppendKey(nil, topic)
			match, bound := filter.match(key), len(bindings.Match(&route.Input{Key: key}, nil)) > 0
			if (match == wanted) != bySpecification(levels, topicLevels) || (match != unrelated) != bound || swapped(key) != topic {
				t.Fatalf("%q and %q: match %d, bound %t", filter.Text, topic, match, bound)
			}
			n, _ := root.grow(string(key))
			if n.message == nil && match == wanted {
				want = append(want, topic)
			}
			n.message = message.New(&message.Envelope{RoutingKey: key}, 0)
		}
		for _, n := range root.collect(nil, filter.pattern) {
			got = append(got, swapped(n.message.RoutingKey()))
		}
		slices.Sort(want)
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Fatalf("%q finds %q, want %q", filter.Text, got, want)
		}
		for _, n := range root.all(nil) {
			n.message = nil
			n.prune()
		}
		if len(root.children) > 0 {
			t.Fatal("nodes are left without messages")
		}
	})
}

func TestInvalidFiltersAreRefusedWithTheirFault(t *testing.T) {
	for text, why := range map[string]string{
		"": "empty", "a/#/b": "last", "a#": "whole level", "a/+b": "whole level", "$share/g": "GROUP/FILTER", "$share//a": "GROUP/FILTER",
		"$share/+/a": "no wildcard", strings.Repeat("a", 256): "limit is 255", "$share/g/" + strings.Repeat("a", 243): "limit is 251",
	} {
		check.Mentions(t, check.Err(ParseFilter(text)), why)
	}
}
