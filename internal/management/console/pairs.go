package console

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
)

// Headers and arguments are typed one to a line, as name=value. A value that is
// JSON keeps its type, and any other is text.

const pairsHelp = `One name=value on each line. 5 and true keep their types; write "5" for text.`

func parsePairs(label, text string) (table field.Table, err error) {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		name, value, ok := strings.Cut(line, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !ok || name == "" {
			return nil, invalid("%s: %s is not name=value", label, fault.Quote(line))
		}
		typed := json.RawMessage(value)
		if !json.Valid(typed) {
			typed, _ = json.Marshal(value) // a string cannot fail
		}
		encoded, _ := json.Marshal(map[string]json.RawMessage{name: typed}) // nor can valid JSON
		var one field.Table
		if err := one.UnmarshalJSON(encoded); err != nil {
			return nil, invalid("%s: %v", label, err)
		}
		table = append(table.Without(name), one...)
	}
	return table, nil
}

// valueText writes a value as parsePairs reads it.
func valueText(v field.Value) string {
	encoded, _ := field.Table(nil).Append("", v).MarshalJSON() // which never fails
	encoded = bytes.TrimSuffix(bytes.TrimPrefix(encoded, []byte(`{"":`)), []byte("}"))
	var text string
	if json.Unmarshal(encoded, &text) == nil && text != "" && text == strings.TrimSpace(text) && !strings.Contains(text, "\n") && !json.Valid([]byte(text)) {
		return text
	}
	return string(encoded)
}

// shownValue is valueText for reading only, so it can show decimals and times as such.
func shownValue(v field.Value) string {
	if _, isText := v.AsString(); isText {
		return valueText(v)
	}
	return nestedValue(v)
}

// nestedValue is like JSON, and so quotes every text.
func nestedValue(v field.Value) string {
	var items []string
	if table, ok := v.AsTable(); ok {
		for name, item := range table.All() {
			items = append(items, strconv.Quote(string(name))+": "+nestedValue(item))
		}
		return "{" + strings.Join(items, ", ") + "}"
	}
	if array, ok := v.AsArray(); ok {
		for item := range array {
			items = append(items, nestedValue(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	if text, ok := v.AsString(); ok {
		return strconv.Quote(text)
	}
	if decimal, ok := v.AsDecimal(); ok {
		return decimal
	}
	if at, ok := timeOf(v); ok {
		return stamp(at)
	}
	return valueText(v)
}

// timeOf reads a timestamp, unless it is too large to be one in seconds: some clients send milliseconds.
func timeOf(v field.Value) (time.Time, bool) {
	const year10000 = 253402300800
	if v.Type != 'T' || binary.BigEndian.Uint64(v.Data) >= year10000 {
		return time.Time{}, false
	}
	return time.Unix(int64(binary.BigEndian.Uint64(v.Data)), 0), true
}

func pairsText(t field.Table) string {
	var lines []string
	for name, value := range t.All() {
		lines = append(lines, field.JSONText(name)+"="+valueText(value))
	}
	return strings.Join(lines, "\n")
}
