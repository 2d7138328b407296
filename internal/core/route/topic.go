package route

import (
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/field"
)

// topic matches the routing key's words against patterns, in which "*" is one
// word and "#" is any number. Dots separate words. The empty key has no words,
// but an empty word beside a dot is one.
type topic[T comparable] struct {
	root node[T]
}

// A node of the trie stands for the pattern that leads to it. Every node but the root has a binding or a
// child. Most have just one, so the first of each is in the node, and it takes 48 bytes.
type node[T comparable] struct {
	word      string
	first     *node[T]
	firstSort wordSort
	bound     bool
	to        T // if bound
	more      *branch[T]
}

// A branch has a node's other children and bindings.
type branch[T comparable] struct {
	wild    [literal]*node[T] // by sort
	literal index[string, *node[T]]
	bound   bag[T]
}

// A wordSort says what a word of a pattern matches.
type wordSort uint8

const (
	star wordSort = iota
	hash
	literal
)

func sortOf(word string) wordSort {
	switch word {
	case "*":
		return star
	case "#":
		return hash
	}
	return literal
}

func (*topic[T]) Check(string, field.Table) error { return nil }

func (t *topic[T]) Add(key string, _ field.Table, to T) {
	n := &t.root
	for more := key != ""; more; {
		var word string
		word, key, more = strings.Cut(key, ".")
		child := n.child(word)
		if child == nil {
			child = &node[T]{word: word}
			n.link(child)
		}
		n = child
	}
	if n.bound {
		n.branch().bound.add(to)
	} else {
		n.bound, n.to = true, to
	}
}

func (t *topic[T]) Remove(key string, _ field.Table, to T) { t.root.remove(key, key != "", to) }

// remove follows the rest of a pattern, if there is more of it.
func (n *node[T]) remove(rest string, more bool, to T) {
	var none T
	switch {
	case more:
		word, rest, more := strings.Cut(rest, ".")
		if c := n.child(word); c != nil {
			c.remove(rest, more, to)
			if !c.bound && c.first == nil && c.more == nil {
				n.unlink(c)
			}
		}
	case n.bound && n.to == to:
		n.bound, n.to = false, none
	case n.more != nil:
		n.more.bound.remove(to)
	}
	if b := n.more; b != nil && b.wild == [literal]*node[T]{} && len(b.literal.entries) == 0 && b.bound.empty() {
		n.more = nil
	}
}

func (n *node[T]) branch() *branch[T] {
	if n.more == nil {
		n.more = new(branch[T])
	}
	return n.more
}

// child follows a word of a pattern.
func (n *node[T]) child(word string) *node[T] {
	switch sort := sortOf(word); {
	case sort != literal:
		return n.wild(sort)
	case n.first != nil && n.first.word == word:
		return n.first
	case n.more != nil:
		return n.more.literal.entries[word]
	}
	return nil
}

func (n *node[T]) wild(sort wordSort) *node[T] {
	switch {
	case n.firstSort == sort && n.first != nil:
		return n.first
	case n.more != nil:
		return n.more.wild[sort]
	}
	return nil
}

func (n *node[T]) link(child *node[T]) {
	switch sort := sortOf(child.word); {
	case n.first == nil:
		n.first, n.firstSort = child, sort
	case sort != literal:
		n.branch().wild[sort] = child
	default:
		n.branch().literal.put(child.word, child)
	}
}

func (n *node[T]) unlink(child *node[T]) {
	switch sort := sortOf(child.word); {
	case child == n.first:
		n.first, n.firstSort = nil, 0
	case sort != literal:
		n.more.wild[sort] = nil
	default:
		n.more.literal.delete(child.word)
	}
}

func (n *node[T]) appendBound(out []T) []T {
	if n.bound {
		out = append(out, n.to)
	}
	if n.more != nil {
		out = append(out, n.more.bound.items...)
	}
	return out
}

// fewNodes is how many nodes of each sort Match can follow without allocating.
const fewNodes = 16

// Match follows every pattern at once, a word at a time. No node is visited
// twice for one word, so patterns such as "#.a.#.a.#" cost at most words times
// nodes, where backtracking would take exponential time.
func (t *topic[T]) Match(in *Input, out []T) []T {
	var room [3][fewNodes]*node[T]
	// A node in active matches the words so far. So does a "#" node, and it
	// goes on matching whatever follows, so those gather in hashes.
	active, next := append(room[0][:0], &t.root), room[1][:0]
	hashes := nodeSet[T]{list: room[2][:0]}
	rest, more := in.Key, len(in.Key) > 0
	for {
		for _, n := range active {
			for h := n.wild(hash); h != nil && !hashes.has(h); h = h.wild(hash) {
				hashes = hashes.with(h)
			}
		}
		if !more || len(active)+len(hashes.list) == 0 {
			break
		}
		end := 0
		for end < len(rest) && rest[end] != '.' { // words are too short for bytes.Cut to pay
			end++
		}
		word := rest[:end]
		rest, more = rest[min(end+1, len(rest)):], end < len(rest)
		next = advance(next[:0], active, word)
		next = advance(next, hashes.list, word)
		active, next = next, active
	}
	for _, n := range active {
		out = n.appendBound(out)
	}
	for _, n := range hashes.list {
		out = n.appendBound(out)
	}
	return out
}

// advance appends the children that take exactly this word of a routing key. A
// child has one parent, so it cannot be appended twice.
func advance[T comparable](next, parents []*node[T], word []byte) []*node[T] {
	for _, n := range parents {
		if child := n.wild(star); child != nil {
			next = append(next, child)
		}
		if n.firstSort == literal && n.first != nil && n.first.word == string(word) {
			next = append(next, n.first)
		} else if n.more != nil {
			if child := n.more.literal.entries[string(word)]; child != nil {
				next = append(next, child)
			}
		}
	}
	return next
}

// A nodeSet is passed by value, which lets its list stay on Match's stack.
type nodeSet[T comparable] struct {
	list   []*node[T]
	beyond map[*node[T]]bool // those after the first fewNodes
}

func (s nodeSet[T]) has(n *node[T]) bool {
	return slices.Contains(s.list[:min(len(s.list), fewNodes)], n) || s.beyond[n]
}

func (s nodeSet[T]) with(n *node[T]) nodeSet[T] {
	if len(s.list) == fewNodes {
		s.beyond = make(map[*node[T]]bool)
	}
	if s.beyond != nil {
		s.beyond[n] = true
	}
	s.list = append(s.list, n)
	return s
}
