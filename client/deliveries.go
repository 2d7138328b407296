package client

import (
	"iter"
	"sync"
)

// deliveries wait in order. They are kept in blocks that all consumers share, so
// a busy consumer allocates no room, and an idle one holds none.
type deliveries struct {
	first, last *block // none is empty
	count       int
}

const blockSize = 16

type block struct {
	next       *block
	start, end int // the rest of room is zero
	room       [blockSize]Delivery
}

var blocks = sync.Pool{New: func() any { return new(block) }}

// add returns a zero delivery at the end.
func (q *deliveries) add() *Delivery {
	if q.last == nil || q.last.end == blockSize {
		b := blocks.Get().(*block)
		q.join(b, b)
	}
	q.count++
	q.last.end++
	return &q.last.room[q.last.end-1]
}

func (q *deliveries) join(first, last *block) {
	if q.last == nil {
		q.first = first
	} else {
		q.last.next = first
	}
	q.last = last
}

// addAll moves the others to the end. A few are copied, so that blocks are about half full at least.
func (q *deliveries) addAll(others *deliveries) {
	if q.count == 0 || others.count >= blockSize {
		q.join(others.first, others.last)
		q.count += others.count
		*others = deliveries{}
	}
	var one [1]Delivery
	for others.take(one[:]) > 0 {
		*q.add() = one[0]
	}
}

// take moves the oldest into a slice, and returns how many.
func (q *deliveries) take(into []Delivery) (taken int) {
	for taken < len(into) && q.first != nil {
		b := q.first
		n := copy(into[taken:], b.room[b.start:b.end])
		clear(b.room[b.start:][:n])
		taken += n
		b.start += n
		if b.start == b.end {
			q.first = b.next
			b.next, b.start, b.end = nil, 0, 0
			blocks.Put(b)
		}
	}
	if q.first == nil {
		q.last = nil
	}
	q.count -= taken
	return taken
}

func (q *deliveries) all() iter.Seq[*Delivery] {
	return func(yield func(*Delivery) bool) {
		for b := q.first; b != nil; b = b.next {
			for i := b.start; i < b.end; i++ {
				if !yield(&b.room[i]) {
					return
				}
			}
		}
	}
}
