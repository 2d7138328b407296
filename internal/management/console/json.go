package console

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/leveret-mq/leveret/internal/base/payload"
)

const (
	// JSON that nests deeper, or that indenting would make larger, is shown as plain text.
	maxJSONNesting = 24
	maxIndented    = 2 * payload.MaxDecoded
	// maxColoured is how many tokens are told apart. A browser is slow to lay out many more.
	maxColoured = 20_000

	jsonSpace = " \t\r\n"
)

// jsonTokens returns the first bytes of an object or an array, indented, or nil. Numbers and the order of keys stay as they are.
func jsonTokens(content []byte, shown int) []token {
	whole := bytes.TrimLeft(bytes.TrimPrefix(content, []byte("\ufeff")), jsonSpace)
	if len(content) > payload.MaxDecoded || !json.Valid(whole) || whole[0] != '{' && whole[0] != '[' {
		return nil
	}
	var out indenter
	for rest := string(content[min(len(content)-len(whole), shown):shown]); rest != ""; {
		part := rest[:jsonPartSize(rest)]
		rest = strings.TrimLeft(rest[len(part):], jsonSpace)
		out.add(part, rest)
		if out.depth > maxJSONNesting || out.size > maxIndented {
			return nil
		}
	}
	return append(out.tokens, inBlocks(out.plain.String())...)
}

// jsonPartSize measures the string, literal or punctuation that valid JSON goes on with. The text may end inside it.
func jsonPartSize(text string) int {
	if text[0] == '"' {
		for i := 1; i < len(text); i++ {
			switch text[i] {
			case '\\':
				i++
			case '"':
				return i + 1
			}
		}
	} else if end := strings.IndexAny(text, "{}[],:"+jsonSpace); end >= 0 {
		return max(end, 1)
	}
	return len(text)
}

// An indenter lays JSON out part by part, which unlike package json it can do for the start of a body.
type indenter struct {
	tokens      []token
	plain       strings.Builder // what has come since the last token
	depth, size int
	opened      bool // the last part began an object or an array
}

// add takes a part, and the text that follows it.
func (in *indenter) add(part, rest string) {
	closes := part == "}" || part == "]"
	if closes {
		in.depth--
	}
	if closes != in.opened { // an empty object or array stays on its line
		in.newLine()
	}
	in.opened = part == "{" || part == "["
	switch {
	case in.opened:
		in.depth++
		in.write("", part)
	case closes:
		in.write("", part)
	case part == ",":
		in.write("", part)
		in.newLine()
	case part == ":":
		in.write("", ": ")
	case part[0] != '"':
		in.write("literal", part)
	case strings.HasPrefix(rest, ":"):
		in.write("key", unescape(part))
	default:
		in.write("string", unescape(part))
	}
}

func (in *indenter) newLine() { in.write("", "\n"+strings.Repeat("  ", in.depth)) }

func (in *indenter) write(class, text string) {
	in.size += len(text)
	if class == "" || len(in.tokens) >= maxColoured {
		in.plain.WriteString(text)
		return
	}
	in.tokens = append(in.tokens, token{Text: in.plain.String()}, token{class, text})
	in.plain.Reset()
}

// jsonEscape matches an escaped backslash, or an escaped character, which may be a surrogate pair.
var jsonEscape = regexp.MustCompile(`\\(?:\\|u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4}|u[[:xdigit:]]{4})`)

// unescape spells out the characters of a string that need no escape, and can be seen.
func unescape(quoted string) string {
	if !strings.Contains(quoted, `\u`) {
		return quoted
	}
	return jsonEscape.ReplaceAllStringFunc(quoted, func(escape string) string {
		var text string
		_ = json.Unmarshal([]byte(`"`+escape+`"`), &text) // it is from valid JSON
		if r, _ := utf8.DecodeRuneInString(text); r == '"' || r == '\\' || r == utf8.RuneError || !unicode.IsPrint(r) {
			return escape
		}
		return text
	})
}
