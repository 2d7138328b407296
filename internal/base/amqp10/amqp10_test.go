package amqp10

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
)

// wire returns bytes that are written in hexadecimal, with 'text' in quotes.
func wire(t testing.TB, notation string) (b []byte) {
	t.Helper()
	for i, part := range strings.Split(notation, "'") {
		if i%2 == 1 {
			b = append(b, part...)
			continue
		}
		var err error
		if b, err = hex.AppendDecode(b, []byte(strings.Join(strings.Fields(part), ""))); err != nil {
			t.Fatal(err)
		}
	}
	return b
}

func encoded(body []byte) message.Message {
	m := message.New(&message.Envelope{Encoded: true, Persistent: true, Properties: message.NoProperties}, len(body))
	m.Stamp(7)
	return m.AppendBody(body, 0)
}

func plain(p message.Properties, body string, dead bool) message.Message {
	e := message.Envelope{Exchange: []byte("e"), RoutingKey: []byte("k"), Properties: p.Append(nil), Dead: dead}
	return message.New(&e, len(body)).AppendBody([]byte(body), 0)
}

// show lists what a consumer sees, but for what is empty.
func show(m message.Message) string {
	p := m.Properties()
	var out []string
	for _, f := range []struct {
		name string
		text []byte
	}{
		{"exchange", m.Exchange()}, {"key", m.RoutingKey()}, {"content-type", p.ContentType}, {"encoding", p.ContentEncoding},
		{"correlation", p.CorrelationID}, {"reply-to", p.ReplyTo}, {"expiration", p.Expiration}, {"id", p.MessageID},
		{"type", p.Type}, {"user", p.UserID}, {"app", p.AppID}, {"body", m.Body()},
	} {
		if len(f.text) > 0 {
			out = append(out, fmt.Sprintf("%s=%q", f.name, f.text))
		}
	}
	if p.Flags&(message.HasDeliveryMode|message.HasPriority|message.HasTimestamp) != 0 {
		out = append(out, fmt.Sprintf("mode=%d priority=%d time=%d", p.DeliveryMode, p.Priority, p.Timestamp))
	}
	for name, v := range p.Headers.All() {
		out = append(out, fmt.Sprintf("%s:%c=%s", name, v.Type, v))
	}
	return strings.Join(out, " ")
}

var conversions = []struct{ name, wire, want string }{
	{"data", "005375 a002'hi'", `key="s" body="hi"`},
	{"several data sections and a footer", "005375 a001'a' 005375 b000000001'b' 005378 c10100", `key="s" body="ab"`},
	{"a symbolic descriptor", "00 a310'amqp:data:binary' a001'a'", `key="s" body="a"`},
	{"no body", "005373 45", `key="s"`},
	{"a value", "005377 a101'v'", `key="s" type="amqp-1.0" body="\x00Sw\xa1\x01v"`},
	{"the header", "005370 c00603 41 5004 520a 005375 a000", `key="s" expiration="10" mode=2 priority=4 time=0`},
	{
		"the properties",
		"005373 c02f0b 5307 a001'u' a101't' 40 a10d'/queues/a%20b' a101'c' a301'j' a301'z' 40 8300000000000007d0 a101'g'",
		`key="s" content-type="j" encoding="z" correlation="c" reply-to="a b" id="7" user="u" app="g" mode=0 priority=0 time=2`,
	},
	{"a UUID", "005373 c01201 98 550e8400e29b41d4a716446655440000", `key="s" id="urn:uuid:550e8400-e29b-41d4-a716-446655440000"`},
	{"a binary id", "005373 c00401 a001'b'", `key="s" x-message-id:x=b`},
	{
		"annotations",
		"005372 c1400a a30a'x-exchange'a101'e' a30d'x-routing-key'a101'k' a30c'x-basic-type'a101't' a303'x-a'54ff a303'own'41",
		`exchange="e" key="k" type="t" x-a:I=-1`,
	},
	{
		"application properties, without a decimal and a described value",
		"005374 c1240c a101'a'43 a101'b'55fe a101'c'a001'x' a101'd'7400000000 a101'e'00530140 a101'f'5601",
		`key="s" a:i=0 b:l=-2 c:S=x f:t=true`,
	},
	{"an annotation wins", "005372 c10702 a303'x-a'41 005374 c10702 a103'x-a'42", `key="s" x-a:t=true`},
	{"text", "'plain'", `key="s" body="plain"`},
	{"a truncated section", "005375 a005'a'", `key="s" body="\x00Su\xa0\x05a"`},
	{"billions of nulls", "005377 f000000005ffffffff40", `key="s" body="\x00Sw\xf0\x00\x00\x00\x05\xff\xff\xff\xff@"`},
	{"a key with no value", "005374 c1020140", `key="s" body="\x00St\xc1\x02\x01@"`},
}

