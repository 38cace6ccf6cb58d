//go:build unix

package files

import (
	"slices"
	"testing"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

// BenchmarkUntracked holds a turn in a folder outside git to the time that it takes
// with track_changes = "never". It also times a turn in a repository of one file.
func BenchmarkUntracked(b *testing.B) {
	on := harness.Up(b, "")
	harness.Sh(b, on.Dir, "mkdir repository")
	harness.Repository(b, on.Dir+"/repository", "echo x >file")
	tracked, err := on.Client().Open(b.Context(), events.Spec{Workspace: on.Dir + "/repository"})
	harness.Must(b, err)
	off := harness.Up(b, "[owner]\ntrack_changes = \"never\"\n")
	sessions := []*client.Session{off.Session("s"), on.Session("s"), tracked}

	times := make([][]time.Duration, len(sessions))
	for b.Loop() {
		for i, s := range sessions {
			for range 10 {
				began := time.Now()
				_, err := s.Run(b.Context(), client.Input{Text: "hi"})
				harness.Must(b, err)
				times[i] = append(times[i], time.Since(began))
			}
		}
	}
	median := func(i int) float64 {
		slices.Sort(times[i])
		return times[i][len(times[i])/2].Seconds() * 1000
	}
	ratio := median(1) / median(0)
	b.ReportMetric(median(0), "ms/never")
	b.ReportMetric(ratio, "untracked/never")
	b.ReportMetric(median(2), "ms/tracked")
	if ratio > 1.1 {
		b.Errorf("a turn in a folder that is not tracked takes %.2f times as long as with tracking off", ratio)
	}
}
