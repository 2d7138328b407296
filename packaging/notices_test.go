package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

var linux = platform{"linux", "amd64"}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	check.OK(t, err)
	return string(text)
}

func requireTexts(t *testing.T, notices string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(notices, text) {
			t.Errorf("the notices lack %q", text)
		}
	}
}

func TestAllThatIsReleasedHasALicence(t *testing.T) {
	t.Chdir("..")
	read(t, "go.mod") // so that the test cache sees a new dependency
	for _, target := range released {
		p, err := parsePlatform(target)
		check.OK(t, err)
		root := t.TempDir()
		check.OK(t, gather(root, p))
		notices := read(t, root, noticesName)
		requireTexts(t, notices, "\nGo 1.", "\ngo.etcd.io/raft/v3 v3.", "--- LICENSE-SQLITE ---", "--- NOTICE ---",
			strings.TrimSpace(read(t, "internal/management/console/static/lib/uPlot.LICENSE")), "--- dagre.min.js.LEGAL.txt ---")
		check.Equal(t, strings.Contains(notices, "chromedp"), false) // only tests use it
	}
}

// enterProgram makes a module that links example.com/used, with these files besides, and changes to it.
func enterProgram(t *testing.T, files map[string]string) {
	t.Helper()
	tree := fstest.MapFS{
		"go.mod":                       {Data: []byte("module example.com/program\ngo 1.26\nrequire example.com/used v1.2.3\nreplace example.com/used => ./used\n")},
		"cmd/leveret/main.go":          {Data: []byte("package main\nimport (\n\"embed\"\n_ \"example.com/used/copied\"\n)\n//go:embed static\nvar _ embed.FS\n")},
		"cmd/leveret/static/own.js":    {},
		"used/go.mod":                  {Data: []byte("module example.com/used\n")},
		"used/copied/check_license.go": {Data: []byte("package copied\n")},
	}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	dir := t.TempDir()
	check.OK(t, os.CopyFS(dir, tree))
	t.Chdir(dir)
}

func TestNoticesHaveTheLicencesOfLinkedPackagesOnly(t *testing.T) {
	enterProgram(t, map[string]string{
		"used/COPYING": "the module's terms", "used/NOTICE.md": "its notice",
		"used/copied/LICENSE.txt": "the copied code's terms", "used/other/LICENSE": "unlinked terms",
		"cmd/leveret/static/lib/plot-ext.min.js": "", "cmd/leveret/static/lib/plot.LICENSE": "the library's terms",
	})
	check.OK(t, writeNotices(".", linux))
	notices := read(t, noticesName)
	requireTexts(t, notices, "example.com/used v1.2.3", "the module's terms", "its notice", "the copied code's terms", "the library's terms", "The Go Authors")
	check.Equal(t, strings.Contains(notices, "unlinked terms"), false)
}

func TestAModuleWithoutALicenceStopsTheBuild(t *testing.T) {
	enterProgram(t, map[string]string{"used/NOTICE": "no licence"})
	check.Mentions(t, writeNotices(".", linux), "example.com/used v1.2.3", "no licence file")
}

func TestABundledLibraryWithoutALicenceStopsTheBuild(t *testing.T) {
	enterProgram(t, map[string]string{"used/LICENSE": "terms", "cmd/leveret/static/lib/plot.min.js": ""})
	check.Mentions(t, writeNotices(".", linux), "plot, in the web console", "no licence file")
}
