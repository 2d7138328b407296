package filter

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
)

// A parser turns tokens into closures. It has a method for each level of precedence, from the loosest on.
// After an error it has no more tokens, so each level returns. maxTokens bounds its depth.
type parser struct {
	tokens []token
	err    error
}

func parseSQL(v amqp10.Value) (expression, error) {
	sql, isText := v.Text()
	if !isText || !utf8.Valid(sql) || utf8.RuneCount(sql) > maxLength {
		return nil, fmt.Errorf("it is not a string of at most %d characters", maxLength)
	}
	tokens, err := scan(string(sql))
	p := &parser{tokens, err}
	e := p.disjunction()
	if len(p.tokens) > 0 {
		p.expected("the end")
	}
	return e, p.err
}

func (p *parser) fail(err error) { p.tokens, p.err = nil, cmp.Or(p.err, err) }

func (p *parser) expected(what string) {
	found := "the end"
	if len(p.tokens) > 0 {
		found = quoteStart(p.tokens[0].source)
	}
	p.fail(fmt.Errorf("expected %s, but found %s", what, found))
}

// take passes the next token if it is one of these, and returns it, or else "".
func (p *parser) take(symbols ...string) (symbol string) {
	if len(p.tokens) > 0 && slices.Contains(symbols, p.tokens[0].symbol) {
		symbol, p.tokens = p.tokens[0].symbol, p.tokens[1:]
	}
	return symbol
}

func (p *parser) need(symbol string) {
	if p.take(symbol) == "" {
		p.expected(symbol)
	}
}

func (p *parser) disjunction() expression {
	e := p.conjunction()
	for p.take("OR") != "" {
		e = join(true, e, p.conjunction())
	}
	return e
}

func (p *parser) conjunction() expression {
	e := p.negation()
	for p.take("AND") != "" {
		e = join(false, e, p.negation())
	}
	return e
}

func (p *parser) negation() expression {
	if p.take("NOT") != "" {
		return negated(true, p.negation())
	}
	return p.comparison()
}

func negated(negate bool, e expression) expression {
	if !negate {
		return e
	}
	return func(v *amqp10.View) operand { return not(e(v)) }
}

func (p *parser) comparison() expression {
	left := p.sum()
	if operator := p.take("=", "<>", "!=", "<", "<=", ">", ">="); operator != "" {
		return applied(compare, operator, left, p.sum())
	}
	if p.take("IS") != "" {
		negate := p.take("NOT") != ""
		p.need("NULL")
		return func(v *amqp10.View) operand { return truth((left(v).kind == unknown) != negate) }
	}
	negate := p.take("NOT") != ""
	switch p.take("IN", "LIKE") {
	case "IN":
		return negated(negate, p.membership(left))
	case "LIKE":
		return negated(negate, p.likeness(left))
	}
	if negate {
		p.expected("IN or LIKE")
	}
	return left
}

func applied(apply func(operator string, a, b operand) operand, operator string, left, right expression) expression {
	return func(v *amqp10.View) operand { return apply(operator, left(v), right(v)) }
}

func (p *parser) membership(left expression) expression {
	p.need("(")
	members := []expression{p.sum()}
	for p.take(",") != "" {
		members = append(members, p.sum())
	}
	p.need(")")
	return func(v *amqp10.View) operand {
		a := left(v)
		if a.kind == unknown {
			return a
		}
		return truth(slices.ContainsFunc(members, func(member expression) bool { return a.equals(member(v)) }))
	}
}

func (p *parser) likeness(left expression) expression {
	pattern, escape := p.text(), ""
	if p.take("ESCAPE") != "" {
		if escape = p.text(); utf8.RuneCountInString(escape) != 1 {
			p.fail(errors.New("ESCAPE takes one character"))
		}
	}
	compiled, err := compileLike(pattern, escape)
	if err != nil {
		p.fail(err)
	}
	return func(v *amqp10.View) operand {
		if a := left(v); a.kind == text {
			return truth(compiled.Match(a.text))
		}
		return operand{}
	}
}

func (p *parser) text() (s string) {
	if len(p.tokens) == 0 || p.tokens[0].constant.kind != text {
		p.expected("a string")
		return ""
	}
	s, p.tokens = string(p.tokens[0].constant.text), p.tokens[1:]
	return s
}

// compileLike relies on a regular expression taking a time that is linear in its subject.
func compileLike(pattern, escape string) (*regexp.Regexp, error) {
	var source strings.Builder
	escaped := false
	for _, r := range pattern {
		switch {
		case !escaped && string(r) == escape:
			escaped = true
			continue
		case !escaped && r == '%':
			source.WriteString(".*")
		case !escaped && r == '_':
			source.WriteString(".")
		default:
			source.WriteString(regexp.QuoteMeta(string(r)))
		}
		escaped = false
	}
	if escaped {
		return nil, errors.New("a pattern ends with its escape character")
	}
	return regexp.Compile("(?s)^" + source.String() + "$")
}

func (p *parser) sum() expression { return p.chain(p.product, "+", "-") }

func (p *parser) product() expression { return p.chain(p.signed, "*", "/", "%") }

func (p *parser) chain(next func() expression, operators ...string) expression {
	e := next()
	for operator := p.take(operators...); operator != ""; operator = p.take(operators...) {
		e = applied(calculate, operator, e, next())
	}
	return e
}

func (p *parser) signed() expression {
	if sign := p.take("+", "-"); sign != "" {
		return applied(calculate, sign, constant(wholeNumber(0)), p.signed())
	}
	return p.primary()
}

func constant(value operand) expression { return func(*amqp10.View) operand { return value } }

func (p *parser) primary() expression {
	switch symbol := p.take("(", "TRUE", "FALSE", "UTC"); symbol {
	case "(":
		e := p.disjunction()
		p.need(")")
		return e
	case "TRUE", "FALSE":
		return constant(truth(symbol == "TRUE"))
	case "UTC":
		p.need("(")
		p.need(")")
		return func(*amqp10.View) operand { return wholeNumber(time.Now().UnixMilli()) }
	}
	if len(p.tokens) == 0 || p.tokens[0].symbol != "" {
		p.expected("a name or a constant")
		return nil
	}
	t := p.tokens[0]
	p.tokens = p.tokens[1:]
	if t.name == "" {
		return constant(t.constant)
	}
	return p.field(t)
}

// field is an application property, unless its name begins with another section's.
func (p *parser) field(t token) expression {
	section, name, qualified := strings.Cut(t.name, ".")
	if !qualified || !t.bare {
		section, name = "a", t.name
	}
	place := slices.Index(propertyNames[:], strings.ReplaceAll(name, "_", "-"))
	switch {
	case section == "a" || section == "application_properties":
		return func(v *amqp10.View) operand { return operandOf(v.ApplicationProperties.Get(name)) }
	case (section == "p" || section == "properties") && place >= 0:
		return func(v *amqp10.View) operand { return operandOf(v.Properties[place]) }
	case (section == "h" || section == "header") && name == "priority":
		return func(v *amqp10.View) operand { return wholeNumber(int64(v.Priority)) }
	}
	p.fail(fmt.Errorf("%s is not header.priority, one of the properties, or an application property", quoteStart(t.name)))
	return nil
}
