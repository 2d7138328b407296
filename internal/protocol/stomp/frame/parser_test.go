package frame

import (
	"fmt"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const testHead, testHeaders = 100, 4

// read describes the frames of input that arrives so many bytes at a time, and the error that ends them.
func read(v Version, input []byte, step int) (frames []string, err error) {
	p := Parser{Version: v, MaxHead: testHead, MaxHeaders: testHeaders}
	var begun string // of a frame whose body is arriving
	var body []byte
	for used, have := 0, min(step, len(input)); ; {
		if begun != "" {
			part, done, err := p.Body(input[used:have])
			if err != nil {
				return frames, err
			}
			body, used = append(body, part...), used+len(part)
			if done {
				frames, begun, body, used = append(frames, fmt.Sprintf("%s %q", begun, body)), "", nil, used+1
				continue
			}
		} else {
			used += Skip(input[used:have])
			h, size, err := p.Head(input[used:have])
			if err != nil {
				return frames, err
			}
			if h != nil {
				used += size
				if text := fmt.Sprintf("%s %q", h.Command, h.Headers); h.Command.HasBody() {
					begun = text
				} else {
					frames = append(frames, text)
				}
				continue
			}
		}
		if have == len(input) {
			return frames, nil
		}
		p.Release()
		have = min(have+step, len(input))
	}
}

var samples = []struct {
	version     Version
	input, want string
}{
	{V12, "SEND\na:b\n\nhi\x00", `SEND [{"a" "b"}] "hi"`},
	{V12, "\n\r\nSEND\r\na:b\r\n\r\nhi\x00\n\nACK\n\n\x00", `SEND [{"a" "b"}] "hi"; ACK []`},
	{V12, "SEND\ncontent-length:3\n\na\x00b\x00", `SEND [{"content-length" "3"}] "a\x00b"`},
	{V12, "SEND\na:1\na:2\nb:\n\n\x00", `SEND [{"a" "1"} {"b" ""}] ""`},
	{V12, "SEND\n\\c\\n:\\r\\\\ :x \n\n\x00", `SEND [{":\n" "\r\\ :x "}] ""`},
	{V10, "SEND\na: C:\\temp\n\n\x00", `SEND [{"a" "C:\\temp"}] ""`},
	{V12, "CONNECT\npasscode: a\\c\n\n\x00", `CONNECT [{"passcode" " a\\c"}]`},
	{V10, "STOMP\npasscode: a\\c\n\n\x00", `STOMP [{"passcode" " a:"}]`},
	{V12, "DISCONNECT\n\n\n\x00ABORT\n\n\x00", `DISCONNECT []; ABORT []`},

	{V12, "send\n\n\x00", "'send' is not a command of STOMP"},
	{V12, "AMQP\x00\x00\x09\x01", "'AMQP' is not a command of STOMP"},
	{V12, "SEND\na:b\x00", "SEND has a NUL byte before the empty line that ends its headers"},
	{V12, "SEND\nabc\n\n\x00", "the line 'abc' of SEND is not a header such as name:value"},
	{V12, "SEND\na:\\t\n\n\x00", `the header 'a' has a backslash that begins none of the escapes \\, \c, \n and \r`},
	{V12, "SEND\ncontent-length:-1\n\n\x00", "the header content-length is '-1', and must be a number of bytes"},
	{V12, "SEND\ncontent-length:1\n\né\x00", "no NUL byte follows the 1 bytes that the header content-length gives; it counts bytes, not characters"},
	{V12, "ACK\n" + strings.Repeat("a:b\n", testHeaders+1) + "\n\x00", "ACK has more than the limit of 4 headers"},
	{V12, "SEND\na:" + strings.Repeat("b", testHead), "a frame's command and headers take more than the limit of 100 bytes"},
	{V12, "ACK\n\n" + strings.Repeat("b", testHead), "a frame's command and headers take more than the limit of 100 bytes"},
}

func TestFramesInAnyPieces(t *testing.T) {
	for _, s := range samples {
		for _, step := range []int{1, 3, 1000} {
			frames, err := read(s.version, []byte(s.input), step)
			if err != nil {
				frames = append(frames, err.Error())
			}
			check.Equal(t, strings.Join(frames, "; "), s.want)
		}
	}
}

// The parser is shown other bytes in place of those that it has seen. They would end the head if it looked again.
func TestAHeadIsScannedOnce(t *testing.T) {
	p := Parser{MaxHead: testHead, MaxHeaders: testHeaders}
	for _, input := range []string{"SEND\na:bbbb", "SEND\n\n\x00bbbbbb"} {
		h, _, err := p.Head([]byte(input))
		check.OK(t, err)
		check.Equal(t, h, nil)
	}
}

func FuzzParser(f *testing.F) {
	for _, s := range samples {
		f.Add([]byte(s.input), uint8(s.version), uint8(0))
	}
	f.Fuzz(func(t *testing.T, input []byte, version, step uint8) {
		v := Version(version % 3)
		whole, wholeErr := read(v, input, len(input))
		pieces, piecesErr := read(v, input, int(step)+1)
		check.Equal(t, pieces, whole)
		check.Equal(t, piecesErr, wholeErr)

		// Whatever a header holds, it stays one header of one frame.
		name, value := append([]byte("n"), input[:len(input)/2]...), input[len(input)/2:]
		written := AppendNoBody(AppendHeader(AppendCommand(nil, Receipt), v, name, value))
		p := Parser{Version: v, MaxHead: len(written), MaxHeaders: 1}
		h, size, err := p.Head(written)
		check.OK(t, err)
		check.Equal(t, size, len(written)-1)
		if v == V12 {
			kept := strings.NewReplacer("\x00", "\uFFFD").Replace
			check.Equal(t, h.Text(kept(string(name))), kept(string(value)))
		}
	})
}
