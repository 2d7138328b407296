package wire

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

var (
	names   = Symbols("a", "b")
	failure = &Error{Condition: NotFound, Description: strings.Repeat("é", 200), Info: names}
	samples = []Performative{
		&Mechanisms{names}, &Init{"PLAIN", []byte("x")}, &Challenge{[]byte{}}, &Response{[]byte("x")}, &Outcome{TryAgain},
		&Open{"c", "h", 512, 7, 1000, names, names}, &Close{}, &Begin{3, true, 1, 2, 300, 4}, &End{failure},
		&Attach{Name: "n", Handle: 1, SettleMode: Mixed, InitialCount: 9, MaxMessageSize: 1 << 40, Properties: names,
			Source: &Terminus{Address: "a", Dynamic: true, DistributionMode: "move", Filter: names, Capabilities: names},
			Target: &Terminus{Durable: 2, ExpiryPolicy: "never", Timeout: 3, Capabilities: names}},
		&Detach{1, true, failure}, &Flow{1, 2, 3, 4, 5, 6, 7, true, true, 8, true, true},
		&Transfer{Handle: 1, ID: 1 << 31, HasID: true, Tag: []byte("t"), More: true, Aborted: true},
		&Disposition{true, 1, 1, true, State{Key: Accepted}}, &Disposition{First: 1, Last: 9, State: State{Key: Rejected, Error: failure}},
		&Disposition{State: State{Key: Modified, Undeliverable: true, Annotations: names}},
	}
)

func decode(input []byte) (Performative, error) {
	var f Frame
	size, err := f.Parse(input, 1<<16)
	if err != nil || size > len(input) {
		return nil, err
	}
	return f.Decode()
}

func TestRoundTrip(t *testing.T) {
	for _, p := range samples {
		got, err := decode(Append(nil, 1, p))
		check.OK(t, err)
		check.Equal(t, got, p)
	}
}

func frameOf(t *testing.T, body string) []byte {
	b, err := hex.AppendDecode(bytes.Clone(Heartbeat), []byte(strings.ReplaceAll(body, " ", "")))
	check.OK(t, err)
	AddPayload(b, len(b)-HeadSize)
	return b
}

func TestOtherEncodings(t *testing.T) {
	symbolic := "00a315" + hex.EncodeToString([]byte("amqp:disposition:list"))
	got, err := decode(frameOf(t, symbolic+"d0 0000001a 00000006 5601 7000000005 40 5600 00 800000000000000026 45 41"))
	check.OK(t, err)
	check.Equal(t, got, Performative(&Disposition{Receiver: true, First: 5, Last: 5, State: State{Key: Released}}))
}

func TestRefusals(t *testing.T) {
	deep := []byte{amqp10.CodeNull}
	for range 40 {
		deep = append([]byte{amqp10.CodeList8, byte(len(deep) + 1), 1}, deep...)
	}
	for cause, input := range map[string][]byte{
		"> maximum frame size":                        {0, 1, 0, 1, 2, 0, 0, 0},
		"its body begins at byte 12":                  {0, 0, 0, 8, 3, 0, 0, 0},
		"does not begin with a performative":          frameOf(t, "005375 45"),
		"longer than what holds it":                   frameOf(t, "005310 c005"),
		"accepted is not a performative":              frameOf(t, "005324 45"),
		"does not belong in a frame of type 0":        frameOf(t, "005341 45"),
		"handle of detach is missing":                 frameOf(t, "005316 45"),
		"handle of detach is not an unsigned integer": frameOf(t, "005316 c00201 41"),
		"closed of detach is not a boolean":           frameOf(t, "005316 c002ff 43"),
		"error of end cannot be accepted":             frameOf(t, "005317 c00501 00532445"),
		"nested more than 32 deep":                    Append(nil, 0, &Open{Properties: amqp10.Of(deep)}),
	} {
		check.Mentions(t, check.Err(decode(input)), cause)
	}
}

func TestAMessagesFramesAllocateNothing(t *testing.T) {
	b, most := make([]byte, 0, 200), ^uint32(0)
	allocations := testing.AllocsPerRun(10, func() {
		var f Frame
		var tag [4]byte
		b = (&Transfer{Handle: most, ID: most, HasID: true, Tag: tag[:], Settled: true, More: true}).Append(b[:0], 1)
		size, _ := f.Parse(b, len(b))
		if new(Transfer).Read(&f) != nil || size > TransferOverhead {
			t.Fatalf("%x", b)
		}
		b = (&Disposition{State: State{Key: Accepted}}).Append(b[:0], 1)
		_, _ = f.Parse(b, len(b))
		if new(Disposition).Read(&f) != nil {
			t.Fatalf("%x", b)
		}
	})
	check.Equal(t, allocations, 0)
}

func FuzzDecode(f *testing.F) {
	for _, p := range samples {
		f.Add(Append(nil, 0, p))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		p, err := decode(input)
		if p == nil || err != nil {
			return
		}
		written := Append(nil, 0, p)
		again, err := decode(written)
		if len(written) <= 1<<16 && (err != nil || !bytes.Equal(Append(nil, 0, again), written)) {
			t.Fatalf("%x came back as %+v: %v", written, again, err)
		}
	})
}
