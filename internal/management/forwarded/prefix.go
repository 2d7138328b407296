package forwarded

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
)

// maxPrefix is low because every link of a page repeats the prefix.
const maxPrefix = 128

// plainPath has only characters that need no escape in a path, a cookie or HTML.
var plainPath = regexp.MustCompile(`^(/[\w.~-]+)+$`)

// ParsePrefix returns a path prefix with a slash at its start and none at its end, or "" for none.
func ParsePrefix(text string) (string, error) {
	if text == "" || text == "/" {
		return "", nil
	}
	prefix := "/" + strings.TrimSuffix(strings.TrimPrefix(text, "/"), "/")
	if len(prefix) > maxPrefix || !plainPath.MatchString(prefix) || path.Clean(prefix) != prefix {
		return "", fmt.Errorf("%s is not a path such as /mq, of at most %d letters, digits and characters of /._~-", fault.Quote(text), maxPrefix)
	}
	return prefix, nil
}

// cutPrefix changes a request that is the caller's own copy. A path that lacks the prefix
// stays as it is, for probes, local commands, and proxies that have cut it already.
func cutPrefix(r *http.Request, prefix string) {
	cut := func(path string) (rest string, found bool) {
		rest, found = strings.CutPrefix(path, prefix)
		return cmp.Or(rest, "/"), found && (rest == "" || rest[0] == '/')
	}
	// The path as it was sent must stay so, or a %2F in a name would become a slash.
	sent, found := cut(cmp.Or(r.URL.RawPath, r.URL.EscapedPath()))
	if prefix == "" || !found {
		return
	}
	u := *r.URL
	u.Path, _ = cut(u.Path)
	if u.RawPath != "" {
		u.RawPath = sent
	}
	r.URL, r.RequestURI = &u, u.RequestURI()
}
