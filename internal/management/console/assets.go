package console

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
)

//go:embed static templates
var files embed.FS

type assets struct {
	static string // where the static files are served, which changes when they do
	pages  map[string]*template.Template
}

// readAssets cannot fail on files that the tests have passed, since they are in the binary.
func readAssets() *assets {
	sum := sha256.New()
	_ = fs.WalkDir(files, "static", func(name string, _ fs.DirEntry, _ error) error {
		content, _ := files.ReadFile(name) // none for a directory
		_, err := sum.Write(content)
		return err
	})
	a := &assets{static: fmt.Sprintf("%sstatic/%x/", root, sum.Sum(nil)[:6]), pages: map[string]*template.Template{}}
	shared := template.Must(template.New("").Funcs(formats()).Funcs(template.FuncMap{"padded": padded}).ParseFS(files, "templates/shared/*.html"))
	names, _ := fs.Glob(files, "templates/*.html")
	for _, name := range names {
		a.pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return a
}

func (c *console) serveAsset(w http.ResponseWriter, r *http.Request) {
	name := "static/" + r.PathValue("file")
	if info, err := fs.Stat(files, name); err != nil || info.IsDir() {
		http.NotFound(w, r)
		return
	}
	if strings.HasPrefix(r.URL.Path, c.assets().static) {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, name)
}
