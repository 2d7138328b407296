package route

import (
	"cmp"
	"fmt"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
)

// A Difference is an argument of a headers binding that a message does not meet.
type Difference struct {
	Name      string
	Want, Got field.Value // Got is zero if the message lacks the header
}

// Compare returns a function that tells whether a binding with some arguments matches the headers, and if not, where they differ.
func Compare(headers field.Table) func(args field.Table) (differences []Difference, matches bool) {
	sorted := sortHeaders(headers, nil)
	return func(args field.Table) (differences []Difference, matches bool) {
		r := newRule[bool](args)
		if r.matches(sorted) {
			return nil, true
		}
		for name, want := range r.wanted.All() {
			if got, hit := lookUp(sorted, name, want); !hit {
				differences = append(differences, Difference{string(name), want, got})
			}
		}
		return differences, false
	}
}

func (d Difference) String() string {
	name := "header " + fault.Quote(d.Name)
	switch {
	case d.Got.Type == 0:
		return name + " is missing"
	case describe(d.Got) == describe(d.Want): // as two long texts may
		return name + " differs"
	}
	return fmt.Sprintf("%s is %s, not %s", name, describe(d.Got), describe(d.Want))
}

// describe names the type, since the text '1' is not the number 1, nor is 1.0.
func describe(v field.Value) string {
	_, isInt := v.AsInt()
	_, isFloat := v.AsFloat()
	decimal, _ := v.AsDecimal()
	switch {
	case v.Type == 'S' || v.Type == 'x':
		return "the text '" + v.String() + "'"
	case isInt:
		return "the integer " + v.String()
	case isFloat:
		return "the float " + v.String()
	case v.Type == 'D' || v.Type == 'T':
		return "the " + v.TypeName() + " " + cmp.Or(decimal, v.String())
	}
	return v.String()
}
