// Package blackbox tests the built programs, as people run them.
package blackbox

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fakeagent"
	"github.com/belay/belay/test/harness"
	"github.com/belay/belay/test/lossy"
)

func TestKillInMidTurn(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	orphan, err := strconv.Atoi(b.Run("run", "--session", "s", "--json", "[spawn]").Want(0).Receipt().Reply)
	harness.Must(t, err)
	waiter := b.Spawn("run", "--session", "s", "--id", "cut", "--json", "[ask] make deploy")
	s := b.Session("s")
	gate := harness.Gates(t, s, 1)[0]
	for _, id := range []string{"second", "third"} {
		b.Run("run", "--session", "s", "--id", id, "--detach", id).Want(0)
	}
	harness.Until(t, s, "the queue", func(s *events.State) bool { return len(s.Queue) == 2 })

	b.Up.Kill()
	for _, pid := range []int{orphan, b.Journal()[0].PID} {
		harness.Eventually(t, "the agent and its orphan to die with their owner", func() bool { return !harness.Alive(pid) })
	}
	b.Start()

	if r := waiter.Result().Want(3).Receipt(); r.Status != events.Unknown || r.Generation != 2 {
		t.Fatalf("the command that was waiting got %+v", r)
	}
	b.Run("run", "--session", "s", "--id", "cut", "[ask] make deploy").Want(3, "discard", "continue")
	b.Run("approve", "s", gate.ID).Want(1, "not open")
	b.Run("replay", "s", "--json").Want(0, `"type":"gate.withdrawn"`, `"type":"turn.lost"`)
	if r := b.Run("receipt", "s", "second", "--json").Want(3).Receipt(); r.Status != events.Queued || !r.Blocked {
		t.Fatalf("the queued input is %+v", r)
	}

	b.Run("discard", "s").Want(0)
	b.Run("receipt", "s", "third", "--wait", "60s").Want(0, "echo: third")
	if r := b.Run("receipt", "s", "cut", "--json").Receipt(); r.Outcome != events.Discarded {
		t.Errorf("the lost turn ended as %+v", r)
	}
	if got, want := b.Prompts(), []string{"[spawn]", "[ask] make deploy", "second", "third"}; !slices.Equal(got, want) || len(b.Journal()) != len(want) {
		t.Errorf("the agent was told %+v, want only the prompts %q", b.Journal(), want)
	}
}

func TestOneIDIsOneTurnForGood(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "[log]\nlevel = \"warn\"\n")
	var first string
	sendAgain := func(times int) {
		t.Helper()
		var senders []*harness.Process
		for range times {
			senders = append(senders, b.Spawn("run", "--session", "s", "--id", "once", "--json", "only once"))
		}
		for _, p := range senders {
			r := p.Result().Want(0, `"reply":"echo: only once"`)
			if first == "" {
				first = r.Stdout
			} else if r.Stdout != first {
				t.Fatalf("the receipt changed from\n%sto\n%s", first, r.Stdout)
			}
		}
		b.Run("run", "--session", "s", "--id", "once", "other text").Want(1, "admission_conflict")
	}
	sendAgain(20)
	b.Crash()
	sendAgain(2)

	s := b.Session("s")
	var later errgroup.Group
	later.SetLimit(3)
	for i := range 5000 {
		later.Go(func() error {
			_, err := s.Run(t.Context(), client.Input{Text: fmt.Sprint("later ", i)})
			return err
		})
	}
	harness.Must(t, later.Wait())
	sendAgain(2)
	b.Crash()
	sendAgain(2)

	// The last turn shows that the owner has read every repeat before it.
	last := b.Run("run", "--session", "s", "--json", "last").Want(0).Receipt()
	if seen := b.Prompts(); last.Generation != 5002 || len(seen) != 5002 || slices.Index(seen[1:], "only once") >= 0 {
		t.Errorf("the last turn is %d, and the agent saw %d prompts", last.Generation, len(seen))
	}
}

// transcript follows until a turn has ended, and returns every event on the way.
func transcript(t *testing.T, f *client.Follower, generation uint64) (lines []string) {
	for f.State().Generation < generation || f.State().Turn != nil {
		u, err := f.Next(harness.Context(t))
		if err != nil || u.Resync {
			t.Errorf("the follower got %+v, %v", u, err)
			return nil
		}
		line, _ := json.Marshal(u.Event)
		lines = append(lines, string(line))
	}
	return lines
}

