package route

import (
	"bytes"
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
)

// headers matches a message's headers against each binding's arguments.
// Bindings with the same arguments share a rule, and Match tries every rule.
type headers[T comparable] struct {
	byArgs index[string, *rule[T]]
	rules  bag[*rule[T]]
}

type rule[T comparable] struct {
	wanted   field.Table // the arguments that take part in matching
	needsAll bool
	bound    bag[T]
}

const matchArgument = "x-match"

// parseMode reads whether a binding needs all of its arguments to match, and
// whether those that start with "x-" count.
func parseMode(args field.Table) (needsAll, withX bool, err error) {
	v, ok := args.Get(matchArgument)
	if !ok {
		return true, false, nil
	}
	mode, ok := v.AsString()
	if !ok {
		return false, false, fault.New(fault.PreconditionFailed,
			"Invalid x-match field type %s (value %v); expected longstr", v.TypeName(), v)
	}
	switch mode {
	case "all":
		return true, false, nil
	case "any":
		return false, false, nil
	case "all-with-x":
		return true, true, nil
	case "any-with-x":
		return false, true, nil
	}
	return false, false, fault.New(fault.PreconditionFailed,
		"Invalid x-match field value '%v'; expected all, any, all-with-x, or any-with-x", v)
}

func (*headers[T]) Check(_ string, args field.Table) error {
	_, _, err := parseMode(args)
	return err
}

func newRule[T comparable](args field.Table) *rule[T] {
	needsAll, withX, _ := parseMode(args) // it passed Check
	r := &rule[T]{needsAll: needsAll}
	for name, v := range args.All() {
		if string(name) != matchArgument && (withX || !bytes.HasPrefix(name, []byte("x-"))) {
			r.wanted = r.wanted.Append(string(name), v)
		}
	}
	return r
}

func (h *headers[T]) Add(_ string, args field.Table, to T) {
	r := h.byArgs.entries[string(args)]
	if r == nil {
		r = newRule[T](args)
		h.byArgs.put(string(args), r)
		h.rules.add(r)
	}
	r.bound.add(to)
}

func (h *headers[T]) Remove(_ string, args field.Table, to T) {
	r := h.byArgs.entries[string(args)]
	if r == nil {
		return
	}
	r.bound.remove(to)
	if r.bound.empty() {
		h.byArgs.delete(string(args))
		h.rules.remove(r)
	}
}

type header struct {
	name  []byte
	value field.Value
}

// fewHeaders is how many headers Match can sort without allocating.
const fewHeaders = 32

func (h *headers[T]) Match(in *Input, out []T) []T {
	sorted := sortHeaders(in.Headers, make([]header, 0, fewHeaders))
	for _, r := range h.rules.items {
		if r.matches(sorted) {
			out = append(out, r.bound.items...)
		}
	}
	return out
}

// sortHeaders keeps many headers against many arguments from being quadratic.
func sortHeaders(t field.Table, sorted []header) []header {
	for name, v := range t.All() {
		sorted = append(sorted, header{name, v})
	}
	slices.Reverse(sorted) // because of a repeated name, the last counts
	slices.SortStableFunc(sorted, func(a, b header) int { return compareName(a, b.name) })
	return sorted
}

// lookUp returns a header, and whether it is what a binding wants. A void argument asks only that it be there.
func lookUp(sorted []header, name []byte, want field.Value) (got field.Value, hit bool) {
	at, present := slices.BinarySearchFunc(sorted, name, compareName)
	if !present {
		return got, false
	}
	got = sorted[at].value
	return got, want.Type == 'V' || field.Equal(want, got)
}

func compareName(h header, name []byte) int { return bytes.Compare(h.name, name) }

func (r *rule[T]) matches(sorted []header) bool {
	for name, want := range r.wanted.All() {
		if _, hit := lookUp(sorted, name, want); hit != r.needsAll {
			return hit // one miss decides "all", and one hit decides "any"
		}
	}
	return r.needsAll
}
