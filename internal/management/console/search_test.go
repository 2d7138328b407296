package console

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"html"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/proptest"
)

// withMessages returns guest, who has published some bodies to the queue "q".
func withMessages(t *testing.T, bodies ...string) *visitor {
	v := newRig(t).signedIn("guest")
	v.post("queue/new", "vhost", "/", "name", "q")
	for _, body := range bodies {
		v.post("publish", "vhost", "/", "key", "q", "body", body)
	}
	return v
}

// offered returns the addresses that a search for "a" links to, by the ids of the links.
func (v *visitor) offered() map[string]string {
	links := map[string]string{}
	page := v.get("queue/messages", "vhost", "/", "name", "q", "text", "a").Body.String()
	for _, m := range regexp.MustCompile(`<a id="([a-z]+)-all"[^>]* href="([^"]*)"`).FindAllStringSubmatch(page, -1) {
		links[m[1]] = html.UnescapeString(m[2])
	}
	return links
}

func (r *rig) depth() int { return r.Hosts.Find("/").FindQueue("q").Stats().Messages }

func TestAnActionKeepsToTheMatchesThatWereCounted(t *testing.T) {
	v := withMessages(t, "a1", "b", "a2")
	links := v.offered()
	check.Equal(t, v.send(http.MethodPost, links["republish"], "").Code, http.StatusSeeOther)
	check.Equal(t, v.depth(), 5)

	archive := v.send(http.MethodGet, links["download"], "").Body.Bytes()
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	check.OK(t, err)
	check.Equal(t, len(files.File), 4)

	check.Equal(t, v.send(http.MethodPost, links["delete"], "").Code, http.StatusSeeOther)
	again := v.send(http.MethodPost, links["delete"], "").Body.String()
	check.Equal(t, strings.Contains(again, "Deleted 0 messages. 2 had left"), true)
	check.Equal(t, v.depth(), 3)

	for _, damaged := range []string{strings.Replace(links["delete"], "text=a", "text=", 1), strings.Replace(links["delete"], "matches=2", "", 1)} {
		check.Equal(t, v.send(http.MethodPost, damaged, "").Code, http.StatusBadRequest)
	}
	check.Equal(t, v.depth(), 3)
}

func TestMatchesAreActedOnOnlyWithTheRight(t *testing.T) {
	guest := withMessages(t, "a")
	links := guest.offered()
	guest.addUser("ann", "management")
	ann := guest.signedIn("ann")

	check.OK(t, guest.Admin.SetPermission("ann", "/", auth.Patterns{auth.Read: ".*"}))
	check.Equal(t, ann.offered(), map[string]string{"download": links["download"], "delete": links["delete"]})
	for v, want := range map[*visitor]bool{ann: true, guest: false} {
		check.Equal(t, strings.Contains(v.get("topology", "vhost", "/").Body.String(), `id="publishing" hidden`), want)
	}
	check.Equal(t, ann.send(http.MethodPost, links["move"], "origin=true").Code, http.StatusForbidden)
	ann.send(http.MethodPost, links["republish"], "")

	check.OK(t, guest.Admin.SetPermission("ann", "/", auth.Patterns{}))
	check.Equal(t, ann.send(http.MethodGet, links["download"], "").Code, http.StatusForbidden)
	check.Equal(t, ann.send(http.MethodPost, links["delete"], "").Code, http.StatusForbidden)
	check.Equal(t, guest.depth(), 1)
}

func TestAStreamsMatchesAreNotOfferedForRemoval(t *testing.T) {
	v := newRig(t).signedIn("guest")
	v.act(func(c *session.Connection, vh *topology.VHost) error {
		return check.Err(c.In(vh).DeclareQueue(spec.Queue{Name: "q", Durable: true, Arguments: field.Table(nil).Append("x-queue-type", field.String("stream"))}))
	})
	v.post("publish", "vhost", "/", "key", "q", "body", "a", "persistent", "true")
	check.Equal(t, slices.Sorted(maps.Keys(v.offered())), []string{"download", "republish"})

	open := regexp.MustCompile(`class="open" href="([^"]*)"`).FindStringSubmatch(v.get("queue/messages", "vhost", "/", "name", "q").Body.String())
	page := v.send(http.MethodGet, html.UnescapeString(open[1]), "").Header().Get("Location")
	check.Equal(t, v.send(http.MethodGet, page, "").Code, http.StatusOK)
}

func TestARefusedSearchKeepsItsForm(t *testing.T) {
	page := withMessages(t).get("queue/messages", "vhost", "/", "name", "q", "text", "typed", "since", "yesterday")
	check.Equal(t, page.Code, http.StatusBadRequest)
	for _, text := range []string{`value="typed"`, "Since must be a time"} {
		check.Equal(t, strings.Contains(page.Body.String(), text), true)
	}
}

func TestJSONIsIndentedAsPackageJSONDoes(t *testing.T) {
	var value func(t *rapid.T, depth int) string
	value = func(t *rapid.T, depth int) string {
		kind := rapid.IntRange(0, 2).Draw(t, "kind")
		if depth == 4 || depth > 0 && kind == 0 {
			return rapid.SampledFrom([]string{`-1.5e+3`, `null`, `""`, `"a\\"`, `"\",:[} é"`}).Draw(t, "scalar")
		}
		var items []string
		for range rapid.IntRange(0, 3).Draw(t, "items") {
			items = append(items, badge(kind == 1, `"k:" : `)+value(t, depth+1))
		}
		if kind == 1 {
			return "{" + strings.Join(items, ",") + "\n}"
		}
		return "[ " + strings.Join(items, " ,\t") + "]"
	}
	proptest.Check(t, func(t *rapid.T) {
		content := []byte(value(t, 0))
		var want bytes.Buffer
		if err := json.Indent(&want, content, "", "  "); err != nil {
			t.Fatal(err)
		}
		shown := func(size int) (text string) {
			for _, token := range jsonTokens(content, size) {
				text += token.Text
			}
			return text
		}
		if got := shown(len(content)); got != want.String() {
			t.Fatalf("got %s, want %s", got, &want)
		}
		if got := shown(rapid.IntRange(0, len(content)).Draw(t, "cut")); !strings.HasPrefix(want.String(), got) {
			t.Fatalf("got %s, which does not begin %s", got, &want)
		}
	})
}

func TestALargeBodyIsShownWhole(t *testing.T) {
	lines := strings.Repeat("  \"ü\",\n", 30_000)
	for _, content := range []string{lines, "[\n" + lines + "  1\n]"} {
		var shown strings.Builder
		b := readable([]byte(content), onOwnPage)
		for _, token := range b.Tokens {
			shown.WriteString(token.Text)
		}
		check.Equal(t, shown.String() == content, true)
		check.Equal(t, b.Tokens[len(b.Tokens)-1].Class, "block")
	}
}
