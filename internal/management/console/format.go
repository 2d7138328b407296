package console

import (
	"fmt"
	"hash/fnv"
	"html/template"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
)

// formats are the functions of the templates. None returns HTML, so all is escaped.
func formats() template.FuncMap {
	return template.FuncMap{
		"link": link, "at": at[string], "id": rowID, "count": count, "plural": plural, "rate": rate, "size": size,
		"ago": ago, "stamp": stamp, "span": span, "pairs": pairsOf, "exchange": exchangeLabel, "join": strings.Join,
	}
}

func count(n int) string { return humanize.Comma(int64(n)) }

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(n) + " " + noun
}

func rate(perSecond float64) string {
	if math.Abs(perSecond) < 10 {
		return strconv.FormatFloat(math.Round(perSecond*10)/10, 'f', -1, 64) + "/s"
	}
	return count(int(math.Round(perSecond))) + "/s"
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func inUnit(value float64, unit string) string {
	switch {
	case math.IsNaN(value):
		return "–"
	case unit == "rate":
		return rate(value)
	case unit == "bytes":
		return size(int64(value))
	case unit == "ms":
		return fmt.Sprintf("%.2f ms", value)
	}
	return count(int(value))
}

// span rounds a duration to its two largest units.
func span(d time.Duration) string {
	units := []struct {
		size time.Duration
		name string
	}{{24 * time.Hour, "d"}, {time.Hour, "h"}, {time.Minute, "min"}, {time.Second, "s"}, {time.Millisecond, "ms"}}
	for i, u := range units[:len(units)-1] {
		if d >= u.size {
			text := fmt.Sprintf("%d %s", d/u.size, u.name)
			if next := units[i+1]; d%u.size >= next.size {
				text += fmt.Sprintf(" %d %s", d%u.size/next.size, next.name)
			}
			return text
		}
	}
	return fmt.Sprintf("%d ms", d.Milliseconds())
}

func ago(t time.Time) string { return humanize.Time(t) }

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// exchangeLabel gives the default exchange something to click on.
func exchangeLabel(name string) string {
	if name == "" {
		return "(default)"
	}
	return name
}

// rowID lets an update find a row that has moved.
func rowID(names ...string) string {
	sum := fnv.New64a()
	for _, name := range names {
		fmt.Fprintf(sum, "%d:%s", len(name), name)
	}
	return "r" + strconv.FormatUint(sum.Sum64(), 36)
}

// A pair is a name and a value to show.
type pair struct{ Name, Value string }

func pairsOf(t field.Table) (pairs []pair) {
	for name, value := range t.All() {
		pairs = append(pairs, pair{field.JSONText(name), shownValue(value)})
	}
	return pairs
}

func quote(name string) string { return fault.Quote(name) }

func byName[T interface{ Name() string }](a, b T) int { return strings.Compare(a.Name(), b.Name()) }
