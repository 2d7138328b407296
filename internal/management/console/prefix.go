package console

import (
	"bytes"
	"net/http"
	"strings"

	"github.com/leveret-mq/leveret/internal/management/forwarded"
)

// Inside the console, every address begins with root. The prefix under which
// a proxy serves it can differ with each request, so it is added on the way out.

func (v *visit) prefix() string { return forwarded.ClientOf(v.r).Prefix }

// outside returns an address as the browser must see it. One of another site stays as it is.
func outside(prefix, address string) string {
	if strings.HasPrefix(address, root) {
		return prefix + address
	}
	return address
}

// linkAttributes are those in which templates put an address.
var linkAttributes = []string{"href", "src", "action", "hx-get", "hx-post"}

// prefixLinks changes a rendered page. It cannot touch a user's text, in which templates escape every quote.
func (v *visit) prefixLinks(html *bytes.Buffer) {
	prefix := v.prefix()
	if prefix == "" {
		return
	}
	var pairs []string
	for _, name := range linkAttributes {
		pairs = append(pairs, name+`="`+root, name+`="`+prefix+root)
	}
	*html = *bytes.NewBufferString(strings.NewReplacer(pairs...).Replace(html.String()))
}

// A prefixedRedirects covers those that package http makes by itself, too.
type prefixedRedirects struct {
	http.ResponseWriter
	prefix string
}

func (w prefixedRedirects) WriteHeader(status int) {
	if to := w.Header().Get("Location"); to != "" {
		w.Header().Set("Location", outside(w.prefix, to))
	}
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap is for [http.ResponseController].
func (w prefixedRedirects) Unwrap() http.ResponseWriter { return w.ResponseWriter }
