package bench

import (
	"bufio"
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

var heapInUse = regexp.MustCompile(`# HeapAlloc = (\d+)(?s:.*)# Stack = (\d+)`)

// live is the owner's heap and stacks after a collection, in bytes.
func (s *stand) live(b *testing.B) (bytes float64) {
	for _, field := range heapInUse.FindSubmatch(s.fetchProfile(b, "heap?gc=1&debug=1"))[1:] {
		n, _ := strconv.ParseFloat(string(field), 64)
		bytes += n
	}
	return bytes
}

// BenchmarkLiveSessions is an owner that holds 10,000 sessions of the model driver, each after a turn.
func BenchmarkLiveSessions(b *testing.B) {
	const sessions, idle = 10000, 20 * time.Second
	model := mockmodel.New(mockmodel.Options{ScriptToolless: true})
	model.Register("default", func(mockmodel.Request) mockmodel.Reply { return mockmodel.Say(fakeagent.Echo("hello")) })
	server := httptest.NewServer(model)
	defer server.Close()
	s := cluster(b, fmt.Sprintf("[agents.model]\ndriver = \"model\"\napi = \"openai\"\nmodel = \"m\"\nbase_url = \"%s/v1\"\n", server.URL))
	s.sessions(b, "model", 1)
	resident, live := harness.Memory(s.owner, "VmRSS"), s.live(b)
	s.sessions(b, "model", sessions-1)
	resident = harness.Memory(s.owner, "VmRSS") - resident

	s.settle(b)
	live = s.live(b) - live
	s.profile(b, "heap")()
	before := cpu(b, s.owner)
	for b.Loop() {
		<-time.After(idle)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(resident*1000/sessions, "resident-KB/session")
	b.ReportMetric(live/1000/sessions, "live-KB/session")
	b.ReportMetric(100*(cpu(b, s.owner)-before).Seconds()/b.Elapsed().Seconds(), "idle-%core")
}

// stored starts a Belay that has n sessions of one turn, all released. They are
// copies of one that an owner ran.
func stored(b *testing.B, n int) *stand {
	belay := harness.New(b, "[owner]\nrelease_after = \"1ms\"\nagent_idle = \"1ms\"\n")
	belay.Start()
	first := belay.Session("")
	harness.Must(b, turnOf(first)(b.Context()))
	harness.Until(b, first, "the release", func(s *events.State) bool { return s.Holder == "" })
	belay.Up.Stop()

	rig.Fill(b, belay.Data, func(store *streams.Store) {
		var commits []events.Commit
		for r, err := range store.Log(b.Context(), first.ID(), 0) {
			harness.Must(b, err)
			commits = append(commits, r.Commit)
		}
		harness.Must(b, each(n-1, 50, func(int) error { return copySession(b.Context(), store, commits) }))
	})
	return up(b, belay)
}

func copySession(ctx context.Context, store *streams.Store, commits []events.Commit) error {
	state, at := &events.State{ID: client.NewID()}, streams.Position{}
	for _, c := range commits {
		c.Session, c.Prev = state.ID, state.Head
		record, err := store.Append(ctx, at, at.Inbox, c)
		if err == nil {
			_, err = state.Fold(record.Commit)
		}
		if at = record.Position; err != nil {
			return err
		}
	}
	if _, err := store.PutSnapshot(ctx, streams.Snapshot{State: state, At: at}); err != nil {
		return err
	}
	return store.PutEntry(ctx, state.Summary())
}

// BenchmarkStoredSessions sets a store of 100,000 sessions against one of 10,000.
func BenchmarkStoredSessions(b *testing.B) {
	var turn, list [2]work
	for i, s := range []*stand{stored(b, 100000), stored(b, 10000)} {
		turn[i] = turnOf(s.sessions(b, "instant", 1)[0])
		list[i] = func(ctx context.Context) error {
			page, err := s.List(ctx, client.Query{})
			if err == nil && len(page.Sessions) != 50 {
				err = fmt.Errorf("the page has %d sessions", len(page.Sessions))
			}
			return err
		}
	}
	for b.Loop() {
		compare(b, "turn", 10, 100, turn[0], turn[1])
		compare(b, "list", 10, 10, list[0], list[1])
	}
}

// BenchmarkStart is `belay up` on an empty folder with no configuration, until it says that it is up.
func BenchmarkStart(b *testing.B) {
	var took samples
	var resident float64
	for b.Loop() {
		for range 20 {
			cmd := harness.New(b, "").Command("up", "--listen", "127.0.0.1:0")
			out, in, err := os.Pipe()
			harness.Must(b, err)
			cmd.Stdout = in
			began := time.Now()
			p := harness.Start(b, cmd)
			in.Close()
			if line, _ := bufio.NewReader(out).ReadString('\n'); !strings.Contains(line, "Belay is up") {
				b.Fatalf("it said %q", line)
			}
			took, resident = append(took, time.Since(began)), max(resident, harness.Memory(cmd.Process.Pid, "VmHWM"))
			p.Kill()
			out.Close()
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took.percentile(50), "p50-ms")
	b.ReportMetric(took.percentile(100), "slowest-ms")
	b.ReportMetric(resident, "most-resident-MB")
}
