package console

import "slices"

// best keeps the first few of many values, in memory for twice that many.
type best[T any] struct {
	limit int
	order func(a, b T) int

	kept []T
	seen int
	full bool // then kept[limit-1] is the one to beat
}

func (b *best[T]) add(value T) {
	if b.seen++; b.full && b.order(value, b.kept[b.limit-1]) >= 0 {
		return
	}
	if b.kept = append(b.kept, value); len(b.kept) >= 2*b.limit {
		b.trim()
	}
}

// trim returns the values that are kept, in order.
func (b *best[T]) trim() []T {
	slices.SortFunc(b.kept, b.order)
	if len(b.kept) >= b.limit {
		b.kept, b.full = b.kept[:b.limit], true
	}
	return b.kept
}
