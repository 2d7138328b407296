// Package filter is the expressions by which an AMQP 1.0 consumer chooses a stream's messages: the
// part of OASIS's "AMQP Filter Expressions" that RabbitMQ 4.2 has. It calls base/amqp10, and has no locks.
package filter

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
)

// RabbitMQ's bounds, and one on the bytes that a filter of properties holds.
const maxEntries, maxEntriesSize, maxLength, maxTokens = 16, 16 << 10, 4096, 200

// maxConditions bounds the filters of one link together.
const maxConditions = 2*maxEntries + 1

// An expression gives its value for a message.
type expression func(*amqp10.View) operand

// A Filter admits the messages that meet all its conditions. One goroutine uses it at a time.
type Filter struct {
	conditions []expression
	view       amqp10.View
}

// Empty reports whether it admits every message.
func (f *Filter) Empty() bool { return len(f.conditions) == 0 }

// Match reports whether it admits a message.
func (f *Filter) Match(m message.Message) bool {
	f.view.Look(m)
	defer func() { f.view = amqp10.View{} }()
	for _, condition := range f.conditions {
		if !condition(&f.view).is(true) {
			return false
		}
	}
	return true
}

// Add takes a valid entry of a source's filter set, and reports whether that is a filter expression. It keeps none of its bytes.
func (f *Filter) Add(v amqp10.Value) (known bool, err error) {
	switch {
	case v.Is(0x173, "amqp:properties-filter"):
		err = f.addEntries(v.Content(), propertyCondition)
	case v.Is(0x174, "amqp:application-properties-filter"):
		err = f.addEntries(v.Content(), applicationCondition)
	case v.Is(0x120, "amqp:sql-filter"):
		var condition expression
		condition, err = parseSQL(v.Content())
		f.conditions = append(f.conditions, condition)
	default:
		return false, nil
	}
	if len(f.conditions) > maxConditions {
		return true, fmt.Errorf("a link's filters have at most %d conditions", maxConditions)
	}
	return true, err
}

func (f *Filter) addEntries(entries amqp10.Value, conditionOf func(name string, want amqp10.Value) (expression, error)) error {
	if entries.Kind() != amqp10.KindMap || len(entries.Data) > maxEntriesSize {
		return fmt.Errorf("it is not a map of at most %d bytes", maxEntriesSize)
	}
	entries.Data = slices.Clone(entries.Data)
	count := 0
	for key, want := range entries.Entries() {
		name, isText := key.Text()
		if !isText {
			return errors.New("a key is not a string or a symbol")
		}
		condition, err := conditionOf(string(name), want)
		if err != nil {
			return err
		}
		f.conditions = append(f.conditions, condition)
		count++
	}
	if count == 0 || count > maxEntries {
		return fmt.Errorf("it has %d entries, and must have 1 to %d", count, maxEntries)
	}
	return nil
}

var propertyNames = [amqp10.PropertyFields]string{
	"message-id", "user-id", "to", "subject", "reply-to", "correlation-id", "content-type", "content-encoding",
	"absolute-expiry-time", "creation-time", "group-id", "group-sequence", "reply-to-group-id",
}

func propertyCondition(name string, want amqp10.Value) (expression, error) {
	place := slices.Index(propertyNames[:], name)
	if place < 0 {
		return nil, fmt.Errorf("a message has no property %s", fault.Quote(name))
	}
	matches, err := matcherOf(want)
	return func(v *amqp10.View) operand { return truth(matches(operandOf(v.Properties[place]))) }, err
}

func applicationCondition(name string, want amqp10.Value) (expression, error) {
	matches, err := matcherOf(want)
	return func(v *amqp10.View) operand {
		got := v.ApplicationProperties.Get(name)
		return truth(got.Code != 0 && matches(operandOf(got)))
	}, err
}

// matcherOf reads a reference value. Null matches any, and a string may begin with a modifier.
func matcherOf(want amqp10.Value) (func(operand) bool, error) {
	reference := operandOf(want)
	modified, hasModifier := strings.CutPrefix(string(want.Data), "&")
	switch {
	case want.Missing():
		return func(operand) bool { return true }, nil
	case reference.kind == unknown:
		return nil, errors.New("a value is not of a simple type")
	case want.Kind() != amqp10.KindString || !hasModifier:
	case strings.HasPrefix(modified, "p:"):
		return func(got operand) bool { return got.kind == text && bytes.HasPrefix(got.text, want.Data[3:]) }, nil
	case strings.HasPrefix(modified, "s:"):
		return func(got operand) bool { return got.kind == text && bytes.HasSuffix(got.text, want.Data[3:]) }, nil
	case strings.HasPrefix(modified, "&"):
		reference.text = want.Data[1:]
	default:
		return nil, fmt.Errorf("%s begins with &, but not with &p:, &s: or &&", fault.Quote(want.Data))
	}
	return reference.equals, nil
}
