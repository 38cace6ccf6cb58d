//go:build interop

package realagents_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/rig/harness"
)

// zipped is an archive with one member, which is a mebibyte that cannot be compressed.
func zipped(t *testing.T, member string) []byte {
	noise := make([]byte, 1<<20)
	_, err := rand.NewChaCha8([32]byte{}).Read(noise)
	harness.Must(t, err)
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	f, err := w.Create(member)
	harness.Must(t, err)
	_, err = f.Write(noise)
	harness.Must(t, err)
	harness.Must(t, w.Close())
	return archive.Bytes()
}

var placedAt = regexp.MustCompile(`bytes\) is at (\S+)\]`)

// checksum has a tool read each file whose path the model was told, and repeats the result.
func checksum(r mockmodel.Request) mockmodel.Reply {
	if len(r.Results) > 0 {
		return mockmodel.Say(r.Results[0])
	}
	command := "sha256sum /dev/null"
	for _, m := range placedAt.FindAllStringSubmatch(r.Text(), -1) {
		command += " " + m[1]
	}
	return calling(r.Shell(command))
}

func TestFilesReachAToolIntact(t *testing.T) {
	onStage(t, "", func(s *stage) {
		s.model.Register("checksum", checksum)
		harness.Must(s, exec.Command("git", "init", "-q", s.Workspace).Run())
		args := []string{"run", "-s", "s", "--yes", "Check these [mock:checksum]"}
		var digests []string
		for name, data := range map[string][]byte{
			"Q3 figures.xlsx": zipped(s.T, "xl/worksheets/sheet1.xml"),
			"figures.csv":     bytes.Repeat([]byte("north,1200\r\n"), 100_000),
			"source.zip":      zipped(s.T, "main.go"),
			"report.pdf":      fmt.Appendf(nil, "%%PDF-1.4\n1 0 obj\n<<>>\nstream\n%s\nendstream\nendobj\n%%%%EOF\n", zipped(s.T, "page")),
		} {
			path := filepath.Join(s.Dir, name)
			harness.Must(s, os.WriteFile(path, data, 0o600))
			args = append(args, "--attach", path)
			digests = append(digests, events.BlobOf(data).SHA256)
		}
		s.belay(args...).Want(0, digests...)
		for _, r := range s.model.Requests() {
			// The agents' own instructions and tools take about a tenth of one file.
			if len(r.Body) > 256<<10 {
				s.Errorf("request %d has %d bytes", r.Number, len(r.Body))
			}
			s.Logf("request %d has %d bytes", r.Number, len(r.Body))
		}
		status, err := exec.Command("git", "-C", s.Workspace, "status", "--porcelain").Output()
		if err != nil || strings.Contains(string(status), ".belay") {
			s.Errorf("git sees %q: %v", status, err)
		}
	})
}
