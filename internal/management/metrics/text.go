package metrics

import (
	"io"
	"strconv"
)

// A kind is the type of a family of metrics.
type kind string

const (
	gauge     kind = "gauge"
	counter   kind = "counter"
	histogram kind = "histogram"
)

// A family is the series that share a name. Its help has no backslash or line end, so it needs no escapes.
type family struct {
	name string
	kind kind
	help string
}

type label struct{ name, value string }

// A textWriter writes Prometheus's text format a line at a time. The client library
// cannot: it builds every series in memory first.
type textWriter struct {
	out io.Writer
	// nameOf returns the name that a family has in this scrape, or "" if it is left out.
	nameOf func(family string) string
	last   string // the family of the last sample
	name   string // and what nameOf said of it
	line   []byte
	err    error // the first; nothing is written after it
}

func (w *textWriter) gauge(name, help string, value int64) {
	w.sample(family{name, gauge, help}, float64(value))
}

func (w *textWriter) flag(name, help string, on bool) {
	w.sample(family{name, gauge, help}, oneIf(on))
}

func oneIf(on bool) float64 {
	if on {
		return 1
	}
	return 0
}

// sample writes one series. Those of a family must follow one another.
func (w *textWriter) sample(f family, value float64, labels ...label) {
	w.part(f, "", value, labels...)
}

// part writes a series whose name is its family's and a suffix, as a histogram's are.
func (w *textWriter) part(f family, suffix string, value float64, labels ...label) {
	first := f.name != w.last
	if first {
		w.last, w.name = f.name, w.nameOf(f.name)
	}
	if w.err != nil || w.name == "" {
		return
	}
	line := w.line[:0]
	if first {
		line = append(line, "# HELP "+w.name+" "+f.help+"\n# TYPE "+w.name+" "+string(f.kind)+"\n"...)
	}
	line = append(append(line, w.name...), suffix...)
	separator := byte('{')
	for _, l := range labels {
		line = append(append(line, separator), l.name...)
		line = appendQuoted(append(line, '='), l.value)
		separator = ','
	}
	if len(labels) > 0 {
		line = append(line, '}')
	}
	line = strconv.AppendFloat(append(line, ' '), value, 'g', -1, 64)
	line = append(line, '\n')
	w.line = line // for the next sample to reuse
	_, w.err = w.out.Write(line)
}

// appendQuoted has the format's three escapes. The broker's names are UTF-8, which is all else that a value needs.
func appendQuoted(line []byte, value string) []byte {
	line = append(line, '"')
	for i := range len(value) {
		switch c := value[i]; c {
		case '\\', '"':
			line = append(line, '\\', c)
		case '\n':
			line = append(line, '\\', 'n')
		default:
			line = append(line, c)
		}
	}
	return append(line, '"')
}
