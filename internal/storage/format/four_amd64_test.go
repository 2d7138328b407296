package format

import (
	"math/rand/v2"
	"testing"

	"golang.org/x/sys/cpu"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// Intact would hide a sound record that this refuses, since it checks that one again.
func TestFoursAgreeWithPackageCRC32(t *testing.T) {
	if !cpu.X86.HasSSE42 {
		t.Skip("the processor has no CRC32 instruction")
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var b []byte
		for range 4 {
			payload := make([]byte, random.IntN(2<<random.IntN(10)))
			for i := range payload {
				payload[i] = byte(random.Uint32())
			}
			b = AppendRecord(b, RecordMessage, payload)
		}
		seed := random.Uint32()
		SetChecksums(b, seed)
		check.Equal(t, intactFours(b, seed), len(b))
		b[random.IntN(len(b))] ^= 1 << random.IntN(8)
		check.Equal(t, intactFours(b, seed), 0)
	}
}
