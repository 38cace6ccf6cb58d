package logtools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/harness"
	"github.com/belay/belay/test/rig/testbed"
)

func open(t *testing.T, c *client.Client, name string) *client.Session {
	t.Helper()
	s, err := c.Open(harness.Context(t), events.Spec{Name: name})
	harness.Must(t, err)
	return s
}

// load keeps four sessions busy, and remembers the receipts that it is given.
type load struct {
	mu       sync.Mutex
	receipts []events.Receipt
}

func (l *load) start(t *testing.T, c *client.Client) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var lanes sync.WaitGroup
	for lane := range 4 {
		s := open(t, c, fmt.Sprint("load", lane))
		lanes.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				id := fmt.Sprint(lane, "-", n)
				if r, err := s.Run(ctx, client.Input{ID: id, Text: id}); err == nil {
					l.mu.Lock()
					l.receipts = append(l.receipts, r)
					l.mu.Unlock()
				}
			}
		})
	}
	stop = func() { cancel(); lanes.Wait() }
	t.Cleanup(stop)
	return stop
}

func (l *load) told() []events.Receipt {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.receipts)
}

func TestLaptopBecomesATeamAndBack(t *testing.T) {
	testbed.SkipUnlessAsked(t)
	t.Parallel()
	laptop, ctx := harness.Up(t, team), t.Context()
	c, large := laptop.Client(), strings.Repeat("large ", 30<<10)
	bound := open(t, c, "bound")
	_, err := bound.Control(ctx, events.Command{Kind: events.KindBind, Binding: &events.Binding{Kind: "test", Address: "thread"}})
	harness.Must(t, err)
	_, err = bound.Run(ctx, client.Input{Text: large, Files: []client.File{{Name: "f", Data: []byte("attached")}}})
	harness.Must(t, err)
	// This one would continue by itself, if a restore let it.
	laptop.Run("run", "--session", "pending", "--on-lost", "continue", "--detach", "[ask] make deploy").Want(0)
	harness.Gates(t, open(t, c, "pending"), 1)
	laptop.Run("run", "--session", "pending", "--id", "queued", "--detach", "queued").Want(0)
	laptop.Run("run", "--session", "unread", "--pool", "elsewhere", "--id", "unread", "--detach", "unread").Want(0)

	var busy load
	stop := busy.start(t, c)
	harness.Eventually(t, "some load", func() bool { return len(busy.told()) >= 300 })
	before := busy.told()
	laptop.Run("checkpoint", "heads.txt").Want(0)
	laptop.Run("backup", "laptop.bak").Want(0)
	laptop.Run("verify").Want(0, "0 faults")
	stop()
	laptop.Run("restore", "laptop.bak").Want(1, "running")

	cluster := testbed.Start(t, 512<<20)
	there := func(args ...string) harness.Result {
		return laptop.Run(append([]string{"--config", cluster.Direct("owner").Path}, args...)...)
	}
	there("restore", "laptop.bak").Want(0, "Restored 7 sessions", "held")
	there("verify", "--against", "heads.txt").Want(0, "0 faults")
	there("restore", "laptop.bak").Want(1, "already has sessions")
	there("user", "list").Want(0, "kim")
	owner := cluster.Owner("owner", "takeover_grace = \"1s\"\n")
	other := cluster.Owner("other", "pool = \"elsewhere\"\n")
	owner.Ready()
	other.Ready()

	team := cluster.Client()
	sessions := map[string]*client.Session{}
	var reading errgroup.Group
	reading.SetLimit(8)
	for _, want := range before {
		if sessions[want.Session] == nil {
			sessions[want.Session], err = team.Session(ctx, want.Session)
			harness.Must(t, err)
		}
		s := sessions[want.Session]
		reading.Go(func() error {
			if got, err := s.Receipt(ctx, want.InputID); err != nil || got != want {
				return errors.Join(fmt.Errorf("the receipt %+v became %+v", want, got), err)
			}
			return nil
		})
	}
	harness.Must(t, reading.Wait())
	there("run", "--session", "load0", "--id", "0-0", "0-0").Want(0, "echo: 0-0")
	// The backup may have caught this session in mid-turn.
	if state, err := open(t, team, "load0").State(ctx); err != nil || state.Turn != nil {
		there("discard", "load0").Want(0)
	}
	there("run", "--session", "load0", "new").Want(0, "echo: new")
	harness.Until(t, open(t, team, "pending"), "the hold", func(s *events.State) bool { return len(s.Held) == 2 })
	harness.Until(t, open(t, team, "unread"), "the hold", func(s *events.State) bool { return len(s.Held) == 1 })
	there("receipt", "pending", "queued").Want(3, "belay held")
	there("held").Want(0, "pending", "unread")
	if got := fakeagent.Prompts(cluster.Journal()); !slices.Equal(got, []string{"new"}) {
		t.Fatalf("after the restore the agent was told %q", got)
	}
	there("held", "unread", "--release").Want(0)
	there("receipt", "unread", "unread", "--wait", "60s").Want(0, "echo: unread")
	there("held", "--discard").Want(0)
	there("receipt", "pending", "queued").Want(4, "discarded")

	history, err := open(t, team, "bound").History(ctx, "", 1)
	harness.Must(t, err)
	prompt, err := client.Whole(ctx, open(t, team, "bound"), history.Turns[0].Admission.Prompt)
	harness.Must(t, err)
	if data, err := open(t, team, "bound").Blob(ctx, prompt.Attachments[0].Blob); prompt.Text != large || string(data) != "attached" {
		t.Errorf("the attachment is %q: %v", data, err)
	}
	there("run", "--session", "bound", "afterwards").Want(0)
	if got := firstDelivered(t, team); got != "echo: afterwards" {
		t.Errorf("the thread was first sent %.40q", got)
	}

	there("backup", "team.bak").Want(0)
	home := harness.New(t, "")
	home.Run("restore", filepath.Join(laptop.Workspace, "team.bak")).Want(0, "Restored 7 sessions")
	home.Start()
	home.Run("run", "--session", "load0", "--id", "0-0", "0-0").Want(0, "echo: 0-0")
	home.Run("run", "--session", "bound", "[recall]").Want(0, "afterwards")
	home.Run("verify").Want(0, "0 faults")
	home.Run("audit", "--kind", "admin").Want(0, "store.restored")
}

