package bridges

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// maxURIs bounds the addresses of one end.
const maxURIs = 32

// An object is a JSON object whose values are yet to be read.
type object map[string]json.RawMessage

// A reader takes keys out of an object, and keeps the first error. A key that
// is absent or null leaves its variable as it is, and the method reports false.
type reader struct {
	left object
	err  error
}

func invalid(format string, args ...any) error {
	return fault.New(fault.PreconditionFailed, format, args...)
}

func newReader(text json.RawMessage) *reader {
	r := new(reader)
	if json.Unmarshal(text, &r.left) != nil && string(text) != "[]" { // which is how Erlang writes an empty one
		r.err = invalid("the value must be a JSON object")
	}
	return r
}

func (r *reader) fail(key, format string, args ...any) {
	if r.err == nil {
		r.err = invalid("invalid %s: %s", fault.Quote(key), fmt.Sprintf(format, args...))
	}
}

// finish refuses a key that nothing has read, since it may promise what would then not happen.
func (r *reader) finish() error {
	for _, key := range slices.Sorted(maps.Keys(r.left)) {
		if _, given := r.take(key); given {
			r.fail(key, "it is not a setting that Leveret has")
		}
	}
	return r.err
}

func (r *reader) take(key string) (value json.RawMessage, given bool) {
	value, given = r.left[key]
	delete(r.left, key)
	return value, given && string(value) != "null"
}

func decode[T any](r *reader, key string, into *T, expected string) bool {
	value, given := r.take(key)
	if given && json.Unmarshal(value, into) != nil {
		r.fail(key, "it must be %s", expected)
	}
	return given
}

func (r *reader) flag(key string, into *bool) bool { return decode(r, key, into, "true or false") }

// name reads a text that fits in AMQP's short string.
func (r *reader) name(key string, into *string) bool {
	given := decode(r, key, into, "a string")
	if len(*into) > spec.MaxNameSize {
		r.fail(key, "it is longer than %d bytes", spec.MaxNameSize)
	}
	return given
}

func (r *reader) optionalName(key string) *string {
	var name string
	if r.name(key, &name) {
		return &name
	}
	return nil
}

func choose[T ~string](r *reader, key string, into *T, choices ...string) {
	if decode(r, key, into, "a string") {
		if err := oneOf(string(*into), choices...); err != nil {
			r.fail(key, "%v", err)
		}
	}
}

func number[T int | int64](r *reader, key string, into *T, least, most T) bool {
	expected := fmt.Sprintf("a whole number from %d to %d", least, most)
	given := decode(r, key, into, expected)
	if given && (*into < least || *into > most) {
		r.fail(key, "it must be %s", expected)
	}
	return given
}

func (r *reader) seconds(key string, into *time.Duration) {
	const day = 24 * 60 * 60
	value, given := r.take(key)
	if !given {
		return
	}
	n, err := strconv.ParseFloat(string(value), 64)
	if err != nil || n < 0 || n > day {
		r.fail(key, "it must be from 0 to %d seconds", day)
	}
	*into = time.Duration(n * float64(time.Second))
}

func (r *reader) table(key string, into *field.Table) {
	if value, given := r.take(key); given {
		if err := into.UnmarshalJSON(value); err != nil {
			r.fail(key, "%v", err)
		}
	}
}

// uriTexts reads one string, or a list of them.
func uriTexts(value json.RawMessage) (texts []string, isList bool) {
	var one string
	if json.Unmarshal(value, &one) == nil {
		return []string{one}, false
	}
	if json.Unmarshal(value, &texts) != nil {
		return nil, false
	}
	return texts, true
}

func (r *reader) uris(key string) (uris []URI) {
	value, given := r.take(key)
	texts, _ := uriTexts(value)
	if !given || len(texts) == 0 || len(texts) > maxURIs {
		r.fail(key, "it is required, as a URI or a list of up to %d", maxURIs)
	}
	for _, text := range texts {
		u, err := ParseURI(text)
		if err != nil {
			r.fail(key, "%v", err)
		}
		uris = append(uris, u)
	}
	return uris
}
