package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/belay/belay/test/rig/harness"
)

func newRelease(t *testing.T) release {
	return release{stamp: stamp{"v1.2.3-rc.1", time.Unix(1767323045, 0)}, out: t.TempDir(), sums: map[string][]byte{}}
}

// sketch is the repository's real files, with text for programs.
func sketch() sources {
	bin := fstest.MapFS{}
	for _, name := range append([]string{"nats-server"}, programs...) {
		bin[name] = &fstest.MapFile{Data: []byte("program " + name)}
	}
	return sources{repo: os.DirFS(harness.Root()), bin: bin}
}

func packed(t *testing.T) fs.FS {
	r := newRelease(t)
	for _, target := range targets[:2] {
		harness.Must(t, r.writeArchive(target, sketch()))
	}
	harness.Must(t, r.writeSums())
	return os.DirFS(r.out)
}

func read(t *testing.T, from fs.FS, name string) []byte {
	t.Helper()
	data, err := fs.ReadFile(from, name)
	harness.Must(t, err)
	return data
}

func untar(t *testing.T, data []byte) fstest.MapFS {
	zip, err := gzip.NewReader(bytes.NewReader(data))
	harness.Must(t, err)
	files, archive := fstest.MapFS{}, tar.NewReader(zip)
	for {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		harness.Must(t, err)
		data, err := io.ReadAll(archive)
		harness.Must(t, err)
		files[strings.TrimPrefix(h.Name, "./")] = &fstest.MapFile{Data: data, Mode: h.FileInfo().Mode()}
	}
}

func wantExecutable(t *testing.T, files fstest.MapFS, path string) {
	t.Helper()
	if f := files[path]; f == nil || f.Mode != 0o755 || string(f.Data) != "program "+filepath.Base(path) {
		t.Errorf("%s is %+v", path, f)
	}
}

func TestChecksumsAreRightAndRepeat(t *testing.T) {
	dist, want := packed(t), ""
	for _, name := range []string{"belay_1.2.3-rc.1_darwin_arm64.tar.gz", "belay_1.2.3-rc.1_linux_amd64.tar.gz"} {
		want += fmt.Sprintf("%x  %s\n", sha256.Sum256(read(t, dist, name)), name)
	}
	for _, dist := range []fs.FS{dist, packed(t)} {
		if got := string(read(t, dist, "SHA256SUMS")); got != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	}
}

func TestArchivesHaveTheirSystemsService(t *testing.T) {
	dist := packed(t)
	for system, service := range map[string]string{"linux_amd64": "systemd/user/belay.service", "darwin_arm64": "launchd/io.github.belay.belay.plist"} {
		top := "belay_1.2.3-rc.1_" + system
		files := untar(t, read(t, dist, top+".tar.gz"))
		for _, name := range programs {
			wantExecutable(t, files, top+"/bin/"+name)
		}
		for _, name := range []string{"deploy/" + service, "LICENSE", "docs/install.md", "completions/zsh/_belay"} {
			if len(read(t, files, top+"/"+name)) == 0 {
				t.Errorf("%s is empty", name)
			}
		}
	}
}

func TestPackagesUnitsRunItsPrograms(t *testing.T) {
	contents, err := debianContents(sketch())
	harness.Must(t, err)
	files, units := fstest.MapFS{}, 0
	for _, f := range contents {
		files[f.path] = &fstest.MapFile{Data: f.data, Mode: fs.FileMode(f.mode)}
	}
	for name, f := range files {
		if m := regexp.MustCompile(`(?m)^ExecStart=/(\S+)`).FindSubmatch(f.Data); m != nil && strings.HasSuffix(name, ".service") {
			wantExecutable(t, files, string(m[1]))
			units++
		}
	}
	if units != 4 {
		t.Errorf("it has %d units", units)
	}
}

func TestAMissingFileLeavesNoArchive(t *testing.T) {
	r := newRelease(t)
	err := r.writeArchive(targets[0], sources{repo: fstest.MapFS{}, bin: fstest.MapFS{}})
	if left, _ := os.ReadDir(r.out); err == nil || !strings.Contains(err.Error(), "no LICENSE") || len(left) > 0 {
		t.Errorf("got %v, and %v", err, left)
	}
}

func TestChooseTargets(t *testing.T) {
	for list, want := range map[string]string{
		"":                                       "[linux/amd64 darwin/arm64 linux/arm64 darwin/amd64]",
		"darwin/amd64, linux/arm64,darwin/amd64": "[darwin/amd64 linux/arm64]",
		"linux/amd64,linux":                      "[]",
	} {
		if got, err := chooseTargets(list); fmt.Sprint(got) != want || (err != nil) != (want == "[]") {
			t.Errorf("%q: got %v, %v", list, got, err)
		}
	}
}

// `go install …@version` refuses a module that has either.
func TestModuleHasNoReplaceOrExclude(t *testing.T) {
	if line := regexp.MustCompile(`(?m)^\s*(replace|exclude)\b.*`).Find(read(t, os.DirFS(harness.Root()), "go.mod")); line != nil {
		t.Errorf("go.mod has %q", line)
	}
}
