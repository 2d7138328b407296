package cli

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"math"
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/base/payload"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// A bodyCell is how many bytes of each body a table shows, once gzip and a charset are undone.
type bodyCell int

func newBodyCell(truncate *uint) bodyCell {
	const usual, most = 80, math.MaxInt32 / 4
	return bodyCell(min(*cmp.Or(truncate, new(uint(usual))), most))
}

// ask has a request return enough of each body to fill the cell.
func (c bodyCell) ask(e endpoint) {
	// UTF-16 takes two bytes for one, and gzip begins with a header and a table of codes.
	const gzipStart = 384
	e.query.Set("truncate", strconv.Itoa(2*int(c)+gzipStart))
	e.query.Set("encoding", schema.EncodingBase64) // a cut may fall inside a character
}

// fill returns the cell of a message as the API gave it.
func (c bodyCell) fill(text json.RawMessage) (string, error) {
	var m schema.Message
	p := &m.Properties
	pickErr := pick(text, &m, &m.PayloadBytes, &m.Payload, &m.Encoding, &p.ContentType, &p.ContentEncoding)
	start, err := bodyOf(&m)
	if err := cmp.Or(pickErr, err); err != nil {
		return "", err
	}
	none := new("")
	declared := message.Properties{ContentType: []byte(*cmp.Or(p.ContentType, none)), ContentEncoding: []byte(*cmp.Or(p.ContentEncoding, none))}
	body := payload.DecodeStart(&declared, start, int(c))
	if body.Cut || len(body.Bytes) > int(c) || len(start) < m.PayloadBytes {
		return string(body.Bytes[:min(len(body.Bytes), int(c))]) + "…", nil
	}
	return string(body.Bytes), nil
}

func bodyOf(m *schema.Message) ([]byte, error) {
	if m.Encoding == schema.EncodingBase64 {
		return base64.StdEncoding.DecodeString(m.Payload)
	}
	return []byte(m.Payload), nil
}
