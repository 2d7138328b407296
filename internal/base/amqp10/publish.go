package amqp10

import (
	"errors"

	"github.com/leveret-mq/leveret/internal/base/message"
)

var (
	errNoBody = errors.New("message has no body")
	errOrder  = errors.New("a section of the message is repeated, or on the wrong side of its body")
	errCC     = errors.New("the annotation x-cc is not a list of strings")
)

// A Publish is a message from an AMQP 1.0 client, as the broker stores it. It is meant to be
// used again. Its slices are valid until then, and for as long as the bytes that it was read from.
type Publish struct {
	Properties []byte // as in an AMQP 0-9-1 content header
	Origin     message.Origin
	Body       []byte

	To, Subject, UserID Value

	headers []byte // room
}

// Read checks and converts a message. Its delivery annotations are for the broker, which has no use for any.
func (p *Publish) Read(b []byte) error {
	var s sections
	switch err := s.parseWhole(b); {
	case err != nil:
		return err
	case s.annotations.Code != 0 && !isStrings(s.annotations.Get(annotationCC)):
		return errCC
	}
	var c conversion
	c.published, c.headers.table = true, p.headers[:0]
	p.Body = c.convert(&s)
	p.Properties, p.Origin, p.headers = c.Append(p.Properties[:0]), p.Origin[:0], c.headers.table
	if s.needsOrigin(p.Body) {
		p.Origin = s.appendOrigin(p.Origin)
	}
	var fields [PropertySubject + 1]Value
	s.properties.Fields(fields[:])
	p.To, p.Subject, p.UserID = fields[PropertyTo], fields[PropertySubject], fields[PropertyUserID]
	return nil
}

// parseWhole is parse for a message that must have a body, and its sections in order.
func (s *sections) parseWhole(b []byte) error {
	switch err := s.parse(b); {
	case err != nil:
		return err
	case s.tail == nil:
		return errNoBody
	case s.misordered:
		return errOrder
	}
	return nil
}

func isStrings(list Value) bool {
	for item := range list.Items() {
		if item.Kind() != KindString {
			return false
		}
	}
	return list.Missing() || list.Kind() == KindList || list.Kind() == KindArray
}

// Rest lets go of the last message, and of more room than an idle connection should hold.
func (p *Publish) Rest() {
	const keptRoom = 2 << 10
	if cap(p.Properties)+cap(p.Origin)+cap(p.headers) > keptRoom {
		*p = Publish{}
	}
	*p = Publish{Properties: p.Properties, Origin: p.Origin, headers: p.headers}
}

// ClaimedSize returns the least that a message takes if it begins with these bytes. It is the size up to the
// end of the section that they cut short, which as a rule is the body.
func ClaimedSize(start []byte) int64 {
	b := start
	for {
		_, _, rest, err := cutSection(b)
		if err != nil {
			break
		}
		b = rest
	}
	v, b, err := cutConstructor(b)
	if err != nil || v.Code < CodeBinary8 {
		return int64(len(start))
	}
	size, b, _ := cutCount(v.Code, b)
	return int64(len(start)) + max(int64(size)-int64(len(b)), 0)
}
