package wire

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// frameByFrame is what [WholePublish.Parse] is a short cut for.
func frameByFrame(b []byte, channel uint16, frameMax int) (whole WholePublish, size int) {
	var payloads [3][]byte
	for i, want := range []byte{FrameMethod, FrameHeader, FrameBody} {
		f, n, err := ParseFrame(b[size:], frameMax)
		if err != nil || n > len(b)-size || f.Type != want || f.Channel != channel {
			return whole, 0
		}
		payloads[i], size = f.Payload, size+n
	}
	p, methodErr := ParsePublish(payloads[0])
	bodySize, properties, headerErr := ParseHeader(payloads[1])
	if methodErr != nil || headerErr != nil || IDOf(payloads[0]) != BasicPublishID || p.Immediate || bodySize != uint64(len(payloads[2])) {
		return whole, 0
	}
	return WholePublish{p.Exchange, p.RoutingKey, properties, payloads[2], p.Mandatory}, size
}

func TestWholePublishTakesOnlyWhatItsFramesWouldGive(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 50_000 {
		body := make([]byte, 1+random.IntN(40))
		b := AppendMethod(nil, 7, &BasicPublish{Exchange: "exchange"[:random.IntN(9)], RoutingKey: "key"[:random.IntN(4)], Mandatory: round%3 == 0})
		b = AppendHeader(b, 7, len(body), []byte{0x10, 0, 2})
		b = append(append(AppendFrameHead(b, FrameBody, 7, len(body)), body...), FrameEnd)
		frameMax, sound := 40, round%4 == 0
		switch round % 4 {
		case 1:
			b = slices.Clip(b[:random.IntN(len(b))])
		case 2:
			b[random.IntN(len(b))] ^= 1 << random.IntN(8)
		case 3:
			frameMax = random.IntN(40)
		}
		var got WholePublish
		size := got.Parse(b, 7, frameMax)
		want, wantSize := frameByFrame(b, 7, frameMax)
		if (size > 0 || sound) && (size == 0 || size != wantSize || !reflect.DeepEqual(got, want)) {
			t.Fatalf("%x: took %d bytes as %v, want %d as %v", b, size, got, wantSize, want)
		}
	}
}
