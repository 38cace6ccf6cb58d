// Command release builds Belay's archives and Debian packages, and their
// checksums. Run it from the repository:
//
//	go run ./deploy/release
//
// The same sources, version and Go toolchain give the same bytes.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

func main() {
	out := flag.String("out", "dist", "write to this `folder`")
	version := flag.String("version", "", "the `version`, such as v1.2.3 (default from git)")
	only := flag.String("target", "", "build only these `systems`, such as linux/amd64,darwin/arm64 (default all)")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	var err error
	if flag.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q; see -help", flag.Arg(0))
	} else {
		err = run(ctx, *out, *version, *only)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out, version, only string) error {
	chosen, err := chooseTargets(only)
	if err != nil {
		return err
	}
	root, err := output(ctx, "", nil, "go", "list", "-m", "-f", "{{.Dir}}", module)
	if err != nil {
		return fmt.Errorf("run this from Belay's repository: %w", err)
	}
	stamp, err := newStamp(ctx, root, version)
	if err != nil {
		return err
	}
	r := release{root: root, out: out, stamp: stamp, sums: map[string][]byte{}}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	for _, t := range chosen {
		fmt.Fprintf(os.Stderr, "Building %s for %s.\n", r.version, t)
		if err := r.make(ctx, t); err != nil {
			return fmt.Errorf("%s: %w", t, err)
		}
	}
	return r.writeSums()
}

// release is one run's work.
type release struct {
	stamp
	root, out string
	sums      map[string][]byte // by file name
}

func (r release) make(ctx context.Context, t target) error {
	bin, err := os.MkdirTemp("", "belay-release")
	if err != nil {
		return err
	}
	defer os.RemoveAll(bin)
	if err := t.build(ctx, r.root, r.version, bin); err != nil {
		return err
	}
	notices, err := t.notices(ctx, r.root)
	if err != nil {
		return err
	}
	from := sources{repo: os.DirFS(r.root), bin: os.DirFS(bin), notices: notices}
	if err := r.writeArchive(t, from); err != nil || t.os != "linux" {
		return err
	}
	return r.writeDebian(ctx, t.arch, from)
}

func (r release) writeArchive(t target, from sources) error {
	name := fmt.Sprintf("belay_%s_%s_%s", strings.TrimPrefix(r.version, "v"), t.os, t.arch)
	files, err := archiveContents(from, t, name)
	if err != nil {
		return err
	}
	return r.write(name+".tar.gz", func(w io.Writer) error { return writeTarGz(w, files, r.time) })
}

// write leaves a whole file or none.
func (r release) write(name string, fill func(io.Writer) error) error {
	path := filepath.Join(r.out, name)
	f, err := os.Create(path + ".partial")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	sum := sha256.New()
	if err := errors.Join(fill(io.MultiWriter(f, sum)), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	r.sums[name] = sum.Sum(nil)
	fmt.Println(path)
	return nil
}

func (r release) writeSums() error {
	return r.write("SHA256SUMS", func(w io.Writer) error {
		for _, name := range slices.Sorted(maps.Keys(r.sums)) {
			if _, err := fmt.Fprintf(w, "%x  %s\n", r.sums[name], name); err != nil {
				return err
			}
		}
		return nil
	})
}
