package console

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func checkPage(t *testing.T, page *httptest.ResponseRecorder, has []string, lacks ...string) {
	t.Helper()
	text := page.Body.String()
	for _, part := range has {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in %s", part, text)
		}
	}
	for _, part := range lacks {
		if strings.Contains(text, part) {
			t.Fatalf("%q is in %s", part, text)
		}
	}
}

func withStream(t *testing.T) *visitor {
	v := newRig(t).signedIn("guest")
	made := v.post("stream/new", "vhost", "/", "name", "s", "x-max-age", "2h", "x-deduplication-window", "60000")
	check.Equal(t, made.Code, http.StatusSeeOther)
	for _, body := range []string{"apple", "pear", "apple pie"} {
		v.post("publish", "vhost", "/", "key", "s", "body", body)
	}
	return v
}

func TestAStreamsPageHasItsOffsetsAndRetention(t *testing.T) {
	v := withStream(t)
	v.post("offset/edit", "vhost", "/", "name", "s", "consumer", "<billing>", "offset", "1")
	checkPage(t, v.get("queue", "vhost", "/", "name", "s"),
		[]string{"Last offset<b>2</b>", "lag<b>2</b>", "Messages go after 2", "dropped 0 duplicates", "&lt;billing&gt;</span>", `offset=1&amp;vhost=%2F">1</a>`}, "Push only", "data-withheld")

	v.addUser("ann", "management")
	check.OK(t, v.Admin.SetPermission("ann", "/", auth.Patterns{}))
	ann := v.signedIn("ann")
	checkPage(t, ann.get("queue", "vhost", "/", "name", "s"), []string{"Last offset<b>2</b>"}, `id="offsets"`)
	check.Equal(t, ann.post("offset/delete", "vhost", "/", "name", "s", "consumer", "<billing>").Code, http.StatusForbidden)

	v.post("offset/delete", "vhost", "/", "name", "s", "consumer", "<billing>")
	checkPage(t, v.get("queue", "vhost", "/", "name", "s"), []string{"Stored offsets <small>0</small>"})
}

func TestAStreamIsBrowsedAndSearchedFromAnOffset(t *testing.T) {
	v := withStream(t)
	from := func(offset string, more ...string) *httptest.ResponseRecorder {
		return v.get("queue/messages", append(more, "vhost", "/", "name", "s", "offset", offset)...)
	}
	checkPage(t, from(""), []string{"Offset 0", "Offset 2"})
	checkPage(t, from("1"), []string{"Offset 1", "Offset 2"}, "Offset 0", "Found")
	checkPage(t, from("1", "text", "apple"), []string{"Offset 2", "Found 1 message among 2"}, "Offset 0")
	checkPage(t, from("next"), []string{"no messages from there on"})
	checkPage(t, from("soon"), []string{"is not first, last", `value="soon"`})
}
