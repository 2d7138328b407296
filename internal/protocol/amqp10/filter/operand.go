package filter

import (
	"bytes"
	"cmp"
	"math"
	"math/bits"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
)

type kind uint8

const (
	unknown kind = iota // null, missing, or of no use in an expression
	boolean
	integer
	huge // an unsigned long that is too large for an integer
	float
	text // or any other bytes
)

// An operand is a value in an expression, whose logic has three values as SQL's does.
type operand struct {
	kind  kind
	whole int64   // 0 or 1 of a boolean, an integer, or the bits of a huge one
	real  float64 // of any number
	text  []byte
}

func truth(is bool) operand {
	if is {
		return operand{kind: boolean, whole: 1}
	}
	return operand{kind: boolean}
}

func wholeNumber(n int64) operand { return operand{kind: integer, whole: n, real: float64(n)} }

func unsignedNumber(n uint64) operand {
	if n > math.MaxInt64 {
		return operand{kind: huge, whole: int64(n), real: float64(n)}
	}
	return wholeNumber(int64(n))
}

func realNumber(f float64) operand {
	if math.IsNaN(f) {
		return operand{}
	}
	return operand{kind: float, real: f}
}

func operandOf(v amqp10.Value) operand {
	switch v.Kind() {
	case amqp10.KindBool:
		return truth(v.Unsigned() != 0)
	case amqp10.KindUbyte, amqp10.KindUshort, amqp10.KindUint, amqp10.KindUlong, amqp10.KindChar:
		return unsignedNumber(v.Unsigned())
	case amqp10.KindByte, amqp10.KindShort, amqp10.KindInt, amqp10.KindLong, amqp10.KindTimestamp:
		return wholeNumber(v.Signed())
	case amqp10.KindString, amqp10.KindSymbol, amqp10.KindBinary, amqp10.KindUUID:
		return operand{kind: text, text: v.Data}
	}
	if f, ok := v.Float(); ok {
		return realNumber(f)
	}
	return operand{}
}

func (a operand) is(value bool) bool { return a.kind == boolean && (a.whole != 0) == value }

func (a operand) isNumber() bool { return a.kind == integer || a.kind == huge || a.kind == float }

// order reports false unless both are numbers, or both text.
func (a operand) order(b operand) (sign int, ok bool) {
	switch {
	case a.kind == text && b.kind == text:
		return bytes.Compare(a.text, b.text), true
	case !a.isNumber() || !b.isNumber():
		return 0, false
	case a.kind == float || b.kind == float:
		return cmp.Compare(a.real, b.real), true
	}
	return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.whole, b.whole)), true
}

func (a operand) equals(b operand) bool {
	sign, ordered := a.order(b)
	return ordered && sign == 0 || a.kind == boolean && b.is(a.whole != 0)
}

func compare(operator string, a, b operand) operand {
	if a.kind == unknown || b.kind == unknown {
		return operand{}
	}
	sign, ordered := a.order(b)
	switch operator {
	case "=":
		return truth(a.equals(b))
	case "<":
		return truth(ordered && sign < 0)
	case "<=":
		return truth(ordered && sign <= 0)
	case ">":
		return truth(ordered && sign > 0)
	case ">=":
		return truth(ordered && sign >= 0)
	}
	return truth(!a.equals(b))
}

// calculate is exact for integers, unless the result is too large for one. A quotient is a float.
func calculate(operator string, a, b operand) operand {
	if !a.isNumber() || !b.isNumber() {
		return operand{}
	}
	exact := a.kind == integer && b.kind == integer
	switch operator {
	case "+":
		sum := a.whole + b.whole
		return either(exact && (sum > a.whole) == (b.whole > 0), sum, a.real+b.real)
	case "-":
		difference := a.whole - b.whole
		return either(exact && (difference < a.whole) == (b.whole > 0), difference, a.real-b.real)
	case "*":
		high, low := bits.Mul64(magnitude(a.whole), magnitude(b.whole))
		return either(exact && high == 0 && low <= math.MaxInt64, a.whole*b.whole, a.real*b.real)
	}
	switch {
	case b.real == 0:
	case operator == "/":
		return realNumber(a.real / b.real)
	case exact:
		return wholeNumber(a.whole % b.whole)
	case a.kind == huge && b.kind == integer:
		return unsignedNumber(uint64(a.whole) % magnitude(b.whole))
	}
	return operand{}
}

func either(exact bool, whole int64, approximate float64) operand {
	if exact {
		return wholeNumber(whole)
	}
	return realNumber(approximate)
}

func magnitude(n int64) uint64 { return uint64(max(n, -n)) }

func not(a operand) operand {
	if a.kind != boolean {
		return operand{}
	}
	return truth(a.whole == 0)
}

// join is OR if true decides it, and AND if false does.
func join(decisive bool, left, right expression) expression {
	return func(v *amqp10.View) operand {
		a := left(v)
		if a.is(decisive) {
			return a
		}
		if b := right(v); b.is(decisive) || b.kind == boolean && a.kind == boolean {
			return b
		}
		return operand{}
	}
}
