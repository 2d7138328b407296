package route

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func backtrack(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return backtrack(pattern[1:], key) || len(key) > 0 && backtrack(pattern, key[1:])
	}
	return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && backtrack(pattern[1:], key[1:])
}

func dotted(vocabulary ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(vocabulary), 0, 5), func(w []string) string { return strings.Join(w, ".") })
}

func TestTopicAgreesWithModel(t *testing.T) {
	model{
		Topic, dotted("#", "a", "*", "b", "", "a*"), ignoredArgs, keyed(dotted("a", "b", "", "*", "#", "a*")),
		func(b binding, in Input) bool { return backtrack(words(b.key), words(string(in.Key))) },
	}.check(t)
}

func TestTopicEmptyWords(t *testing.T) {
	for _, c := range []struct {
		pattern, key string
		want         bool
	}{
		{"", "", true}, {"#", "", true}, {"#.#", "", true}, {"*", "", false}, {".", "", false},
		{"", ".", false}, {"*", ".", false}, {"*.*", ".", true},
		{"x.*", "x.", true}, {"x", "x.", false}, {"x.*", "x", false}, {"x.#", "x", true},
		{"x.*.y", "x..y", true}, {"x..y", "x..y", true}, {"x.y", "x..y", false},
	} {
		table := newTable(t, Topic, nil)
		table.Add(c.pattern, nil, 1)
		if got := len(matched(table, Input{Key: []byte(c.key)})) == 1; got != c.want {
			t.Errorf("pattern %q, key %q: %v", c.pattern, c.key, got)
		}
	}
}

// There are over 10^37 ways to fit these patterns to the key. A matcher that
// tried them would never finish, and one that revisited nodes would repeat a
// destination.
func TestTopicVisitsEachNodeOnce(t *testing.T) {
	table := newTable(t, Topic, nil)
	table.Add(strings.Repeat("#.a.", 63)+"b", nil, 1)
	table.Add(strings.Repeat("#.a.", 63)+"#", nil, 2)
	table.Add(strings.Repeat("#.", 127)+"a", nil, 3)
	got := table.Match(&Input{Key: []byte(strings.Repeat("a.", 127) + "a")}, nil)
	if slices.Sort(got); !slices.Equal(got, []int{2, 3}) {
		t.Errorf("matched %v", got)
	}
}

func words(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}
