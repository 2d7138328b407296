package fault_test

import (
	"fmt"
	"testing"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestATallyIsBoundedAndLosesNoCount(t *testing.T) {
	var step, sum fault.Tally
	step.Add("never", 0)
	for i := range 30 {
		step.Add(fmt.Sprint(i%15), 1)
	}
	sum.Merge(step)
	sum.Merge(step)
	check.Equal(t, fmt.Sprint(sum), "[{0 4} {1 4} {2 4} {3 4} {4 4} {5 4} {6 4} {7 4} {8 4} {9 4} {other reasons 20}]")
}
