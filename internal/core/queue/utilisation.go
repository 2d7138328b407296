package queue

import "math"

// utilisationHalfLife is in milliseconds.
const utilisationHalfLife = 2000

// A utilisation is a moving average of the time in which a queue could deliver at once.
// It is brought up to date only when that changes, so a steady flow costs nothing.
type utilisation struct {
	since  int64
	lost   float32 // the average, as of since, of the share of time that it was held up
	heldUp bool
}

// heldUp reports whether messages wait because no consumer has room.
func (q *Queue) heldUp() bool {
	return len(q.turns) == 0 && q.consumers.count > 0 && q.log.Ready() > 0 && q.stream == nil
}

func (u *utilisation) set(heldUp bool, now int64) {
	*u = utilisation{max(now, u.since), float32(u.lostAt(now)), heldUp}
}

func (u *utilisation) lostAt(now int64) float64 {
	if now <= u.since {
		return float64(u.lost)
	}
	kept := math.Exp2(float64(u.since-now) / utilisationHalfLife)
	lost := float64(u.lost) * kept
	if u.heldUp {
		lost += 1 - kept
	}
	return lost
}

// at is rounded, so that it does reach 0 and 1.
func (u *utilisation) at(now int64) float64 { return math.Round(1000*(1-u.lostAt(now))) / 1000 }
