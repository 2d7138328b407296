package filter

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
)

// A token is a word or an operator, a constant, or a name. Only the first has a symbol.
type token struct {
	source   string
	symbol   string // in upper case
	constant operand
	name     string
	bare     bool // the name has no brackets, so it may begin with a section's
}

var keywords = []string{"AND", "OR", "NOT", "IN", "IS", "NULL", "LIKE", "ESCAPE", "TRUE", "FALSE", "UTC"}

var tokenPattern = regexp.MustCompile(`^(?:<>|!=|<=|>=|[-+*/%=<>(),]` +
	`|'(?:[^']|'')*'|"(?:[^"]|"")*"|\[(?:[^\[\]]|\[\[|\]\])+\]` +
	`|0x[0-9A-Fa-f]*|[0-9]+(?:\.[0-9]+)?(?:[Ee][-+]?[0-9]+)?` +
	`|[A-Za-z][A-Za-z0-9_]*(?:\.[A-Za-z0-9_]+)*)`)

func scan(sql string) (tokens []token, err error) {
	for sql = strings.TrimSpace(sql); sql != ""; sql = strings.TrimSpace(sql) {
		source := tokenPattern.FindString(sql)
		switch {
		case source == "":
			return nil, fmt.Errorf("cannot read the expression from %s on", quoteStart(sql))
		case len(tokens) == maxTokens:
			return nil, fmt.Errorf("the expression has more than %d tokens", maxTokens)
		}
		t, err := tokenOf(source)
		if err != nil {
			return nil, fmt.Errorf("%s is not a valid constant", quoteStart(source))
		}
		tokens, sql = append(tokens, t), sql[len(source):]
	}
	return tokens, nil
}

func quoteStart(s string) string { return fault.Quote(s[:min(len(s), 32)]) }

var unbracket = strings.NewReplacer("[[", "[", "]]", "]")

func tokenOf(source string) (t token, err error) {
	t.source = source
	switch first, upper := source[:1], strings.ToUpper(source); {
	case first == "'" || first == `"`:
		t.constant = operand{kind: text, text: []byte(strings.ReplaceAll(source[1:len(source)-1], first+first, first))}
	case first == "[":
		t.name = unbracket.Replace(source[1 : len(source)-1])
	case strings.HasPrefix(source, "0x"):
		t.constant.kind = text
		t.constant.text, err = hex.DecodeString(source[2:])
	case first >= "0" && first <= "9":
		t.constant, err = numberOf(source)
	case upper[0] < 'A' || slices.Contains(keywords, upper):
		t.symbol = upper
	default:
		t.name, t.bare = source, true
	}
	return t, err
}

func numberOf(source string) (operand, error) {
	if n, err := strconv.ParseUint(source, 10, 64); err == nil {
		return unsignedNumber(n), nil
	}
	f, err := strconv.ParseFloat(source, 64)
	return realNumber(f), err
}
