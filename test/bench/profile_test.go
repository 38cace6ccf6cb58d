package bench

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/test/rig/harness"
)

var profiles = flag.String("profiles", "", "a folder for profiles of `belay up`, or of the owner, under load")

// fetchProfile reads one of the owner's profiles, such as "heap?gc=1".
func (s *stand) fetchProfile(b *testing.B, which string) []byte {
	req, _ := http.NewRequestWithContext(b.Context(), http.MethodGet, "http://"+s.pprof+"/debug/pprof/"+which, nil)
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		b.Error(err)
		return nil
	}
	defer res.Body.Close()
	data, _ := io.ReadAll(res.Body)
	return data
}

// profile saves a profile if -profiles asks for them, beside the work that follows.
func (s *stand) profile(b *testing.B, which string) (wait func()) {
	var saving errgroup.Group
	if *profiles != "" {
		saving.Go(func() error {
			kind, _, _ := strings.Cut(which, "?")
			return os.WriteFile(filepath.Join(*profiles, strings.ReplaceAll(b.Name(), "/", "-")+"."+kind), s.fetchProfile(b, which), 0o600)
		})
	}
	return func() { harness.Must(b, saving.Wait()) }
}

// ticks adds up some fields, counted from 0, of the first line of a file in /proc.
func ticks(b *testing.B, path string, fields ...int) (sum time.Duration) {
	stat, err := os.ReadFile(path)
	if err != nil {
		b.Skip("processor time and memory are read from Linux's /proc")
	}
	for _, i := range fields {
		var n time.Duration
		_, err = fmt.Sscan(strings.Fields(string(stat))[i], &n)
		harness.Must(b, err)
		sum += n * 10 * time.Millisecond
	}
	return sum
}

// cpu is the processor time that a process has used.
func cpu(b *testing.B, pid int) time.Duration {
	return ticks(b, fmt.Sprintf("/proc/%d/stat", pid), 13, 14)
}

// spending is processor time, by the part of the stand that spent it.
type spending map[string]time.Duration

// during adds what is spent while run runs. The rest is the agents, the kernel's
// own threads and whatever else the machine is doing.
func (spent spending) during(b *testing.B, s *stand, run func()) {
	add := func(sign time.Duration) {
		spent["idle"] += sign * ticks(b, "/proc/stat", 4, 5)
		spent["rest"] += sign * ticks(b, "/proc/stat", 1, 2, 3, 6, 7)
		for pid, part := range s.parts {
			used := sign * cpu(b, pid)
			spent[part], spent["rest"] = spent[part]+used, spent["rest"]-used
		}
	}
	add(-1)
	run()
	add(1)
}

// per gives each part's microseconds for one of n things done.
func (spent spending) per(n int) map[string]int64 {
	shares := map[string]int64{}
	for part, used := range spent {
		shares[part] = used.Microseconds() / int64(n)
	}
	return shares
}
