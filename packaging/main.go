// Packaging builds the release files into ./dist: an archive for each platform,
// and a .deb for each Linux one. Run it from the root of a checkout:
//
//	go run ./packaging [OS/ARCH...]
//
// With -notices DIR it writes only the licence notices, for the container image.
package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/version"
)

// nfpm is pinned here and not in go.mod, which programs that embed Leveret inherit.
const nfpm = "github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0"

const program = "./cmd/leveret"

type platform struct{ system, arch string }

var released = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64"}

func parsePlatform(text string) (platform, error) {
	system, arch, ok := strings.Cut(text, "/")
	if !ok {
		return platform{}, errors.New("a platform is written OS/ARCH, such as linux/amd64")
	}
	return platform{system, arch}, nil
}

func (p platform) environment() []string {
	return []string{"CGO_ENABLED=0", "GOOS=" + p.system, "GOARCH=" + p.arch}
}

func main() {
	log.SetFlags(0)
	noticesDir := flag.String("notices", "", "only write the licence notices for this machine's platform, into this `directory`")
	flag.Parse()
	if *noticesDir != "" {
		if err := writeNotices(*noticesDir, platform{runtime.GOOS, runtime.GOARCH}); err != nil {
			log.Fatal(err)
		}
		return
	}
	targets := flag.Args()
	if len(targets) == 0 {
		targets = released
	}
	for _, target := range targets {
		if err := build(target); err != nil {
			log.Fatalf("%s: %v", target, err)
		}
	}
}

func build(target string) error {
	p, err := parsePlatform(target)
	if err != nil {
		return err
	}
	stage, err := os.MkdirTemp("", "leveret-package")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(stage) }() // it is only a temporary directory
	name := fmt.Sprintf("leveret_%s_%s_%s", version.Number, p.system, p.arch)
	root := filepath.Join(stage, name)
	if err := gather(root, p); err != nil {
		return err
	}
	err = goCommand(p.environment(),
		"build", "-trimpath", "-buildvcs=auto", "-ldflags=-s -w", "-o", root+string(filepath.Separator), program).Run()
	if err != nil {
		return err
	}
	if p.system == "windows" {
		return writeArchive(name+".zip", os.DirFS(stage), packZip)
	}
	if err := writeArchive(name+".tar.gz", os.DirFS(stage), packTar); err != nil || p.system != "linux" {
		return err
	}
	command := goCommand([]string{"PACKAGE_ROOT=" + root, "PACKAGE_ARCH=" + p.arch, "PACKAGE_VERSION=" + version.Number},
		"run", nfpm, "package", "--config", "packaging/debian/nfpm.yaml", "--packager", "deb", "--target", "dist")
	command.Stdout = os.Stdout
	return command.Run()
}

// gather puts the manual and the licence notices where the binary will go.
func gather(root string, p platform) error {
	readme, err := os.ReadFile("README.md")
	if err != nil {
		return fmt.Errorf("run this from the root of a checkout: %w", err)
	}
	return errors.Join(
		os.CopyFS(filepath.Join(root, "docs"), os.DirFS("docs")),
		os.WriteFile(filepath.Join(root, "README.md"), readme, 0o644),
		writeNotices(root, p),
	)
}

func goCommand(environment []string, args ...string) *exec.Cmd {
	command := exec.Command("go", args...)
	command.Env, command.Stderr = append(os.Environ(), environment...), os.Stderr
	return command
}

func writeArchive(name string, files fs.FS, pack func(io.Writer, fs.FS) error) error {
	if err := os.MkdirAll("dist", 0o755); err != nil {
		return err
	}
	f, err := os.Create(filepath.Join("dist", name))
	if err != nil {
		return err
	}
	log.Println("writing", f.Name())
	return errors.Join(pack(f, files), f.Close())
}

func packZip(w io.Writer, files fs.FS) error {
	archive := zip.NewWriter(w)
	return errors.Join(archive.AddFS(files), archive.Close())
}

func packTar(w io.Writer, files fs.FS) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	return errors.Join(archive.AddFS(files), archive.Close(), compressed.Close())
}
