// Package payload makes a message's body readable, as its properties say to: it undoes
// gzip, and turns a declared charset into UTF-8. It calls message, and has no locks.
package payload

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"mime"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/leveret-mq/leveret/internal/base/message"
)

// MaxDecoded is the most that a body is decoded to, since a small one can unpack to gigabytes.
const MaxDecoded = 4 << 20

// A Payload is a body as it is meant to be read.
type Payload struct {
	Bytes []byte
	// What was undone. If nothing was, Bytes is the body itself.
	Gzip    bool
	Charset string
	Cut     bool  // there is more than was asked for
	Err     error // why the body is left as it is, although its properties ask for more
}

// Decode returns the payload of a body with those properties.
func Decode(p *message.Properties, body []byte) Payload { return DecodeStart(p, body, MaxDecoded) }

// DecodeStart decodes no more than so many bytes, so the start of a body may be enough.
func DecodeStart(p *message.Properties, body []byte, most int) Payload {
	if len(p.ContentEncoding) == 0 && bytes.IndexByte(p.ContentType, ';') < 0 {
		return Payload{Bytes: body}
	}
	zipped, charset := declared(p)
	if !zipped && charset == nil {
		return Payload{Bytes: body}
	}
	decoded := Payload{Gzip: zipped}
	var in io.Reader = bytes.NewReader(body)
	var err error
	if zipped {
		in, err = gzip.NewReader(in)
	}
	if charset != nil {
		decoded.Charset, _ = htmlindex.Name(charset) // it came from there
		in = transform.NewReader(in, unicode.BOMOverride(charset.NewDecoder()))
	}
	if err == nil {
		decoded.Bytes, err = io.ReadAll(io.LimitReader(in, int64(most)+1))
	}
	if err != nil {
		return Payload{Bytes: body, Err: fmt.Errorf("its content_encoding says gzip, but it cannot be unpacked: %w", err)}
	}
	decoded.Cut = len(decoded.Bytes) > most
	decoded.Bytes = decoded.Bytes[:min(len(decoded.Bytes), most)]
	return decoded
}

// declared returns no charset for UTF-8, or one that it does not know. Celery
// and Spring put the charset in content_encoding, Spring as "gzip:UTF-8" or "gzip, UTF-8".
func declared(p *message.Properties) (zipped bool, charset encoding.Encoding) {
	_, parameters, _ := mime.ParseMediaType(string(p.ContentType)) // one that is malformed declares nothing
	names := strings.FieldsFunc(strings.ToLower(string(p.ContentEncoding)), func(r rune) bool { return r == ':' || r == ',' || r == ' ' })
	for _, name := range append(names, parameters["charset"]) {
		if name == "gzip" || name == "x-gzip" {
			zipped = true
		} else if known, err := htmlindex.Get(name); err == nil {
			charset = known
		}
	}
	if charset == unicode.UTF8 {
		charset = nil
	}
	return zipped, charset
}
