package alarm

import (
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestDeclarationsStopAfterPublishesAndSoonerUnderASmallLimit(t *testing.T) {
	for mib, percent := range map[int64]int64{16: 61, 128: 61, 256: 63, 470: 70, 1 << 20: 70} {
		limit := mib << 20
		check.Equal(t, exhaustedAt(limit)/(limit/100), percent)
		check.Equal(t, exhaustedAt(limit) > Watermark(limit), true)
	}
}