func TestConvert(t *testing.T) {
	for _, c := range conversions {
		original := encoded(wire(t, c.wire))
		m := Convert(original, "s")
		if got := show(m); got != c.want || m.Encoded() || m.Arrival() != 7 {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
		if got := AppendMessage(nil, original); !bytes.Equal(got, wire(t, c.wire)) {
			t.Errorf("%s: the original became %x", c.name, got)
		}
	}
}

func TestAppendMessage(t *testing.T) {
	p := message.Properties{Flags: message.HasReplyTo | message.HasDeliveryMode, ReplyTo: []byte("a/ b"), DeliveryMode: 2}
	p.SetHeaders(field.Table(nil).Append("n", field.Int(1)).Append("list", field.Array()))
	want := wire(t, `'>' 005370 c00605 4140404143
		005372 c12204 a30a'x-exchange'a101'e' a30d'x-routing-key'a101'k'
		005373 c01705 40404040 a110'/queues/a%2F%20b'
		005374 c10602 a101'n'5501
		005375 a002'hi'`)
	if got := AppendMessage([]byte(">"), plain(p, "hi", false)); !bytes.Equal(got, want) {
		t.Errorf("\n got %x\nwant %x", got, want)
	}
}

func TestNoStringHasBytesThatAreNotUTF8(t *testing.T) {
	const bad = "x-\xfe"
	text := []byte(bad)
	p := message.Properties{
		Flags: message.HasMessageID | message.HasCorrelationID | message.HasContentType | message.HasContentEncoding |
			message.HasAppID | message.HasType,
		MessageID: text, CorrelationID: text, ContentType: text, ContentEncoding: text, AppID: text, Type: text,
	}
	death := field.Table(nil).Append("queue", field.String(bad)).Append("exchange", field.String(bad)).
		Append("routing-keys", field.Array(field.String(bad)))
	p.SetHeaders(field.Table(nil).Append(bad, field.Int(1)).Append("\xfe", field.Int(1)).
		Append("x-table", field.Nested(field.Table(nil).Append(bad, field.Int(1)))).Append(headerDeath, field.Array(field.Nested(death))))
	m := message.New(&message.Envelope{Exchange: text, RoutingKey: text, Properties: p.Append(nil), Dead: true}, 0)

	got := AppendMessage(nil, m)
	binaries, replaced := bytes.Count(got, wire(t, "a003'x-'fe")), bytes.Count(got, []byte("x-\uFFFD"))
	if binaries != 2 || replaced != 9 || bytes.Count(got, []byte{0xfe}) != binaries {
		t.Errorf("want the 2 ids as binaries, and 9 texts with a replacement: %q", got)
	}
}

func TestANameThatIsNotASCIIIsNoSymbol(t *testing.T) {
	var p message.Properties
	p.SetHeaders(field.Table(nil).Append("x-é", field.Int(1)).Append("x-t", field.Nested(field.Table(nil).Append("é", field.Int(2)))))
	want := wire(t, `a303'x-t' c10702 a102'é'5502  005374 c10902 a104'x-é'5501  005375 a000`)
	if got := AppendMessage(nil, plain(p, "", false)); !bytes.HasSuffix(got, want) {
		t.Errorf("\n got %x\nwant %x at its end", got, want)
	}
}

func TestRoundTrip(t *testing.T) {
	death := field.Table(nil).Append("original-expiration", field.String("5")).Append("count", field.Int(2)).
		Append("reason", field.String("expired")).Append("queue", field.String("q")).Append("exchange", field.String("e")).
		Append("routing-keys", field.Array(field.String("k"))).Append("time", field.Timestamp(9))
	headers := field.Table(nil).Append("x-death", field.Array(field.Nested(death), field.Nested(death))).
		Append("CC", field.Array(field.String("c"))).
		Append("x-table", field.Nested(field.Table(nil).Append("in", field.Array(field.Int(-300), field.Bool(false))))).
		Append("long", field.String(strings.Repeat("é", 200))).Append("int", field.Int32(70000)).
		Append("void", field.Value{Type: 'V'}).Append("short", field.Value{Type: 's', Data: []byte{1, 2}})
	p := message.Properties{
		Flags: ^message.Flags(0) &^ (message.HasAppID - 1), DeliveryMode: 1, Priority: 3, Timestamp: 1700000000, Headers: headers,
		ContentType: []byte("a"), ContentEncoding: []byte("b"), CorrelationID: []byte("urn:uuid:550e8400-e29b-41d4-a716-446655440000"),
		ReplyTo: []byte("c+d"), Expiration: []byte("60000"), MessageID: []byte("urn:uuid:x"), UserID: []byte("f"), AppID: []byte("g"),
	}
	for _, c := range []struct{ kind, body string }{{"t", strings.Repeat("x", 300)}, {encodedType, "\x00Sw\x40"}, {encodedType, "not sections"}} {
		p.Type = []byte(c.kind)
		m := plain(p, c.body, true)
		if back := Convert(encoded(AppendMessage(nil, m)), "s"); show(back) != show(m) || !bytes.Equal(back.RawProperties(), m.RawProperties()) {
			t.Errorf("\n got %q\nwant %q", back, m)
		}
	}
}

func applicationProperties(values ...[]byte) []byte {
	b, entries := Begin(Describe(nil, SectionApplicationProperties), CodeMap8)
	for i, v := range values {
		b = append(entries.Key(b, CodeString8, fmt.Append(nil, i)), v...)
	}
	return entries.End(b)
}

func TestHeadersThatDoNotFitAreLeftOut(t *testing.T) {
	large := AppendSized(nil, CodeString8, make([]byte, 100<<10))
	nulls, list := Begin(nil, CodeList8)
	nulls, list.Count = append(nulls, bytes.Repeat([]byte{CodeArray8, 2, 255, CodeUlong0}, 1000)...), 1000
	m := Convert(encoded(applicationProperties(large, large, []byte{CodeTrue}, list.End(nulls))), "s")
	var names []string
	for name := range m.Properties().Headers.All() {
		names = append(names, string(name))
	}
	if got := strings.Join(names, " "); got != "0 2" {
		t.Errorf("the headers are %q", got)
	}
}

func TestNesting(t *testing.T) {
	nested := func(depth int) []byte {
		v := []byte{CodeNull}
		for range depth - 1 {
			b, list := Begin(nil, CodeList8)
			list.Count = 1
			v = list.End(append(b, v...))
		}
		return applicationProperties(v)
	}
	if m := Convert(encoded(nested(maxDepth)), "s"); !m.HasHeaders() {
		t.Error("a value at the limit was not converted")
	}
	if m := Convert(encoded(nested(maxDepth+1)), "s"); !bytes.Equal(m.Body(), nested(maxDepth+1)) {
		t.Error("a message over the limit did not become the body")
	}
}

func FuzzConvert(f *testing.F) {
	for _, c := range conversions {
		f.Add(wire(f, c.wire))
	}
	f.Add(AppendMessage(nil, plain(message.Properties{
		Flags: message.HasHeaders, Headers: field.Table(nil).Append("x-death", field.Array(field.Nested(nil))),
	}, "", true)))
	f.Fuzz(func(t *testing.T, input []byte) {
		m := Convert(encoded(input), "s")
		var p message.Properties
		if err := p.Parse(m.RawProperties(), field.MaxDepth); err != nil || len(m.RawProperties()) > 127<<10 {
			t.Fatalf("%d bytes of properties: %v", len(m.RawProperties()), err)
		}
		again := AppendMessage(nil, m)
		if _, err := parseSections(again); err != nil {
			t.Fatalf("%x is no message: %v", again, err)
		}
		if back := Convert(encoded(again), "s"); !bytes.Equal(back.Body(), m.Body()) && string(p.Type) != encodedType {
			t.Fatalf("the body %x came back as %x", m.Body(), back.Body())
		}
	})
}

// published returns a message as the broker holds it once an AMQP 1.0 client has sent it.
func published(b []byte) (message.Message, error) {
	var p Publish
	if err := p.Read(b); err != nil {
		return nil, err
	}
	e := message.Envelope{Exchange: []byte("e"), RoutingKey: []byte("k"), Properties: p.Properties, Origin: p.Origin}
	return message.New(&e, len(p.Body)).AppendBody(p.Body, 0), nil
}

func delivered(t *testing.T, m message.Message, d Delivery) sections {
	t.Helper()
	b, back := AppendFront(nil, m, &d)
	b = append(append(b, back.Body...), back.Footer...)
	var s sections
	if err := s.parse(b); err != nil || s.misordered || s.tail == nil {
		t.Fatalf("%x is no message: %v", b, err)
	}
	return s
}

func (s sections) bare() []byte {
	return bytes.Join([][]byte{s.rawProperties, s.rawApplicationProperties, s.tail}, nil)
}

var bareMessages = []string{
	"005375 a002'hi'",
	"005375 b000000002'hi'",
	"005375 40",
	"005375 a001'a' 005375 a000 005375 a001'b' 005375 a000 005375 a000 005378 c10100",
	"005375 a000 005375 a001'a'",
	"005375 a001'a' 005378 c10100",
	"005373 d00000000d00000001 800000000000000007 005374 c10802 a102'CC'a101'c' 005376 45 005376 45 005378 c10100",
	"005377 00a301'd' f000000005ffffffff40",
}

func TestTheBareMessageArrivesAsItWasSent(t *testing.T) {
	for _, bare := range bareMessages {
		sent := wire(t, "005370 c00402 41 5007 005371 c10502 a301'd'41 005372 c11404 a303'own'41 a30a'x-exchange'41"+bare)
		m, err := published(sent)
		if err != nil {
			t.Fatal(bare, err)
		}
		for _, m := range []message.Message{m, m.WithHeader("other", field.Int(1))} {
			s := delivered(t, m, Delivery{Redelivered: true, Failures: 2, Stream: "s", Offset: 9})
			got, want := fmt.Sprint(s.header, s.annotations), "[true, 7, null, false, 2] {x-exchange: e, x-routing-key: k, x-stream-offset: 9, own: true}"
			if got != want || !bytes.Equal(s.bare(), wire(t, bare)) {
				t.Errorf("%s became %s %x", bare, got, s.bare())
			}
		}
		if s := delivered(t, encoded(sent), Delivery{Stream: "s"}); !bytes.Equal(s.bare(), wire(t, bare)) {
			t.Errorf("from the stream protocol, %s became %x", bare, s.bare())
		}
	}
}

func TestAnOriginHasNoCopyOfTheBody(t *testing.T) {
	body := AppendSized(Describe(nil, SectionData), CodeBinary8, make([]byte, 1000))
	for front, most := range map[string]int{"": 0, "005373 45": 20} {
		if m, err := published(append(wire(t, front), body...)); err != nil || len(m.Origin()) > most {
			t.Errorf("after %q, the origin has %d bytes: %v", front, len(m.Origin()), err)
		}
	}
}

func TestWhatIsNotPublished(t *testing.T) {
	for sent, want := range map[string]error{
		"005373 45": errNoBody, "005375 a000 005373 45": errOrder, "005373 45 005373 45 005375 a000": errOrder, "'text'": errSection,
		"005372 c10802 a304'x-cc'41 005375 a000": errCC, "005375 a005'a'": errTruncated,
	} {
		if _, err := published(wire(t, sent)); !errors.Is(err, want) {
			t.Errorf("%s: %v", sent, err)
		}
	}
}

func TestAnAmendment(t *testing.T) {
	m, _ := published(wire(t, "005372 c10d04 a303'x-a'41 a303'x-b'41 005375 a001'a'"))
	a := NewAmendment(Of(wire(t, "c11506 a303'x-b'5007 a303'own'41 a304'x-cc'45")))
	amended := a.Apply(m, 1000)
	got := fmt.Sprint(delivered(t, amended, Delivery{}).annotations, " ", show(amended))
	if want := `{x-exchange: e, x-routing-key: k, x-b: 7, x-a: true} exchange="e" key="k" body="a" x-b:B=7 x-a:t=true`; got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
	if !bytes.Equal(a.Apply(m, 10), m) {
		t.Error("a message grew past its room")
	}
}

func TestClaimedSize(t *testing.T) {
	for start, want := range map[string]int64{"005370 45 005375 b000010000 'a'": 4 + 8 + 1<<16, "005370 45 0053": 6, "'text'": 4} {
		if got := ClaimedSize(wire(t, start)); got != want {
			t.Errorf("%s claims %d", start, got)
		}
	}
}

func FuzzPublish(f *testing.F) {
	for _, c := range conversions {
		f.Add(wire(f, c.wire+"005375 a000"))
	}
	for _, bare := range bareMessages {
		f.Add(wire(f, bare))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		delivered(t, encoded(input), Delivery{Stream: "s"})
		m, err := published(input)
		if err != nil {
			return
		}
		var sent sections
		_ = sent.parse(input)
		if got := delivered(t, m, Delivery{}).bare(); !bytes.Equal(got, sent.bare()) {
			t.Fatalf("%x became %x", sent.bare(), got)
		}
		if err := new(message.Properties).Parse(m.RawProperties(), field.MaxDepth); err != nil {
			t.Fatal(err)
		}
	})
}
