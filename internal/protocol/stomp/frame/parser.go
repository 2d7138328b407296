package frame

import (
	"bytes"
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/fault"
)

// A Parser reads one peer's frames from input that arrives in any pieces. It looks for the end
// of a head only in what is new, and hands on a body as it comes, so no input is read many times.
//
// For each frame, call Skip and Head until there is a head. Then, if its command has a body, call Body until that is done.
type Parser struct {
	Version Version
	// MaxHead bounds the bytes of a frame without its body, and MaxHeaders their number.
	MaxHead, MaxHeaders int

	// Of the frame that Head has begun to look at.
	scanned  int
	headSize int // 0 until its empty line has come

	head      Head
	unescaped []byte
	left      int // of the body, or -1 if it has no length
}

// Skip returns how many bytes come before the next frame: heartbeats, and the stray NULs of some clients.
func Skip(input []byte) (n int) {
	for n < len(input) && (input[n] == '\n' || input[n] == '\r' || input[n] == 0) {
		n++
	}
	return n
}

// Need returns how much input to ask for when Head has found too little. It doubles, so a buffer grows in few steps.
func (p *Parser) Need(have int) int { return min(2*have, p.MaxHead) + 1 }

// Head returns the head that input begins with, and its size. With nil, the next call must be given the
// same input and more. A frame that may have no body is taken whole, and any body dropped.
// The head points into the input, and is valid until the next call.
func (p *Parser) Head(input []byte) (_ *Head, size int, err error) {
	size, err = p.scan(input[:min(len(input), p.MaxHead)])
	switch {
	case err != nil:
		return nil, 0, err
	case size == 0 && len(input) >= p.MaxHead:
		return nil, 0, syntaxError("a frame's command and headers take more than the limit of %d bytes", p.MaxHead)
	case size == 0:
		return nil, 0, nil
	}
	text := input[:p.headSize]
	p.scanned, p.headSize = 0, 0
	if err := p.parseHeaders(text[bytes.IndexByte(text, '\n')+1:]); err != nil {
		return nil, 0, err
	}
	return &p.head, size, p.parseLength()
}

// scan returns 0 if the head is not all there.
func (p *Parser) scan(input []byte) (size int, err error) {
	if p.headSize == 0 {
		if err := p.scanHead(input); err != nil || p.headSize == 0 {
			return 0, err
		}
	}
	if p.head.Command.HasBody() {
		return p.headSize, nil
	}
	if end := bytes.IndexByte(input[p.scanned:], 0); end >= 0 {
		return p.scanned + end + 1, nil
	}
	p.scanned = len(input)
	return 0, nil
}

func (p *Parser) scanHead(input []byte) error {
	from := p.scanned
	for p.headSize == 0 && p.scanned < len(input) {
		end := bytes.IndexByte(input[p.scanned:], '\n')
		if end < 0 {
			p.scanned = len(input)
			break
		}
		p.scanned += end + 1
		if before := trimReturn(input[:p.scanned-1]); len(before) > 0 && before[len(before)-1] == '\n' {
			p.headSize = p.scanned
		}
	}
	hasNUL := bytes.IndexByte(input[from:p.scanned], 0) >= 0
	if p.headSize == 0 && !hasNUL {
		return nil
	}
	if err := p.parseCommand(input); err != nil || !hasNUL {
		return err
	}
	return syntaxError("%s has a NUL byte before the empty line that ends its headers", p.head.Command)
}

func trimReturn(line []byte) []byte {
	if last := len(line) - 1; last >= 0 && line[last] == '\r' {
		return line[:last]
	}
	return line
}

// maxQuoted is how much of its input an error repeats.
const maxQuoted = 40

func quote(text []byte) string { return fault.Quote(text[:min(len(text), maxQuoted)]) }

func (p *Parser) parseCommand(input []byte) error {
	line := input
	for i, c := range input[:min(len(input), maxQuoted)] {
		if c == '\n' || c == 0 {
			line = trimReturn(input[:i])
			break
		}
	}
	for _, c := range commands {
		if string(line) == string(c) {
			p.head.Command = c
			return nil
		}
	}
	return syntaxError("%s is not a command of STOMP", quote(line))
}