func firstDelivered(t *testing.T, c *client.Client) string {
	ctx, cancel := context.WithCancel(harness.Context(t))
	defer cancel()
	var reply string
	harness.Must(t, c.Deliver(ctx, "test", func(ctx context.Context, d *client.Delivery) error {
		for {
			e, err := d.Next(ctx)
			if turn, ended := e.Turn(); ended || err != nil {
				reply = turn.Reply()
				cancel()
				return err
			}
		}
	}))
	return reply
}

func TestDamagedArchiveChangesNothing(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "")
	b.Run("run", "--session", "s", "hello").Want(0)
	b.Up.Stop()
	b.Run("backup", "good").Want(0)
	good, err := os.ReadFile(filepath.Join(b.Workspace, "good"))
	harness.Must(t, err)
	flipped := bytes.Clone(good)
	flipped[len(good)/2] ^= 1

	target := harness.New(t, "")
	for _, bad := range [][]byte{flipped, good[:len(good)/2], good[:len(good)-3], append(bytes.Clone(good), good...), []byte("hello"), nil} {
		harness.Must(t, os.WriteFile(filepath.Join(target.Workspace, "bad"), bad, 0o600))
		target.Run("restore", "bad").Want(1, "archive", "nothing was changed")
		if _, err := os.Stat(target.Data); !os.IsNotExist(err) {
			t.Fatalf("the data folder was touched: %v", err)
		}
	}
	target.Run("verify").Want(1, "no store")
}
