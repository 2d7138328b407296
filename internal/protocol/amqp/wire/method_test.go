package wire

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/testkit/proptest"
)

func payloadOf(m Method) []byte {
	frame := AppendMethod(nil, 1, m)
	return frame[headSize : len(frame)-1]
}

func refused(err error, code ReplyCode) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Code == code
}

type sample struct {
	name    string
	payload []byte
	fields  string
}

// samples reads one line per method: its name, its payload as the Python client
// pika encodes it, and the arguments that pika was given. The two update-secret
// lines, which pika 1.2 lacks, follow the layout in amqp091-go, and basic.origin that in the docs.
func samples(tb testing.TB) (all []sample) {
	text, err := os.ReadFile("testdata/methods.txt")
	if err != nil {
		tb.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		columns := strings.Fields(line)
		payload, err := hex.DecodeString(columns[1])
		if err != nil {
			tb.Fatal(err)
		}
		all = append(all, sample{columns[0], payload, columns[2]})
	}
	return all
}

func TestEveryMethodAgreesWithAnotherCodec(t *testing.T) {
	all := samples(t)
	if len(all) != len(methods) {
		t.Errorf("%d samples for %d methods", len(all), len(methods))
	}
	for _, s := range all {
		got, err := Decode(s.payload)
		if err != nil {
			t.Fatalf("%s: %v", s.name, err)
		}
		want := methods[IDOf(s.payload)].empty()
		if err := json.Unmarshal([]byte(s.fields), want); err != nil {
			t.Fatal(err)
		}
		if got.ID().String() != s.name || !reflect.DeepEqual(got, want) {
			t.Errorf("decoded %v %+v, want %s %+v", got.ID(), got, s.name, want)
		}
		if encoded := payloadOf(want); !bytes.Equal(encoded, s.payload) {
			t.Errorf("%s: encoded %x, want %x", s.name, encoded, s.payload)
		}
	}
}

var shortStrings = rapid.OneOf(rapid.StringN(0, 8, -1), rapid.Just(strings.Repeat("€", 85)))

func drawMethod(t *rapid.T, id MethodID) Method {
	m := methods[id].empty()
	for f, v := range reflect.ValueOf(m).Elem().Fields() {
		switch v.Kind() {
		case reflect.Bool:
			v.SetBool(rapid.Bool().Draw(t, f.Name))
		case reflect.String:
			v.SetString(shortStrings.Draw(t, f.Name))
		case reflect.Slice:
			var table field.Table
			for _, s := range rapid.SliceOfN(shortStrings, 0, 2).Draw(t, f.Name) {
				table = table.Append(s, field.Array(field.String(s)))
			}
			v.SetBytes(table)
		default:
			v.SetUint(rapid.Uint64().Draw(t, f.Name))
		}
	}
	return m
}

func TestMethodsRoundTrip(t *testing.T) {
	ids := slices.Sorted(maps.Keys(methods))
	proptest.Check(t, func(t *rapid.T) {
		channel := rapid.Uint16().Draw(t, "channel")
		for _, id := range ids {
			want := drawMethod(t, id)
			b := AppendMethod([]byte("earlier"), channel, want)
			f, size, err := ParseFrame(bytes.TrimPrefix(b, []byte("earlier")), FrameMinSize)
			if err != nil || size != len(b)-len("earlier") || f.Type != FrameMethod || f.Channel != channel {
				t.Fatalf("%v: frame %+v of %d bytes, %v", id, f, size, err)
			}
			got, err := Decode(f.Payload)
			clear(b) // the method must have its own memory
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%v: got %+v (%v), want %+v", id, got, err, want)
			}
		}
	})
}

func TestPayloadOfAnyOtherLengthIsAFrameError(t *testing.T) {
	for _, s := range samples(t) {
		longer := slices.Concat(s.payload, []byte{0})
		for n := range len(longer) + 1 {
			if _, err := Decode(longer[:n]); n != len(s.payload) && !refused(err, FrameError) {
				t.Errorf("%s at %d of %d bytes: %v", s.name, n, len(s.payload), err)
			}
		}
	}
}

func TestDecodeRefusals(t *testing.T) {
	for want, payload := range map[string][]byte{
		"NOT_IMPLEMENTED - unknown method 99 of class 50":                                          {0, 50, 0, 99},
		`FRAME_ERROR - Malformed UTF-8 in shortstr of queue.declare: 'a\xff'`:                      payloadOf(&QueueDeclare{Queue: "a\xff"}),
		"SYNTAX_ERROR - cannot decode the table of queue.bind: field 'a': unknown field type 'Z'":  payloadOf(&QueueBind{Arguments: field.Table("\x01aZ")}),
		"FRAME_ERROR - cannot decode connection.secure-ok: the frame ends before its arguments do": {0, 10, 0, 21, 255, 255, 255, 255},
	} {
		if _, err := Decode(payload); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestMessageKeysAndLongStringsHoldAnyBytes(t *testing.T) {
	for _, want := range []Method{
		&BasicPublish{RoutingKey: "\xff"}, &BasicDeliver{RoutingKey: "\xff"},
		&BasicReturn{RoutingKey: "\xff"}, &BasicGetOk{RoutingKey: "\xff"},
		&ConnectionStartOk{Response: strings.Repeat("\xff", 300)},
	} {
		if got, err := Decode(payloadOf(want)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v (%v), want %+v", got, err, want)
		}
	}
}

func TestLongReplyTextIsCutBetweenRunes(t *testing.T) {
	for ascii, wantLength := range []int{252, 253, 254, 255, 252} {
		text := strings.Repeat("a", ascii) + strings.Repeat("🐇", 100)
		got, err := Decode(payloadOf(&ChannelClose{ReplyText: text, MethodID: 7}))
		if want := (&ChannelClose{ReplyText: text[:wantLength], MethodID: 7}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v (%v), want %+v", got, err, want)
		}
	}
}

func FuzzMethod(f *testing.F) {
	for _, s := range samples(f) {
		f.Add(s.payload)
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		m, err := Decode(payload)
		expectFastPathAgrees(t, payload)
		if err != nil {
			if _, isRefusal := errors.AsType[*Error](err); !isRefusal {
				t.Fatalf("%v has no reply code", err)
			}
			return
		}
		if again, err := Decode(payloadOf(m)); err != nil || !reflect.DeepEqual(again, m) {
			t.Fatalf("%+v comes back as %+v (%v)", m, again, err)
		}
	})
}
