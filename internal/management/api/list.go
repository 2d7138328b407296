package api

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/pattern"
	"github.com/leveret-mq/leveret/internal/management/budget"
)

const (
	defaultPageSize = 100
	maxPageSize     = 500
)

// A listing is objects that are cheap to name and dearer to describe. Only
// those of the page that is asked for are described.
type listing[O, Row any] struct {
	objects  []O // in the default order; they are reordered in place
	name     func(O) string
	describe func(O) Row
}

// A selection is what a query leaves of a listing.
type selection[O, Row any] struct {
	listing[O, Row]
	view projection
	// complete, unless nil, adds to a row what is too dear to sort by.
	complete func(O, *Row) error
	// The JSON around the list, if it is a page.
	before, after string
}

// list sends rows that are already made. name is what ?name= filters by, or nil.
func list[Row any](r *request, rows []Row, name func(Row) string) error {
	return listing[Row, Row]{rows, name, func(row Row) Row { return row }}.send(r)
}

// send encodes the whole answer first. It is for objects that were made for
// this request, whose memory the budget could not tell from their number.
func (l listing[O, Row]) send(r *request) error {
	s, err := l.choose(r)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := s.write(&text); err != nil {
		return err
	}
	return writeEncoded(r.w, http.StatusOK, text.Bytes())
}

// stream describes each row as the client reads, so a long list holds neither a
// lock nor its JSON. It is for objects that only point to what the broker has anyway.
func (l listing[O, Row]) stream(r *request) error {
	s, err := l.choose(r)
	if err != nil {
		return err
	}
	return s.stream(r)
}

func (s selection[O, Row]) stream(r *request) error {
	return r.streamJSON(budget.SizeOf(s.objects), func(w io.Writer) error {
		out := bufio.NewWriterSize(w, budget.Chunk)
		if err := s.write(out); err != nil {
			return err
		}
		return out.Flush()
	})
}

// choose filters, sorts and pages as the query asks.
func (l listing[O, Row]) choose(r *request) (s selection[O, Row], err error) {
	query := r.URL.Query()
	page, size, err := parsePage(query)
	if err != nil {
		return s, err
	}
	total := len(l.objects)
	if err := l.filter(r); err != nil {
		return s, err
	}
	view := newProjection(reflect.TypeFor[Row](), query.Get("columns"))
	if err := l.sort(r, view); err != nil {
		return s, err
	}
	s = selection[O, Row]{listing: l, view: view}
	if page == 0 {
		return s, nil
	}
	filtered := len(l.objects)
	pages := (filtered + size - 1) / size
	if page > max(pages, 1) {
		return s, &refusal{http.StatusBadRequest, "page_out_of_range", fmt.Sprintf("Page out of range, page: %d page size: %d, len: %d", page, size, filtered)}
	}
	s.objects = slices.Clone(l.objects[(page-1)*size : min(page*size, filtered)]) // which lets go of the other pages
	s.before = `{"items":`
	s.after = fmt.Sprintf(`,"filtered_count":%d,"item_count":%d,"page":%d,"page_count":%d,"page_size":%d,"total_count":%d}`,
		filtered, len(s.objects), page, pages, size, total)
	return s, nil
}

// parsePage returns page 0 for the whole list.
func parsePage(query url.Values) (page, size int, err error) {
	if query.Get("page") == "" {
		return 0, defaultPageSize, nil
	}
	page, pageErr := strconv.Atoi(query.Get("page"))
	size, sizeErr := strconv.Atoi(cmp.Or(query.Get("page_size"), strconv.Itoa(defaultPageSize)))
	switch {
	case pageErr != nil || sizeErr != nil:
		return 0, 0, badRequest("page and page_size must be whole numbers")
	case page < 1 || size < 1 || size > maxPageSize:
		return 0, 0, &refusal{http.StatusBadRequest, "invalid_pagination_parameters",
			fmt.Sprintf("Invalid pagination parameters: pages count from 1, and hold from 1 to %d items", maxPageSize)}
	}
	return page, size, nil
}

func (l *listing[O, Row]) filter(r *request) error {
	text := r.URL.Query().Get("name")
	if text == "" {
		return nil
	}
	if l.name == nil {
		return badRequest("these objects have no name to filter by")
	}
	isRegexp, err := r.option("use_regex")
	if err != nil {
		return err
	}
	if !isRegexp {
		text = regexp.QuoteMeta(text)
	}
	wanted, err := pattern.Compile("(?i)" + text)
	if err != nil {
		return badRequest("invalid name filter %s: %v", fault.Quote(text), err)
	}
	kept := l.objects[:0]
	for _, o := range l.objects {
		if err := r.Context().Err(); err != nil {
			return err
		}
		matched, err := wanted.Try(l.name(o))
		if err != nil {
			return badRequest("invalid name filter %s: %v", fault.Quote(text), err)
		}
		if matched {
			kept = append(kept, o)
		}
	}
	l.objects = kept
	return nil
}

func (l *listing[O, Row]) sort(r *request, view projection) error {
	switch by := r.URL.Query().Get("sort"); {
	case by == "":
	case by == "name" && l.name != nil:
		sortBy(l.objects, func(o O) sortKey { return sortKey{text: l.name(o)} })
	default:
		path := strings.Split(by, ".")
		sortBy(l.objects, func(o O) sortKey { return view.sortKey(l.describe(o), path) })
	}
	reverse, err := r.option("sort_reverse")
	if reverse {
		slices.Reverse(l.objects)
	}
	return err
}

// sortBy reads each key once, since figures move, and keeps the order of equals.
func sortBy[O any](objects []O, key func(O) sortKey) {
	type keyed struct {
		sortKey
		place  int
		object O
	}
	all := make([]keyed, len(objects))
	for i, o := range objects {
		all[i] = keyed{key(o), i, o}
	}
	slices.SortFunc(all, func(a, b keyed) int { return cmp.Or(a.compare(b.sortKey), a.place-b.place) })
	for i := range all {
		objects[i] = all[i].object
	}
}

// write encodes the rows one at a time. out must be a buffer, which keeps a failure for the next Write.
func (s selection[O, Row]) write(out io.Writer) error {
	_, _ = io.WriteString(out, s.before+"[")
	for i, o := range s.objects {
		row := s.describe(o)
		if s.complete != nil {
			if err := s.complete(o, &row); err != nil {
				return err
			}
		}
		text, err := s.view.encode(row)
		if err != nil {
			return err
		}
		if i > 0 {
			_, _ = io.WriteString(out, ",")
		}
		if _, err := out.Write(text); err != nil {
			return err
		}
	}
	_, err := io.WriteString(out, "]"+s.after)
	return err
}

// gather joins the parts of several wholes.
func gather[Whole, Part any](wholes []Whole, parts func(Whole) []Part) (all []Part) {
	if len(wholes) == 1 { // the usual case, with no copy
		return parts(wholes[0])
	}
	for _, whole := range wholes {
		all = append(all, parts(whole)...)
	}
	return all
}
