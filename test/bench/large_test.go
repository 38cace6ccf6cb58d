package bench

import (
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

var largeMB = flag.Int("large", 100, "the `megabytes` of a turn in BenchmarkLargeTurn")

// peak is the most memory that a process has had since the last call.
func peak(pid int) float64 {
	mb := harness.Memory(pid, "VmHWM")
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0) // otherwise the peak only stays higher
	return mb
}

// command runs one with its output thrown away, and returns its peak memory. It
// samples that, because what wait4 reports begins at the size of this process.
func command(b *testing.B, belay *harness.Belay, args ...string) (mb float64) {
	cmd := belay.Command(args...)
	harness.Must(b, cmd.Start())
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for tick := time.Tick(5 * time.Millisecond); ; {
		select {
		case err := <-ended:
			harness.Must(b, err)
			return mb
		case <-tick:
			mb = max(mb, harness.Memory(cmd.Process.Pid, "VmHWM"))
		}
	}
}

func download(b *testing.B, belay *harness.Belay, path string) {
	info := belay.Info()
	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, info.URL+path, nil)
	harness.Must(b, err)
	request.Header.Set("Authorization", "Bearer "+info.Token)
	response, err := http.DefaultClient.Do(request)
	harness.Must(b, err)
	defer response.Body.Close()
	if size, err := io.Copy(io.Discard, response.Body); err != nil || size < int64(*largeMB)*1e6 {
		b.Fatalf("%s has %d bytes: %v", path, size, err)
	}
}

// BenchmarkLargeTurn is the peak memory of each program at each step of a large
// turn's life. `up` starts afresh for each.
func BenchmarkLargeTurn(b *testing.B) {
	for _, kind := range []string{"calls", "text"} {
		b.Run(kind, func(b *testing.B) {
			for b.Loop() {
				largeTurn(b, fmt.Sprintf("[%s %d 20000]", kind, *largeMB*50))
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func largeTurn(b *testing.B, prompt string) {
	belay := harness.Up(b, "")
	var table string
	step := func(name string, do func() (commandMB float64)) {
		began := time.Now()
		commandMB := do()
		took := time.Since(began)
		var runnerMB float64
		for pid := range belay.Up.Runners() {
			runnerMB = max(runnerMB, peak(pid))
		}
		upMB := peak(belay.Up.Cmd.Process.Pid)
		table += fmt.Sprintf("%s: %.2f s, up %.0f MB, runner %.0f, command %.0f; ", name, took.Seconds(), upMB, runnerMB, commandMB)
		b.ReportMetric(max(upMB, runnerMB, commandMB), name+"-MB")
		belay.Up.Stop()
		belay.Start()
	}
	run := func(name string, args ...string) {
		step(name, func() float64 { return command(b, belay, args...) })
	}
	belay.Run("run", "-s", "small", "--id", "a", "hello").Want(0)
	run("small-receipt", "receipt", "small", "a")
	run("run", "run", "-s", "s", "--id", "a", prompt)
	run("receipt", "receipt", "s", "a")
	run("replay", "replay", "s")
	run("export", "export", "s")
	run("export-jsonl", "export", "s", "--format", "jsonl")
	step("history", func() float64 {
		download(b, belay, "/v1/sessions/s/history")
		return 0
	})
	step("fork-and-prime", func() float64 {
		return max(command(b, belay, "fork", "s", "child"), command(b, belay, "run", "-s", "child", "hello"))
	})
	b.Log(table)
}

// onDisk is the size of a stopped Belay's streams.
func onDisk(b *testing.B, belay *harness.Belay) (size int64) {
	harness.Must(b, filepath.WalkDir(belay.Data, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".blk" {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += info.Size()
		}
		return err
	}))
	return size
}

// BenchmarkDisk is what a turn adds to the store, against the size of its output.
func BenchmarkDisk(b *testing.B) {
	for _, c := range []struct {
		name, prompt string
		size         float64
	}{
		{"log-100KB", "[grow 100000 1000 10]", 100_000},
		{"log-200KB", "[grow 200000 1000 10]", 200_000},
		{"slow-text", "[slow 530 20]", 2012},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				belay := harness.Up(b, "")
				belay.Run("run", "-s", "s", "hello").Want(0)
				belay.Up.Stop()
				before := onDisk(b, belay)
				belay.Start()
				belay.Run("run", "-s", "s", c.prompt).Want(0)
				belay.Up.Stop()
				b.ReportMetric(float64(onDisk(b, belay)-before)/c.size, "x-its-size")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkFairTurns times a turn in a new session, agent's start included, with the
// default limits: while one user has 24 turns at gates, or 300 of two seconds.
func BenchmarkFairTurns(b *testing.B) {
	for _, c := range []struct {
		name, prompt string
		turns        int
	}{{"gates", "[ask] ls", 24}, {"flood", "[slow 1 2000]", 300}} {
		b.Run(c.name, func(b *testing.B) {
			local := harness.Up(b, "").Client()
			hello := func(user string) (took samples) {
				as := local.As(events.Principal{User: user, Role: events.Driver})
				for range 10 {
					s, err := as.Open(b.Context(), events.Spec{})
					harness.Must(b, err)
					took.time(b, 1, turnOf(s))
				}
				return took
			}
			base := hello("route:early")
			flooder := local.As(events.Principal{User: "route:flood", Role: events.Driver})
			harness.Must(b, each(c.turns, 16, func(int) error {
				s, err := flooder.Open(b.Context(), events.Spec{})
				if err == nil {
					_, err = s.Submit(b.Context(), client.Input{Text: c.prompt})
				}
				return err
			}))
			var got samples
			for b.Loop() {
				got = append(got, hello("route:other")...)
			}
			report(b, "turn", got, base)
		})
	}
}
