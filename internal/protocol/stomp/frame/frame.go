// Package frame is STOMP's wire format, in versions 1.0 to 1.2, for the broker and for clients.
// It calls only package fault, and has no locks.
//
//	COMMAND
//	name:value
//
//	body, up to a NUL byte or of the size that content-length gives
package frame

import (
	"fmt"
	"strconv"
)

// A Version of STOMP. They differ in how a header is escaped.
type Version uint8

// The versions, oldest first.
const (
	V10 Version = iota
	V11
	V12
)

func (v Version) String() string { return [...]string{"1.0", "1.1", "1.2"}[v] }

// A Command is a frame's first line.
type Command string

// The commands of a client, and then those of a server.
const (
	Connect     Command = "CONNECT"
	Stomp       Command = "STOMP"
	Send        Command = "SEND"
	Subscribe   Command = "SUBSCRIBE"
	Unsubscribe Command = "UNSUBSCRIBE"
	Ack         Command = "ACK"
	Nack        Command = "NACK"
	Begin       Command = "BEGIN"
	Commit      Command = "COMMIT"
	Abort       Command = "ABORT"
	Disconnect  Command = "DISCONNECT"

	Connected Command = "CONNECTED"
	Message   Command = "MESSAGE"
	Receipt   Command = "RECEIPT"
	Error     Command = "ERROR"
)

// commands has the most frequent first.
var commands = [...]Command{Send, Ack, Message, Receipt, Nack, Subscribe, Unsubscribe, Begin, Commit, Abort, Connect, Stomp, Disconnect, Connected, Error}

// HasBody reports whether a frame with this command may have a body.
func (c Command) HasBody() bool { return c == Send || c == Message || c == Error }

// ContentLength is the header that gives the size of a body.
const ContentLength = "content-length"

// A Head is a frame without its body.
type Head struct {
	Command Command
	Headers []Header // with no name twice, since only the first counts
	Length  int      // of the body, or -1 if a NUL byte ends that
}

// A Header is a name and a value, with their escapes undone.
type Header struct{ Name, Value []byte }

// Get returns the value of a header, if the frame has it.
func (h *Head) Get(name string) (value []byte, ok bool) {
	for i := range h.Headers {
		if string(h.Headers[i].Name) == name {
			return h.Headers[i].Value, true
		}
	}
	return nil, false
}

// Text returns a copy of a header's value, or "".
func (h *Head) Text(name string) string {
	value, _ := h.Get(name)
	return string(value)
}

// A SyntaxError says why input is no frame, or is over a limit.
type SyntaxError struct{ Reason string }

func (e *SyntaxError) Error() string { return e.Reason }

func syntaxError(format string, args ...any) error { return &SyntaxError{fmt.Sprintf(format, args...)} }

// AppendCommand begins a frame.
func AppendCommand(b []byte, c Command) []byte { return append(append(b, c...), '\n') }

// AppendHeader adds a header. No name or value can end its line or its frame, in any version.
func AppendHeader[N, V ~string | ~[]byte](b []byte, v Version, name N, value V) []byte {
	b = append(AppendEscaped(b, max(v, V11), name), ':')
	return append(AppendEscaped(b, v, value), '\n')
}

// AppendNumber adds a header whose name needs no escape.
func AppendNumber(b []byte, name string, n uint64) []byte {
	return append(strconv.AppendUint(append(append(b, name...), ':'), n, 10), '\n')
}

// escapes has what stands for a byte in each version, unless that is the byte itself. STOMP 1.0 has
// no way to write a line feed, nor any version a NUL byte, so those two do not come back as they were.
var escapes = [...][256]string{
	V10: {0: "\uFFFD", '\n': `\n`},
	V11: {0: "\uFFFD", '\n': `\n`, ':': `\c`, '\\': `\\`},
	V12: {0: "\uFFFD", '\n': `\n`, ':': `\c`, '\\': `\\`, '\r': `\r`},
}

// AppendEscaped adds part of a header's value.
func AppendEscaped[T ~string | ~[]byte](b []byte, v Version, text T) []byte {
	escapes, start := &escapes[v], 0
	for i := range len(text) {
		if escape := escapes[text[i]]; escape != "" {
			b, start = append(append(b, text[start:i]...), escape...), i+1
		}
	}
	return append(b, text[start:]...)
}

// AppendLength ends the head of a frame that has a body. The body follows, and then AppendEnd.
func AppendLength(b []byte, size int) []byte {
	return append(AppendNumber(b, ContentLength, uint64(size)), '\n')
}

// AppendEnd follows a body. Its line feed is optional, and some clients of RabbitMQ rely on it.
func AppendEnd(b []byte) []byte { return append(b, 0, '\n') }

// AppendNoBody ends a frame after its last header.
func AppendNoBody(b []byte) []byte { return AppendEnd(append(b, '\n')) }
