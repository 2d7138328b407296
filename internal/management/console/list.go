package console

import (
	"cmp"
	"iter"
	"maps"
	"net/url"
	"strconv"
	"strings"
)

const pageSize = 50

// A list is the search, order and page that an address asks for.
type list struct {
	path  string
	query url.Values
	words []string
	// partial is set if the user knows of virtual hosts whose objects the list may not show.
	partial bool

	Search, VHost, Sort string
	VHosts              []string // to choose from
	Descending          bool
	Page, Total         int
}

func (v *visit) newList() *list {
	l := &list{path: v.r.URL.Path, query: v.r.URL.Query(), Search: v.get("q"), VHost: v.get("vhost"), VHosts: vhostNames(v.visibleVHosts())}
	l.words = strings.Fields(strings.ToLower(l.Search))
	l.Sort, l.Descending = strings.CutPrefix(cmp.Or(v.get("sort"), "name"), "-")
	page, _ := strconv.ParseInt(v.get("page"), 10, 24) // anything else is the first page, or the last
	l.Page = max(int(page), 1)
	return l
}

// newScopedList is for objects that a user sees only with a permission in their virtual host.
func (v *visit) newScopedList() *list {
	l := v.newList()
	l.partial = l.VHost == "" && (len(l.VHosts) == 0 || len(l.VHosts) < len(v.as.WatchedVHosts()))
	return l
}

// An entry is an object with what it is sorted by: a number, then two texts.
type entry[T any] struct {
	object       T
	number       float64
	name, within string
}

// pageOf returns the rows of the list's page. Only those are described.
func pageOf[T, Row any](l *list, entries iter.Seq[entry[T]], describe func(T) Row) []Row {
	first := topK[entry[T]]{limit: l.Page * pageSize, order: func(a, b entry[T]) int {
		order := cmp.Compare(a.number, b.number)
		if l.Descending && order != 0 {
			return -order
		} else if order != 0 {
			return order
		}
		order = cmp.Or(strings.Compare(a.name, b.name), strings.Compare(a.within, b.within))
		if l.Descending && l.Sort == "name" {
			return -order
		}
		return order
	}}
	for e := range entries {
		first.add(e)
	}
	l.Total = first.seen
	l.Page = min(l.Page, l.Pages())
	var rows []Row
	for _, e := range first.from((l.Page - 1) * pageSize) {
		rows = append(rows, describe(e.object))
	}
	return rows
}

// entriesOf yields the objects that enter accepts.
func entriesOf[T any](objects []T, enter func(T) (entry[T], bool)) iter.Seq[entry[T]] {
	return func(yield func(entry[T]) bool) {
		for _, o := range objects {
			if e, ok := enter(o); ok && !yield(e) {
				return
			}
		}
	}
}

func same[T any](row T) T { return row }

// A table is a page of a list.
type table[Row any] struct {
	*list
	Rows []Row
	// Editable says whether the user may add and change its objects.
	Editable bool
}

// Pages is at least one.
func (l *list) Pages() int { return max((l.Total+pageSize-1)/pageSize, 1) }

// First and Last number the rows shown.
func (l *list) First() int { return (l.Page-1)*pageSize + 1 }
func (l *list) Last() int  { return min(l.Page*pageSize, l.Total) }

// Several reports whether rows need to name their virtual host.
func (l *list) Several() bool { return l.VHost == "" && len(l.VHosts) > 1 }

func (l *list) with(name, value string) string {
	query := maps.Clone(l.query)
	query.Del("page")
	query.Set(name, value)
	return l.path + "?" + query.Encode()
}

// Turn returns the address of the page that is some way from this one, or "" if this is as far as it goes.
func (l *list) Turn(by int) string {
	if to := min(max(l.Page+by, 1), l.Pages()); to != l.Page {
		return l.with("page", strconv.Itoa(to))
	}
	return ""
}

// A heading sorts by its column.
type heading struct{ Key, Label, Link, Order string }

// Heading starts with names from A, and numbers from the largest.
func (l *list) Heading(key, label string) heading {
	h, descend := heading{Key: key, Label: label}, key != "name"
	if l.Sort == key {
		h.Order, descend = "ascending", !l.Descending
		if l.Descending {
			h.Order = "descending"
		}
	}
	if descend {
		key = "-" + key
	}
	h.Link = l.with("sort", key)
	return h
}
