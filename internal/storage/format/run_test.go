package format

import (
	"slices"
	"testing"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func messageOf(size int) message.Message {
	return message.New(&message.Envelope{}, size).AppendBody(slices.Repeat([]byte{byte(size)}, size), 0)
}

func TestIntactEndsAtTheFirstRecordThatIsDamagedOrCutShort(t *testing.T) {
	const seed = 7
	var b []byte
	var startOf []int // for each byte, where its record begins
	for i, size := range []int{0, 1, 2, 3, 100, 5, 6, 7, 600, 64, 64, 64, 64, 9} {
		start := len(b)
		b = AppendMessage(b, Place{1, StreamLane, uint64(i)}, messageOf(size))
		startOf = append(startOf, slices.Repeat([]int{start}, len(b)-start)...)
	}
	SetChecksums(b, seed)
	check.Equal(t, Intact(b, seed), len(b))
	check.Equal(t, Intact(b, seed+1), 0)
	for i, start := range startOf {
		check.Equal(t, Intact(b[:i], seed), start)
		b[i] ^= 0x10
		check.Equal(t, Intact(b, seed), start)
		b[i] ^= 0x10
	}
}

func TestAMarkCutsOnlyItsLanesMessages(t *testing.T) {
	at, want := Place{300, StreamLane, 1 << 40}, messageOf(10)
	mark, record := MarkOf(at.Queue, at.Lane), AppendMessage(nil, at, want)
	seq, m, size := mark.Cut(slices.Concat(record, record))
	check.Equal(t, seq, at.Seq)
	check.Equal(t, m, want)
	check.Equal(t, size, len(record))

	for name, other := range map[string][]byte{
		"another queue": AppendMessage(nil, Place{301, at.Lane, at.Seq}, want),
		"another lane":  AppendMessage(nil, Place{at.Queue, Durable, at.Seq}, want),
		"a reference":   AppendReference(nil, at, Span{100, 100}),
		"half a header": AppendMessage(nil, at, want[:10]),
		"no number":     AppendRecord(nil, RecordMessage, nil, at.Queue, uint64(at.Lane)),
		"no payload":    AppendRecord(nil, RecordMessage, nil),
	} {
		if _, m, _ := mark.Cut(slices.Concat(other, record)); m != nil {
			t.Errorf("%s was taken for a message", name)
		}
	}
}
