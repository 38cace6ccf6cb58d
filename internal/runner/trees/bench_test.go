//go:build unix

package trees

import (
	"fmt"
	"os/exec"
	"slices"
	"testing"
	"time"
)

// BenchmarkRecord holds recording 50,000 files to twice the time of git status
// in the same folder, both with nothing changed and with five files changed.
func BenchmarkRecord(b *testing.B) {
	p := newProject(b, Store{}, "")
	name := func(i int) string { return fmt.Sprintf("pkg%d/sub%d/file%d.go", i/1000, i/25, i) }
	for i := range 50_000 {
		put(b, p.dir, name(i), fmt.Sprintf("-package p // %d\n", i))
	}
	p.sh("git -c core.bigFileThreshold=1 add .; git -c gc.auto=0 commit -qm first")
	timed := func(do func() error) time.Duration {
		began := time.Now()
		must(b, do())
		return time.Since(began)
	}
	status := func() error { return exec.Command("git", "-C", p.dir, "status", "--porcelain").Run() }
	// These are all that a runner does at either end of a turn, apart from making the diff.
	var step Step
	var visit *Visit
	begin := func() (err error) {
		if p.Folder, err = p.store.Open(b.Context(), p.dir, false); err != nil {
			return err
		}
		if visit, err = p.Enter(b.Context(), session); err != nil {
			return err
		}
		step.Before, err = p.Begin(b.Context(), session)
		return err
	}
	end := func() (err error) {
		step, _, err = p.End(b.Context(), session, step.Before)
		p.Head(b.Context())
		visit.Leave()
		return err
	}
	diff := func() error {
		_, err := p.Diff(b.Context(), step, func(string) bool { return false })
		return err
	}
	first := timed(begin)
	visit.Leave()

	var statuses, unchanged, changed, diffs []time.Duration
	edits := 0
	for b.Loop() {
		unchanged = append(unchanged, timed(begin))
		for range 5 {
			edits++
			put(b, p.dir, name(edits*7919%50_000), fmt.Sprintf("-package p // edit %d\n", edits))
		}
		changed = append(changed, timed(end))
		diffs = append(diffs, timed(diff))
		statuses = append(statuses, timed(status))
	}
	median := func(all []time.Duration) float64 {
		slices.Sort(all)
		return all[len(all)/2].Seconds()
	}
	b.ReportMetric(first.Seconds(), "s/first")
	b.ReportMetric(median(statuses)*1000, "ms/status")
	b.ReportMetric(median(diffs)*1000, "ms/diff")
	for what, times := range map[string][]time.Duration{"unchanged": unchanged, "changed": changed} {
		ratio := median(times) / median(statuses)
		b.ReportMetric(ratio, what+"/status")
		if ratio > 2 {
			b.Errorf("recording with files %s takes %.2f times git status, which takes %.3f s", what, ratio, median(statuses))
		}
	}
}
