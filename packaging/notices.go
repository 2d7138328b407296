package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// noticesName is the file's name in archives, packages and the image.
const noticesName = "THIRD-PARTY-NOTICES.txt"

var (
	// licenceName matches LICENSE, COPYING.txt, LICENSE-MIT and htmx.LICENSE.
	licenceName = regexp.MustCompile(`(?i)(^|[.-])((un)?licen[cs]e|copying)([._-]|$)`)
	// noticeName matches what goes with a licence and is none itself.
	noticeName = regexp.MustCompile(`(?i)(^|\.)(notice|patents|copyright|legal)(\.|$)`)
	sourceName = regexp.MustCompile(`\.(go|sh|py|js|css|s|c|h)$`)
)

// A linkedPackage is what `go list` says of a package in the binary.
type linkedPackage struct {
	Dir, Root  string
	EmbedFiles []string
	Module     *struct { // nil in the standard library
		Path, Version, Dir string
		Main               bool
	}
}

// A work is something of others that is in the binary: Go, a module, or a library of the console.
type work struct {
	dir   string
	files []string // its licences and notices, relative to dir
}

// works are by title.
type works map[string]*work

// writeNotices writes the licences and notices of all that the binary links on a platform.
func writeNotices(dir string, p platform) error {
	found, err := findWorks(p)
	if err != nil {
		return err
	}
	text, err := found.text()
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, noticesName), text, 0o644)
}

// findWorks asks the go command, with the build's own settings, so that no list can go stale.
func findWorks(p platform) (works, error) {
	listing, err := goCommand(p.environment(), "list", "-deps", "-json=Dir,Root,EmbedFiles,Module", program).Output()
	if err != nil {
		return nil, fmt.Errorf("listing the packages of %s: %w", program, err)
	}
	goVersion, err := goCommand(nil, "env", "GOVERSION").Output()
	if err != nil {
		return nil, err
	}
	found := works{}
	for packages := json.NewDecoder(bytes.NewReader(listing)); packages.More(); {
		var linked linkedPackage
		if err := packages.Decode(&linked); err != nil {
			return nil, err
		}
		switch module := linked.Module; {
		case module == nil:
			err = found.at("Go "+strings.TrimSpace(strings.TrimPrefix(string(goVersion), "go")), linked.Root).addPackage(linked.Dir)
		case module.Main:
			found.addBundled(linked)
		default:
			err = found.at(module.Path+" "+module.Version, module.Dir).addPackage(linked.Dir)
		}
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (all works) at(title, dir string) *work {
	if all[title] == nil {
		all[title] = &work{dir: dir}
	}
	return all[title]
}

// addPackage looks from a package up to its module's root, since code that a module has copied keeps its own licence.
func (w *work) addPackage(dir string) error {
	within, err := filepath.Rel(w.dir, dir)
	if err != nil {
		return err
	}
	for ; ; within = filepath.Dir(within) {
		entries, err := os.ReadDir(filepath.Join(w.dir, within))
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if !entry.IsDir() {
				w.addIfNotice(path.Join(filepath.ToSlash(within), entry.Name()))
			}
		}
		if within == "." {
			return nil
		}
	}
}

// addBundled takes the embedded files in a directory named lib as others' work. The first word of a file's name is its library.
func (all works) addBundled(linked linkedPackage) {
	for _, file := range linked.EmbedFiles {
		dir, name, bundled := strings.Cut("/"+file, "/lib/")
		if bundled && name != "README.md" {
			library, _, _ := strings.Cut(strings.NewReplacer("-", ".", "/", ".").Replace(name), ".")
			all.at(library+", in the web console", filepath.Join(linked.Dir, dir, "lib")).addIfNotice(name)
		}
	}
}

func (w *work) addIfNotice(file string) {
	name := path.Base(file)
	isNotice := (licenceName.MatchString(name) || noticeName.MatchString(name)) && !sourceName.MatchString(name)
	if isNotice && !slices.Contains(w.files, file) {
		w.files = append(w.files, file)
	}
}

// text fails if any work has no licence, since it may then not be passed on.
func (all works) text() ([]byte, error) {
	var out bytes.Buffer
	titles := slices.Sorted(maps.Keys(all))
	fmt.Fprintf(&out, "The leveret binary contains these works of others. Their licences and notices follow.\n\n  %s\n", strings.Join(titles, "\n  "))
	for _, title := range titles {
		w := all[title]
		if !slices.ContainsFunc(w.files, func(file string) bool { return licenceName.MatchString(path.Base(file)) }) {
			return nil, fmt.Errorf("%s is in the binary, but has no licence file in %s", title, w.dir)
		}
		fmt.Fprintf(&out, "\n%[1]s\n%[2]s\n%[1]s\n", strings.Repeat("=", 80), title)
		written := map[string]bool{} // Go repeats its licence in each module that it vendors
		for _, file := range slices.Sorted(slices.Values(w.files)) {
			text, err := os.ReadFile(filepath.Join(w.dir, file))
			if err != nil {
				return nil, err
			}
			if !written[string(text)] {
				written[string(text)] = true
				fmt.Fprintf(&out, "\n--- %s ---\n\n%s\n", file, bytes.TrimRight(text, "\r\n"))
			}
		}
	}
	return out.Bytes(), nil
}
