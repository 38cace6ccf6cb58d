package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// nfpm is run as a tool, so that its dependencies stay out of this module.
const nfpm = "github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0"

//go:embed nfpm.yaml
var nfpmConfig []byte

// debianVersion sorts as version does. To dpkg, "~" marks a pre-release and "-" a revision.
func debianVersion(version string) string {
	return strings.ReplaceAll(strings.Replace(strings.TrimPrefix(version, "v"), "-", "~", 1), "-", ".")
}

// writeDebian writes the Debian package for an architecture.
func (r release) writeDebian(ctx context.Context, arch string, from sources) error {
	files, err := debianContents(from)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "belay-deb")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := layOut(filepath.Join(dir, "root"), files, r.time); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "nfpm.yaml"), nfpmConfig, 0o600); err != nil {
		return err
	}
	version := debianVersion(r.version)
	env := []string{
		"VERSION=" + version, "ARCH=" + arch, fmt.Sprint("SOURCE_DATE_EPOCH=", r.time.Unix()),
		"GOOS=", "GOARCH=", // nfpm itself is for this machine
	}
	if _, err := output(ctx, dir, env, "go", "run", nfpm, "package", "--target", "belay.deb"); err != nil {
		return err
	}
	deb, err := os.ReadFile(filepath.Join(dir, "belay.deb"))
	if err != nil {
		return err
	}
	return r.write(fmt.Sprintf("belay_%s_%s.deb", version, arch), func(w io.Writer) error {
		_, err := w.Write(deb)
		return err
	})
}

// layOut writes files below root. Their modes and times, which nfpm copies, do
// not depend on the umask or the clock.
func layOut(root string, files []file, at time.Time) error {
	modes := map[string]fs.FileMode{}
	for _, f := range files {
		path := filepath.Join(root, f.path)
		modes[path] = fs.FileMode(f.mode)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, f.data, 0o600); err != nil {
			return err
		}
	}
	return filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return errors.Join(os.Chmod(path, cmp.Or(modes[path], 0o755)), os.Chtimes(path, at, at))
	})
}