func TestFollowersAgreeWhateverIsLost(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	info := b.Info()
	var mu sync.Mutex
	var dropped atomic.Int32
	random := rand.New(rand.NewPCG(1, 2))
	lossyInfo := info
	lossyInfo.NATSURL = lossy.Proxy(t, info.NATSURL, func(subject string, payload []byte) bool {
		mu.Lock()
		defer mu.Unlock()
		// Every ending is lost, the last message among them.
		drop := strings.HasPrefix(subject, "belay.live.") && (random.IntN(2) == 0 || strings.Contains(string(payload), `"turn.ended"`))
		if drop {
			dropped.Add(1)
		}
		return drop
	})
	lossyData := t.TempDir()
	harness.Must(t, lossyInfo.Write(lossyData))

	const turns = 30
	id := b.Session("s").ID()
	var got [2][]string
	var following sync.WaitGroup
	for i, data := range []string{b.Data, lossyData} {
		c, err := client.Local(data, client.Options{})
		harness.Must(t, err)
		defer c.Close()
		s, err := c.Session(t.Context(), id)
		harness.Must(t, err)
		f, err := s.Follow(t.Context())
		harness.Must(t, err)
		defer f.Close()
		following.Go(func() { got[i] = transcript(t, f, turns) })
	}
	s := b.Session("s")
	for i := range turns - 1 {
		_, err := s.Run(t.Context(), client.Input{Text: []string{"[slow 3 30]", "hello", "[chunks 500]"}[i%3]})
		harness.Must(t, err)
	}
	if r := b.Run("run", "--data", lossyData, "--session", "s", "[slow 20 20]").Want(0); strings.TrimSpace(r.Stdout) != strings.TrimSpace(fakeagent.Chunks(20)) {
		t.Errorf("over the lossy link, run printed %q", r.Stdout)
	}
	following.Wait()
	if !slices.Equal(got[0], got[1]) || dropped.Load() < turns {
		t.Fatalf("with %d messages lost, the followers got %d and %d events", dropped.Load(), len(got[0]), len(got[1]))
	}

	before := b.Run("show", "s", "--json").Want(0).Stdout
	nc, err := nats.Connect(info.NATSURL, nats.Token(info.NATSToken))
	harness.Must(t, err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	harness.Must(t, err)
	var snapshots jetstream.Stream
	harness.Eventually(t, "a snapshot", func() bool {
		snapshots, err = js.Stream(t.Context(), "BELAY_SNAPSHOTS")
		return err == nil && snapshots.CachedInfo().State.Msgs > 0
	})
	harness.Must(t, snapshots.Purge(t.Context()))
	if after := b.Run("show", "s", "--json").Want(0).Stdout; after != before {
		t.Errorf("with no snapshot the state is\n%s\nand was\n%s", after, before)
	}
	if replayed := strings.Split(strings.TrimSpace(b.Run("replay", "s", "--json").Want(0).Stdout), "\n"); !slices.Equal(replayed, got[0]) {
		t.Errorf("with no snapshot, replay has %d events, and the followers had %d", len(replayed), len(got[0]))
	}
}

func TestUnrulyAgent(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "[limits]\nacp_line = \"21MiB\"\n")
	for _, c := range []struct{ prompt, reply, reason string }{
		{prompt: "[chunks 100000]", reply: fakeagent.Chunks(100000)},
		{prompt: fmt.Sprintf("[line %d]", 20<<20), reply: strings.Repeat("x", 20<<20)},
		{prompt: "[garbage]", reply: "before after"},
		{prompt: fmt.Sprintf("[line %d]", 22<<20), reason: "limit"},
		{prompt: "[broken]", reason: "fake"},
		{prompt: "[exit]", reply: "exiting", reason: "status 3"},
	} {
		result := b.Run("run", "--session", "s", "--json", c.prompt)
		r, want := result.Receipt(), events.Completed
		if c.reason != "" {
			want = events.Failed
		}
		if r.Outcome != want || r.Reply != c.reply || !strings.Contains(r.Reason, c.reason) || (result.Status == 0) != (c.reason == "") {
			t.Errorf("%s: status %d, %s with a reply of %d bytes: %s", c.prompt, result.Status, r.Outcome, len(r.Reply), r.Reason)
		}
		b.Run("run", "--session", "s", "next").Want(0, "echo: next")
	}
}

func TestAnyTextIsAName(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	names, ids := []string{"*", ">", "a.b", "a", "../x", "日本語", "a b\r\nPUB x", "system", strings.Repeat("n", 512)}, map[string]bool{}
	for i, name := range names {
		r := b.Run("run", "--session", name, "--id", name, "--json", fmt.Sprint("for ", i)).Want(0).Receipt()
		if ids[r.Session] = true; r.Generation != 1 || r.InputID != name {
			t.Errorf("%q: %+v", name, r)
		}
	}
	for i, name := range names {
		if r := b.Run("run", "--session", name, "--json", "[recall]").Want(0).Receipt(); r.Reply != fmt.Sprint("recall:\nfor ", i) {
			t.Errorf("%q knows %q", name, r.Reply)
		}
	}
	if len(ids) != len(names) {
		t.Errorf("%d names made %d sessions", len(names), len(ids))
	}
	b.Run("run", "--session", strings.Repeat("n", 513), "hello").Want(1, "512")
	b.Run("show", "b").Want(1, `no session "b"`)
}

func runWithInput(t *testing.T, b *harness.Belay, stdin string, args ...string) harness.Result {
	t.Helper()
	cmd := b.Command(args...)
	cmd.Stdin = strings.NewReader(stdin)
	return harness.Start(t, cmd).Result()
}