// parseHeaders is given whole lines, of which only the last is empty.
func (p *Parser) parseHeaders(text []byte) error {
	h := &p.head
	h.Headers, p.unescaped = h.Headers[:0], p.unescaped[:0]
	// These two come before the peers have agreed on a version, so they are as in 1.0.
	escaped := h.Command == Stomp || p.Version > V10 && h.Command != Connect && h.Command != Connected
	escaped = escaped && bytes.IndexByte(text, '\\') >= 0
	for count := 1; ; count++ {
		end := bytes.IndexByte(text, '\n')
		line := trimReturn(text[:end])
		if len(line) == 0 {
			return nil
		}
		if count > p.MaxHeaders {
			return syntaxError("%s has more than the limit of %d headers", h.Command, p.MaxHeaders)
		}
		if err := p.parseHeader(line, escaped); err != nil {
			return err
		}
		text = text[end+1:]
	}
}

func (p *Parser) parseHeader(line []byte, escaped bool) error {
	h := &p.head
	colon := bytes.IndexByte(line, ':')
	if colon <= 0 {
		return syntaxError("the line %s of %s is not a header such as name:value", quote(line), h.Command)
	}
	name, value := line[:colon], line[colon+1:]
	if escaped {
		var nameOK, valueOK bool
		name, nameOK = p.unescape(name)
		value, valueOK = p.unescape(value)
		if !nameOK || !valueOK {
			return syntaxError(`the header %s has a backslash that begins none of the escapes \\, \c, \n and \r`, quote(line[:colon]))
		}
	}
	if p.Version == V10 && h.Command != Connect && h.Command != Stomp { // whose specification shows "name: value"
		value = bytes.TrimLeft(value, " ")
	}
	for i := range h.Headers {
		if bytes.Equal(h.Headers[i].Name, name) {
			return nil
		}
	}
	h.Headers = append(h.Headers, Header{name, value})
	return nil
}

var unescapes = [256]byte{'n': '\n', 'r': '\r', 'c': ':', '\\': '\\'}

// unescape leaves the input as it is, since a frame that has to wait is parsed again.
func (p *Parser) unescape(text []byte) (_ []byte, ok bool) {
	start := len(p.unescaped)
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\\' {
			i++
			if i == len(text) || unescapes[text[i]] == 0 {
				return nil, false
			}
			c = unescapes[text[i]]
		}
		p.unescaped = append(p.unescaped, c)
	}
	return p.unescaped[start:], true
}

func (p *Parser) parseLength() error {
	h := &p.head
	h.Length = -1
	if text, ok := h.Get(ContentLength); ok && h.Command.HasBody() {
		n, err := strconv.ParseUint(string(bytes.TrimSpace(text)), 10, strconv.IntSize-1)
		if err != nil {
			return syntaxError("the header %s is %s, and must be a number of bytes", ContentLength, quote(text))
		}
		h.Length = int(n)
	}
	p.left = h.Length
	return nil
}

// Body returns as much of the last head's body as input has, and whether that is the last of it.
// It has used that part, and if done, one more byte.
func (p *Parser) Body(input []byte) (part []byte, done bool, err error) {
	if p.left < 0 {
		part, _, done = bytes.Cut(input, []byte{0})
		return part, done, nil
	}
	if len(input) <= p.left {
		p.left -= len(input)
		return input, false, nil
	}
	if input[p.left] != 0 {
		return nil, false, syntaxError("no NUL byte follows the %d bytes that the header %s gives; it counts bytes, not characters", p.head.Length, ContentLength)
	}
	return input[:p.left], true, nil
}

// Remaining returns how many bytes of the body are still to come, or -1 if it has no length.
func (p *Parser) Remaining() int { return p.left }

// Release lets go of the input, and of the room that a large head took.
func (p *Parser) Release() {
	const keptHeaders, keptBytes = 16, 256
	if cap(p.head.Headers) > keptHeaders || cap(p.unescaped) > keptBytes {
		p.head.Headers, p.unescaped = nil, nil
	}
	clear(p.head.Headers[:cap(p.head.Headers)])
	p.head.Headers = p.head.Headers[:0]
}
