//go:build unix

package actors_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/runner"
	"github.com/belay/belay/internal/runner/trees"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestFileCommandsHappenOnceWhereverTheirOwnerDies(t *testing.T) {
	t.Parallel()
	rewind := events.Command{Kind: events.KindUndo, Count: 1, Files: true}
	for name, c := range map[string]struct {
		command events.Command
		step    string
		nth     int32
		// meanwhile is the person, before the next owner starts.
		meanwhile, want string
	}{
		"before the intent is stored": {rewind, "before a commit", 1, "", "1\nold\nold"},
		"before any file has changed": {rewind, "after a commit", 1, "", "1\nold\nold"},
		"between two files":           {rewind, "after a commit", 1, "echo old >a", "1\nold\nold"},
		"and the person goes on":      {rewind, "after a commit", 1, "echo old >a; echo mine >b", "1\nold\nmine"},
		"before the result is stored": {rewind, "before a commit", 2, "", "1\nold\nold"},
		"once git has committed":      {events.Command{Kind: events.KindCommit}, "before a commit", 1, "", "2\nnew\nnew"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			harness.Repository(t, r.Workspace, "echo old >a; echo old >b")
			agent := rig.Script(func(context.Context, agents.Host, string) error {
				if err := os.WriteFile(filepath.Join(r.Workspace, "a"), []byte("new\n"), 0o600); err != nil {
					return err
				}
				return os.WriteFile(filepath.Join(r.Workspace, "b"), []byte("new\n"), 0o600)
			})
			cfg := actors.Config{
				Solo: true, DefaultAgent: "a", Drivers: map[string]agents.Driver{"a": agent}, Log: slog.New(slog.DiscardHandler),
				Files: runner.FileSettings{Track: true, Store: trees.Store{Dir: t.TempDir()}},
			}
			cfg.Roots.Default = r.Workspace
			s := r.Session("s")
			before := r.Owner(cfg)
			run(t, s, "a", "work")
			harness.Must(t, before.Stop(harness.Context(t)))

			// This owner has only the command to do. Its first commit is its claim.
			c.command.InputID = client.NewID()
			_, err := s.Post(harness.Context(t), c.command)
			harness.Must(t, err)
			nc := r.Connect()
			store, err := streams.New(nc, 0)
			harness.Must(t, err)
			defer store.Close()
			var count atomic.Int32
			dead, gone := make(chan struct{}), make(chan struct{})
			doomed, err := actors.Start(store, actors.WithTrace(cfg, func(at string) {
				if at == c.step && count.Add(1) == c.nth+1 {
					nc.Close()
					close(dead)
					<-gone // frozen, so that it changes no more files
				}
			}))
			harness.Must(t, err)
			defer doomed.Kill()
			defer close(gone)
			select {
			case <-dead:
			case <-harness.Context(t).Done():
				t.Fatal("the owner never came to that step")
			}

			harness.Sh(t, r.Workspace, c.meanwhile)
			r.Owner(cfg)
			control(t, s, c.command)
			if got := harness.Sh(t, r.Workspace, "git rev-list --count HEAD; cat a b"); got != c.want {
				t.Errorf("the commits and files are %q, want %q", got, c.want)
			}
			rewound := harness.Logged[events.SessionRewound](t, s)
			if n := len(rewound) + len(harness.Logged[events.GitCommitted](t, s)); n != 1 {
				t.Fatalf("the log has it %d times", n)
			}
			if len(rewound) > 0 && (len(rewound[0].Files.Left) > 0) != (c.want == "1\nold\nmine") {
				t.Errorf("it left %q", rewound[0].Files.Left)
			}
		})
	}
}
