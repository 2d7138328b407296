package console

import (
	"bytes"
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/base/payload"
)

// shownBytes are how many bytes of a body are shown.
type shownBytes struct{ text, binary int }

var (
	inList    = shownBytes{32 << 10, 1 << 10}
	onOwnPage = shownBytes{payload.MaxDecoded, 64 << 10}
)

// A body is a message's, made readable.
type body struct {
	Kind, Class string
	Tokens      []token
	Omitted     int64 // bytes

	Undone  string // the gzip and the charset that its properties declare
	Decoded int64  // its size without those
	Cut     bool   // it is larger than that
	Problem string // why they could not be undone
}

type token struct{ Class, Text string }

func bodyOf(m message.Message, shown shownBytes) body {
	decoded := payload.Decode(new(m.Properties()), m.Body())
	if decoded.Cut {
		decoded.Bytes = wholeRunes(decoded.Bytes, len(decoded.Bytes)-utf8.UTFMax)
	}
	b := readable(decoded.Bytes, shown)
	b.Decoded, b.Cut = int64(len(decoded.Bytes)), decoded.Cut
	b.Undone = strings.Join(strings.Fields(badge(decoded.Gzip, "gzip")+" "+decoded.Charset), " and ")
	if decoded.Err != nil {
		b.Problem = "The body is shown as it is: " + decoded.Err.Error() + "."
	}
	return b
}

// readable goes by what the bytes are, since a content type is often missing or wrong.
func readable(content []byte, shown shownBytes) body {
	head := wholeRunes(content, shown.text)
	omitted := int64(len(content) - len(head))
	if utf8.Valid(head) {
		if tokens := jsonTokens(content, len(head)); tokens != nil {
			return body{Kind: "JSON", Class: "json", Tokens: tokens, Omitted: omitted}
		}
		if !bytes.ContainsFunc(head, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }) {
			return body{Kind: "text", Class: "text", Tokens: inBlocks(string(head)), Omitted: omitted}
		}
	}
	head = content[:min(len(content), shown.binary)]
	return body{Kind: "binary", Class: "binary", Tokens: []token{{Text: hex.Dump(head)}}, Omitted: int64(len(content) - len(head))}
}

// inBlocks cuts a long text at the ends of lines. The browser lays out only the blocks that are in sight.
func inBlocks(text string) (tokens []token) {
	const blockSize = 64 << 10
	for class := ""; text != ""; class = "block" { // the first may go on with a line
		end := len(text)
		if at := strings.IndexByte(text[min(blockSize, end):], '\n'); at >= 0 {
			end = blockSize + at + 1
		}
		tokens, text = append(tokens, token{class, text[:end]}), text[end:]
	}
	return tokens
}

// wholeRunes returns at most so many bytes, and cuts no character in two.
func wholeRunes(content []byte, most int) []byte {
	head := content[:min(len(content), most)]
	for cut := 1; cut < utf8.UTFMax && len(head) < len(content) && !utf8.RuneStart(content[len(head)]); cut++ {
		head = head[:len(head)-1]
	}
	return head
}
