package pubsub

import (
	"strings"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/durable"
)

// A node stands for a topic, by the levels that lead to it. Every node but the root has a message or a child.
type node struct {
	parent   *node
	level    string
	children map[string]*node

	message message.Message // nil if nothing is retained here
	row     durable.Row
}

// find returns the node of a routing key, or nil.
func (n *node) find(key string) *node {
	for level := range strings.SplitSeq(key, ".") {
		if n = n.children[level]; n == nil {
			return nil
		}
	}
	return n
}

// grow is find that makes what is missing, and says how many nodes that was.
func (n *node) grow(key string) (leaf *node, made int) {
	for level := range strings.SplitSeq(key, ".") {
		child := n.children[level]
		if child == nil {
			if n.children == nil {
				n.children = map[string]*node{}
			}
			child = &node{parent: n, level: strings.Clone(level)}
			n.children[child.level] = child
			made++
		}
		n = child
	}
	return n, made
}

// prune removes the node, and those above it, for as long as they have nothing. It returns how many went.
func (n *node) prune() (removed int) {
	for ; n.parent != nil && n.message == nil && len(n.children) == 0; n = n.parent {
		delete(n.parent.children, n.level)
		removed++
	}
	return removed
}

// collect appends the nodes with a message whose keys match the rest of a pattern.
func (n *node) collect(found []*node, pattern string) []*node {
	level, rest, more := strings.Cut(pattern, ".")
	visit := func(child *node) {
		switch {
		case level == "#":
			found = child.collect(found, level)
		case more:
			found = child.collect(found, rest)
		case child.message != nil:
			found = append(found, child)
		}
	}
	if level != "+" && level != "#" {
		if child := n.children[level]; child != nil {
			visit(child)
		}
		return found
	}
	if level == "#" && n.message != nil {
		found = append(found, n)
	}
	for _, child := range n.children {
		if n.parent != nil || !strings.HasPrefix(child.level, "$") {
			visit(child)
		}
	}
	return found
}

// all appends every node with a message.
func (n *node) all(found []*node) []*node {
	for _, child := range n.children {
		found = child.collect(found, "#")
	}
	return found
}
