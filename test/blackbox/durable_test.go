package blackbox

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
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
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/lossy"
)

func TestKillInMidTurn(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "[owner]\nadopt_within = \"0s\"\n")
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
