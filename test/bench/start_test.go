package bench

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

// starts are those of one program.
type starts struct {
	program string
	took    samples
	// resident is the most, in MB, and own the most that was not the program file's.
	resident, own float64
}

// install copies a program. Most of a process's resident memory is its file's pages,
// and how many of them the kernel maps depends on how the file was written.
func install(b *testing.B, program string) *starts {
	data, err := os.ReadFile(program)
	harness.Must(b, err)
	path := filepath.Join(b.TempDir(), "belay")
	harness.Must(b, os.WriteFile(path, data, 0o755))
	return &starts{program: path}
}

func (s *starts) start(b *testing.B) {
	belay := harness.New(b, "")
	belay.Program = s.program
	cmd := belay.Command("up", "--listen", "127.0.0.1:0")
	out, in, err := os.Pipe()
	harness.Must(b, err)
	defer out.Close()
	cmd.Stdout = in
	began := time.Now()
	p := harness.Start(b, cmd)
	defer p.Kill()
	in.Close()
	if line, _ := bufio.NewReader(out).ReadString('\n'); !strings.Contains(line, "Belay is up") {
		b.Fatalf("it said %q", line)
	}
	s.took = append(s.took, time.Since(began))
	s.resident = max(s.resident, harness.Memory(cmd.Process.Pid, "VmHWM"))
	s.own = max(s.own, harness.Memory(cmd.Process.Pid, "RssAnon"))
}

// BenchmarkStart is `belay up` on an empty folder, in turns with the last release.
func BenchmarkStart(b *testing.B) {
	now := install(b, harness.Program(b, "./cmd/belay"))
	old := install(b, testbed.BuildRelease(b).Belay)
	for b.Loop() {
		for range 20 {
			now.start(b)
			old.start(b)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(now.took.percentile(50), "p50-ms")
	b.ReportMetric(now.took.percentile(100), "slowest-ms")
	b.ReportMetric(now.resident, "most-resident-MB")
	b.ReportMetric(now.took.percentile(50)/old.took.percentile(50), "p50/release")
	b.ReportMetric(now.resident/old.resident, "resident/release")
	b.ReportMetric(now.own, "most-own-MB")
	b.ReportMetric(now.own/old.own, "own/release")
}
