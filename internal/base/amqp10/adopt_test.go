package amqp10

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
)

// adopted returns m as the next broker stores it, after a link has changed its envelope and properties.
func adopted(m message.Message, change func(*message.Envelope, *message.Properties)) (_ message.Message, err error) {
	e, p := m.Envelope(), m.Properties()
	change(&e, &p)
	e.Properties = p.Append(nil)
	e.Origin, err = Adopt(m.Copy(&e, 0))
	return m.Copy(&e, 0), err
}

func TestAnAdoptedMessageIsAsItWasSent(t *testing.T) {
	for _, bare := range bareMessages {
		sent := wire(t, "005372 c10702 a303'own'41"+bare)
		converted, _ := published(sent)
		all := []message.Message{converted}
		if _, err := parseSections(sent); err == nil { // a stream's consumers get anything else as data
			all = append(all, Convert(encoded(sent), "k"))
		}
		for _, m := range all {
			m, err := adopted(m, func(*message.Envelope, *message.Properties) {})
			s := delivered(t, m, Delivery{})
			if err != nil || !bytes.Equal(s.bare(), wire(t, bare)) || s.annotations.Get("own").Missing() {
				t.Errorf("%s became %s %x: %v", bare, s.annotations, s.bare(), err)
			}
		}
	}
}

func TestAnAdoptedMessageHasWhatALinkChanged(t *testing.T) {
	m, _ := published(wire(t, "005372 c11406 a303'x-a'41 a303'x-b'41 a304'x-cc'45 005373 c00c04 5307 a002 ff00 40 a102'eu' 005375 a001'a'"))
	m, err := adopted(m, func(_ *message.Envelope, p *message.Properties) {
		p.SetHeaders(p.Headers.Without(message.HeaderCC).With("x-b", field.Int(2)))
		p.Flags, p.AppID, p.Type = p.Flags|message.HasAppID|message.HasType, []byte("app"), []byte("t")
	})
	s := delivered(t, m, Delivery{})
	// The user id is gone: it is no text, so it was not among the properties that the broker checked.
	want := "{x-exchange: e, x-routing-key: k, x-basic-type: t, x-b: 2, x-a: true} [7, null, null, eu, null, null, null, null, null, null, app, null, null]"
	if got := fmt.Sprint(s.annotations, s.properties); got != want || err != nil {
		t.Errorf("%v\n got %s\nwant %s", err, got, want)
	}
}

func TestAnOriginCannotAddToTheBody(t *testing.T) {
	o := origin{properties: wire(t, "005375 a004'more'"), pieces: append(appendPart(nil, wire(t, "005375 a001")), 1)}
	_, err := adopted(plain(message.Properties{}, "a", false), func(e *message.Envelope, _ *message.Properties) { e.Origin = o.append(nil) })
	if !errors.Is(err, errOrigin) {
		t.Error(err)
	}
}

func FuzzAdopt(f *testing.F) {
	for _, bare := range bareMessages {
		m, _ := published(wire(f, "005372 c10702 a303'own'41"+bare))
		f.Add([]byte(m.Origin()), m.Body())
	}
	f.Fuzz(func(t *testing.T, claimed, body []byte) {
		m, err := adopted(plain(message.Properties{}, string(body), false), func(e *message.Envelope, _ *message.Properties) { e.Origin = claimed })
		if err != nil {
			return
		}
		s := delivered(t, m, Delivery{})
		if user := propertyFields(s.rawProperties)[PropertyUserID]; !user.Missing() || !bytes.Equal(new(conversion).convert(&s), body) {
			t.Fatalf("%x with the body %x became %x", claimed, body, s.bare())
		}
	})
}
