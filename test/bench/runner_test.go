package bench

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

var adopted = flag.Int("adopted", 1000, "how many `turns` BenchmarkAdoption has running")

var adoptionsTotal = regexp.MustCompile(`(?m)^belay_adoptions_total (\d+)$`)

// adoptions is how many turns an `up` has adopted since it started.
func adoptions(b *testing.B, belay *harness.Belay) int {
	info := belay.Info()
	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, info.URL+"/metrics", nil)
	harness.Must(b, err)
	request.Header.Set("Authorization", "Bearer "+info.Token)
	response, err := http.DefaultClient.Do(request)
	harness.Must(b, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	harness.Must(b, err)
	n, _ := strconv.Atoi(string(adoptionsTotal.FindSubmatch(body)[1]))
	return n
}

// BenchmarkAdoption kills an `up` whose turns each have an agent waiting at a
// gate. It times the next `up` until every runner has answered it.
func BenchmarkAdoption(b *testing.B) {
	belay := harness.New(b, "")
	sessions := up(b, belay).sessions(b, "instant", *adopted)
	harness.Must(b, each(len(sessions), 16, func(i int) error {
		_, err := sessions[i].Submit(b.Context(), client.Input{ID: "live", Text: "[ask] make"})
		harness.Gates(b, sessions[i], 1)
		return err
	}))
	var took samples
	for b.Loop() {
		killed := time.Now()
		belay.Crash()
		for adoptions(b, belay) < len(sessions) && time.Since(killed) < harness.Patience {
			<-time.After(50 * time.Millisecond)
		}
		took = append(took, time.Since(killed))
	}
	local := belay.Client()
	harness.Must(b, each(len(sessions), 16, func(i int) error {
		s, err := local.Session(b.Context(), sessions[i].ID())
		harness.Must(b, err)
		_, err = s.Answer(b.Context(), events.Answer{Gate: "g2-1", Verdict: events.Allow})
		harness.Must(b, err)
		r, err := s.Wait(b.Context(), "live")
		if err == nil && r.Outcome != events.Completed {
			err = fmt.Errorf("an adopted turn ended as %+v", r)
		}
		return err
	}))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took.percentile(100)/1000, "slowest-s")
}

// BenchmarkReload is the longest wait for text that a viewer has across a reload,
// from an agent that speaks every 10 ms. The baseline is the same with no reload.
func BenchmarkReload(b *testing.B) {
	belay := harness.New(b, "")
	session := up(b, belay).sessions(b, "instant", 1)[0]
	_, err := session.Submit(b.Context(), client.Input{Text: "[slow 1000000 10]"})
	harness.Must(b, err)
	arrivals := make(chan time.Time, 1<<16)
	go func() {
		for _, err := range session.Stream(b.Context(), 0) {
			if err == nil {
				arrivals <- time.Now()
			}
		}
	}()
	longestWait := func(during func()) (longest time.Duration) {
		last := time.Now()
		during()
		for end := time.Now().Add(500 * time.Millisecond); last.Before(end); {
			if at := <-arrivals; at.After(last) {
				longest = max(longest, at.Sub(last))
				last = at
			}
		}
		return longest
	}
	var got, base samples
	for b.Loop() {
		for range 10 {
			got = append(got, longestWait(func() { belay.Run("reload").Want(0) }))
			base = append(base, longestWait(func() {}))
		}
	}
	report(b, "pause", got, base)
}

// running is the processor time of all of a process's threads, to the nanosecond.
func running(pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, path := range threads {
		var ran time.Duration
		stat, _ := os.ReadFile(path)
		_, _ = fmt.Sscan(string(stat), &ran)
		total += ran
	}
	return total
}

// keeperOf is a runner's only child.
func keeperOf(runner int) (pid int) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", runner))
	for _, path := range threads {
		children, _ := os.ReadFile(path)
		if child, err := strconv.Atoi(strings.TrimSpace(string(children))); err == nil {
			pid = child
		}
	}
	return pid
}

// BenchmarkIdleRunner is what runners and their keepers take between turns.
// Memory is their own: the program's pages are shared by all of them.
func BenchmarkIdleRunner(b *testing.B) {
	const count, settle, idle = 20, 5 * time.Second, time.Minute
	belay := harness.New(b, "")
	for _, session := range up(b, belay).sessions(b, "instant", count) {
		new(samples).time(b, 20, turnOf(session))
	}
	<-time.After(settle)
	runners := belay.Up.Runners()
	if len(runners) != count {
		b.Fatalf("there are %d runners", len(runners))
	}
	spent := func() (total time.Duration) {
		for pid := range runners {
			total += running(pid) + running(keeperOf(pid))
		}
		return total
	}
	before := spent()
	for b.Loop() {
		<-time.After(idle)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*(spent()-before).Seconds()/b.Elapsed().Seconds()/count, "idle-%core")
	var runner, keeper float64
	for pid := range runners {
		runner = max(runner, harness.Memory(pid, "RssAnon"))
		keeper = max(keeper, harness.Memory(keeperOf(pid), "RssAnon"))
	}
	b.ReportMetric(runner, "runner-MB")
	b.ReportMetric(keeper, "keeper-MB")
}
