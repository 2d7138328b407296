package meter

import "testing"

const epoch = 1_000_000 * window

func TestRateFollowsRecentEventsAndTotalKeepsAll(t *testing.T) {
	var m Meter
	for ms := int64(0); ms < 10_000; ms += 10 {
		m.Add(Acked, 3, epoch+ms)
	}
	for _, c := range []struct {
		at   int64
		want Figure
	}{
		{10_000, Figure{3000, 300}},
		{12_499, Figure{3000, 300}},
		{12_500, Figure{3000, 150}},
		{15_000, Figure{3000, 0}},
		{60_000, Figure{3000, 0}},
	} {
		if got := m.Read(epoch + c.at)[Acked]; got != c.want {
			t.Errorf("after %d ms: %+v, want %+v", c.at, got, c.want)
		}
	}
}

func TestABurstEveryFiveSecondsGivesASteadyRate(t *testing.T) {
	for _, phase := range []int64{0, 700, 2480, 4990} { // the last two straddle a window's end
		var m Meter
		for ms := range int64(60_000) {
			if ms >= phase && (ms-phase)%5000 < 50 {
				m.Add(Published, 1, epoch+ms)
			}
			if ms >= 10_000 && ms%37 == 0 {
				if rate := m.Read(epoch + ms)[Published].Rate; rate != 10 {
					t.Fatalf("with bursts from %d ms on, the rate at %d ms is %v, want 10", phase, ms, rate)
				}
			}
		}
	}
}

func TestRateHoldsWhereTheTotalPassesFourBillion(t *testing.T) {
	var m Meter
	m.counter(Acked).total = 1<<32 - 20
	m.Add(Acked, 50, epoch)
	if got, want := m.Read(epoch + window)[Acked], (Figure{1<<32 + 30, 10}); got != want {
		t.Errorf("%+v, want %+v", got, want)
	}
}

func TestAbsorbingKeepsOldEventsOutOfTheRate(t *testing.T) {
	var sum, old, fresh Meter
	old.Add(Published, 1000, epoch)
	fresh.Add(Published, 50, epoch+10*window)
	now := int64(epoch + 11*window)
	sum.Absorb(&old, now)
	sum.Absorb(&fresh, now)
	sum.Absorb(nil, now)
	if got, want := sum.Read(now)[Published], (Figure{1050, 10}); got != want {
		t.Errorf("%+v, want %+v", got, want)
	}
}

func TestAClockSetBackLosesNothing(t *testing.T) {
	var m Meter
	m.Add(Acked, 1, epoch)
	m.Add(Acked, 1, epoch-10*window)
	if got := m.Read(epoch - 10*window)[Acked]; got.Total != 2 || got.Rate < 0 {
		t.Errorf("%+v, want a total of 2 and no negative rate", got)
	}
}
