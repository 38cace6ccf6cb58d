package actors_test

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/recovery"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/lossy"
)

// ownerOn starts an owner on a connection that the test can cut or watch.
func ownerOn(t *testing.T, r *rig.Rig, nc *nats.Conn, cfg actors.Config) *actors.Owner {
	store, err := streams.New(nc, 0)
	harness.Must(t, err)
	t.Cleanup(store.Close)
	cfg.Solo = true
	cfg.Roots.Default = r.Workspace
	owner, err := actors.Start(store, cfg)
	harness.Must(t, err)
	t.Cleanup(owner.Kill)
	return owner
}

func withScript(script rig.Script) actors.Config {
	return actors.Config{DefaultAgent: "a", Drivers: map[string]agents.Driver{"a": script}}
}

// recorder is a driver that passes on each turn that it is given.
type recorder chan agents.Turn

func (recorder) Resident() bool                                               { return false }
func (r recorder) Start(context.Context, agents.Launch) (agents.Agent, error) { return r, nil }
func (recorder) Close() error                                                 { return nil }

func (r recorder) Run(ctx context.Context, turn agents.Turn) error {
	r <- turn
	<-ctx.Done()
	return ctx.Err()
}

// The ending is written here as the first release wrote it on a full store.
func TestRetryRunsTheWholeOfAPromptThatWasCut(t *testing.T) {
	t.Parallel()
	r, given := rig.New(t), make(recorder, 2)
	cfg := actors.Config{DefaultAgent: "a", Drivers: map[string]agents.Driver{"a": given}}
	first, s := r.Owner(cfg), r.Session("s")
	text := strings.Repeat("0123456789", 1000)
	_, err := s.Submit(t.Context(), client.Input{ID: "a", Text: text, Files: []client.File{{Name: "f.txt", Data: []byte("file")}}})
	harness.Must(t, err)
	<-given
	first.Kill()

	v, err := recovery.Load(t.Context(), r.Store, s.ID())
	harness.Must(t, err)
	turn := v.State.Turn.Clone()
	turn.Outcome = events.Failed
	turn.Admission.Prompt = events.Prompt{Text: text[:2048]}
	turn.Parts = append(turn.Parts, events.Part{Kind: events.PartNotice, ID: events.ErrStoreFull.Code})
	receipt, _ := v.State.Receipt(turn.Admission.ID)
	ended := events.TurnEnded{Receipt: receipt.End(events.Failed, events.ErrStoreFull), Turn: turn}
	_, err = r.Store.Append(t.Context(), v.At, v.At.Inbox, events.Commit{
		MinWriter: 1, Session: s.ID(), Holder: v.State.Holder, Prev: v.State.Head,
		Events: []events.Event{events.NewEvent(v.State.Seq+1, v.State.Epoch, time.Now(), ended)},
	})
	harness.Must(t, err)

	r.Owner(cfg)
	_, err = s.Post(harness.Context(t), events.Command{Kind: events.KindRetry, Generation: 1})
	harness.Must(t, err)
	if again := (<-given).Prompt; again.Text != text || len(again.Attachments) != 1 {
		t.Errorf("the retry had %d bytes and %d files", len(again.Text), len(again.Attachments))
	}
}

func TestDeletionIsFinishedAfterACrashAtItsTombstone(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	t.Parallel()
	r := rig.New(t)
	for _, args := range []string{"init -q", "-c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first"} {
		harness.Must(t, exec.Command("git", append([]string{"-C", r.Workspace}, strings.Fields(args)...)...).Run())
	}
	cfg := withScript(func(context.Context, agents.Host, string) error { return nil })
	cfg.Worktrees = true
	nc := r.Connect()
	var id atomic.Pointer[string]
	first := ownerOn(t, r, nc, actors.WithTrace(cfg, func(at string) {
		if at != "after a commit" || id.Load() == nil {
			return
		}
		if head, err := r.Store.Head(t.Context(), *id.Load()); err == nil {
			if _, deleted := head.Tombstone(); deleted {
				nc.Close()
			}
		}
	}))
	s := r.Session("s")
	run(t, s, "a", "a secret")
	state, err := s.State(t.Context())
	harness.Must(t, err)

	id.Store(new(s.ID()))
	_, err = s.Post(harness.Context(t), events.Command{Kind: events.KindDelete, Generation: 1})
	harness.Must(t, err)
	harness.Eventually(t, "the crash", nc.IsClosed)
	first.Kill()
	left := func() (commits int, worktree bool) {
		for _, err := range r.Store.Log(t.Context(), s.ID(), 0) {
			harness.Must(t, err)
			commits++
		}
		_, err := os.Stat(state.Worktree.Path)
		return commits, err == nil
	}
	if commits, worktree := left(); commits < 2 || !worktree {
		t.Fatalf("the crash came too late: %d commits, worktree %t", commits, worktree)
	}

	r.Owner(cfg)
	harness.Eventually(t, "only the tombstone to be left", func() bool {
		commits, worktree := left()
		return commits == 1 && !worktree
	})
}

// An owner gives up its sessions when one write takes too long. A large turn
// takes long on a slow link, and must count as many writes.
func TestLargeTurnIsNotOneLongWrite(t *testing.T) {
	t.Parallel()
	const megabytes = 4
	r := rig.New(t)
	var owner atomic.Pointer[actors.Owner]
	var mu sync.Mutex
	var began []int64
	url := lossy.Proxy(t, r.Server.URL, func(_ string, payload []byte) bool {
		if strings.Contains(string(payload), `"stream":"BELAY_BLOBS"`) {
			mu.Lock()
			defer mu.Unlock()
			began = append(began, actors.WriteBegan(owner.Load()))
		}
		return false
	})
	nc, err := nats.Connect(url, nats.Token(r.Server.Token))
	harness.Must(t, err)
	t.Cleanup(nc.Close)
	owner.Store(ownerOn(t, r, nc, withScript(func(_ context.Context, host agents.Host, _ string) error {
		return host.Emit(events.Chunk{Kind: events.PartText, Text: strings.Repeat("x", megabytes<<20)})
	})))
	run(t, r.Session("s"), "a", "write")

	mu.Lock()
	defer mu.Unlock()
	if writes := len(slices.Compact(began)); writes < megabytes {
		t.Errorf("%d MiB were stored as %d writes", megabytes, writes)
	}
}