func TestLargeAndOversizedPrompts(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	large := strings.Repeat("<é\">", 3<<20/5)
	for range 2 {
		if r := runWithInput(t, b, large, "run", "--session", "s", "--id", "large", "--json", "-").Want(0).Receipt(); r.Reply != fakeagent.Echo(large) || r.Generation != 1 {
			t.Fatalf("got %+v", r)
		}
	}
	runWithInput(t, b, large+"!", "run", "--session", "s", "--id", "large", "-").Want(1, "admission_conflict")
	runWithInput(t, b, large+large, "run", "--session", "s", "--id", "unused", "-").Want(1, "limit")
	b.Run("run", "--session", "s", "--id", "unused", "shorter").Want(0, "echo: shorter")
}

func TestFullStoreLosesNothingAndStillStops(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "[nats]\nmax_store = \"6MiB\"\n")
	b.Run("run", "--session", "busy", "--id", "hang", "--detach", "[hang]").Want(0)
	harness.Until(t, b.Session("busy"), "the turn", func(s *events.State) bool { return s.Turn != nil && s.Turn.Reply() != "" })
	b.Run("run", "--session", "busy", "--id", "queued", "--detach", "queued").Want(0)

	filler, stored := b.Session("filler"), 0
	for size := 1 << 20; size > 0; {
		_, err := filler.Run(t.Context(), client.Input{ID: fmt.Sprint(stored), Text: fmt.Sprint(stored, strings.Repeat("x", size))})
		if events.ErrStoreFull.Is(err) {
			size /= 4
			continue
		}
		harness.Must(t, err)
		stored++
	}
	harness.Eventually(t, "a prompt to be refused", func() bool {
		r := b.Run("run", "--session", "filler", strings.Repeat("y", 4000))
		return r.Status != 0 && r.Want(1, "store is full").Status == 1
	})
	b.Run("run", "--session", "busy", "--id", "queued", "--detach", "queued").Want(0) // a retry needs no room
	b.Run("stop", "busy").Want(0)
	b.Run("receipt", "busy", "hang", "--wait", "60s").Want(4)
	b.Run("receipt", "busy", "queued", "--wait", "60s").Want(0, "echo: queued")

	b.Crash()
	for i := range stored {
		if r, err := filler.Receipt(t.Context(), fmt.Sprint(i)); err != nil || r.Outcome != events.Completed {
			t.Errorf("input %d: %+v, %v", i, r, err)
		}
	}
	_, err := filler.Control(t.Context(), events.Command{Kind: events.KindDelete})
	harness.Must(t, err)
	harness.Eventually(t, "room again", func() bool { return b.Run("run", "--session", "busy", "hello").Status == 0 })

	// An agent cannot fill what is left either.
	flood := b.Run("run", "--session", "flood", "--agent", "shell", "--yes", "--json", "yes").Want(1).Receipt()
	if flood.Outcome != events.Failed || flood.Code != events.ErrStoreFull.Code {
		t.Errorf("the flood ended as %s: %s", flood.Outcome, flood.Reason)
	}
}

func TestBadSetUpIsRefusedAndLosesNothing(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	b.Run("run", "--session", "s", "--id", "kept", "hello").Want(0)
	b.Run("up", "--listen", "127.0.0.1:0").Want(1, "already running")
	b.Run("run", "--session", "new", "--agent", "nobody", "hello").Want(1, `no agent "nobody"`, "fake, shell")
	b.Run("run", "--session", "new", "--workspace", "/no/such/folder", "hello").Want(1, "/no/such/folder")
	b.Run("run", "--session", "new", "hello").Want(0, "echo: hello")

	if file, err := os.Stat(filepath.Join(b.Data, "connection.json")); err != nil || file.Mode().Perm() != 0o600 {
		t.Errorf("connection.json: %v, %v", file, err)
	}
	if nc, err := nats.Connect(b.Info().NATSURL); err == nil || !strings.HasPrefix(b.Info().NATSURL, "nats://127.0.0.1:") {
		nc.Close()
		t.Errorf("%s lets anyone in", b.Info().NATSURL)
	}
	if status := b.Up.Stop(); status != 0 {
		t.Errorf("up stopped with status %d", status)
	}
	b.Run("run", "hello").Want(1, "belay up")

	b.Configure("[owner]\npoool = \"x\"\n")
	b.Run("up", "--config", b.Config).Want(2, "belay.toml", "poool", "pool")
	b.Configure("")
	b.Start()
	b.Run("receipt", "s", "kept").Want(0, "echo: hello")
}

func TestFirstRunNeedsNothing(t *testing.T) {
	t.Parallel()
	b := harness.New(t, "")
	b.Spawn("up", "--listen", "127.0.0.1:0").WaitFor("the default agent is the shell")
	run := b.Spawn("run", "--session", "demo", "echo hello | tee made.txt")
	harness.Gates(t, b.Session("demo"), 1)
	if _, err := os.Stat(filepath.Join(b.Workspace, "made.txt")); err == nil {
		t.Fatal("the command ran before it was allowed")
	}
	b.Run("approve", "demo").Want(0)
	if r := run.Result().Want(0); r.Stdout != "hello\n" {
		t.Errorf("the reply is %q", r.Stdout)
	}
}
