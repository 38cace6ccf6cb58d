package damage

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

// churn writes to and purges every authoritative stream, until it is stopped.
type churn struct {
	steps atomic.Int64

	mu      sync.Mutex
	revoked []string // the secrets of tokens
	deleted []string // sessions
}

func (ch *churn) start(t *testing.T, c *client.Client) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var lanes sync.WaitGroup
	repeat := func(step func(n int) error) {
		lanes.Go(func() {
			// A step that a kill interrupts may fail. Those that succeed are held to.
			for n := 0; ctx.Err() == nil; n++ {
				if step(n) == nil {
					ch.steps.Add(1)
				}
			}
		})
	}
	for lane := range 3 {
		s := open(t, c, fmt.Sprint("busy", lane))
		repeat(func(n int) error {
			id := fmt.Sprint(lane, "-", n)
			r, err := s.Run(ctx, client.Input{ID: id, Text: "[chunks 20] " + id})
			if r.Status == events.Unknown || r.Blocked {
				_, err = s.Control(ctx, events.Command{Kind: events.KindDiscard})
			}
			return err
		})
	}
	repeat(func(n int) error { return ch.uploadAndDelete(ctx, c, n) })
	repeat(func(int) error { return ch.revoke(ctx, c) })
	return func() {
		cancel()
		lanes.Wait()
	}
}

// uploadAndDelete fills whole blocks, which a deletion then removes with no tombstone.
func (ch *churn) uploadAndDelete(ctx context.Context, c *client.Client, n int) error {
	s, err := c.Open(ctx, events.Spec{Name: fmt.Sprint("brief", n)})
	if err != nil {
		return err
	}
	if _, err := s.Upload(ctx, client.File{Name: "f", Data: noise(1 + n%4*(3<<20))}); err != nil {
		return err
	}
	if _, err := s.Control(ctx, events.Command{Kind: events.KindDelete}); err != nil {
		return err
	}
	ch.mu.Lock()
	defer ch.mu.Unlock()
	ch.deleted = append(ch.deleted, s.ID())
	return nil
}

func (ch *churn) revoke(ctx context.Context, c *client.Client) error {
	token, secret, err := c.CreateToken(ctx, client.Token{User: events.Operator})
	if err == nil {
		err = c.RevokeToken(ctx, token.ID)
	}
	if err != nil {
		return err
	}
	ch.mu.Lock()
	ch.revoked = append(ch.revoked, secret)
	ch.mu.Unlock()
	// A chat's lease is written, replaced and deleted in this way.
	leases, err := client.Bucket[string](c, "test")
	if err != nil {
		return err
	}
	revision, err := leases.Put(ctx, token.ID, 0, strings.Repeat("x", 50<<10))
	if err == nil {
		revision, err = leases.Put(ctx, token.ID, revision, "over")
	}
	if err != nil {
		return err
	}
	return leases.Delete(ctx, token.ID, revision)
}

func TestKillsUnderLoadAreNeverCalledDamage(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, "[log]\nlevel = \"warn\"\n")
	c := b.Client()
	var load churn
	stop := load.start(t, c)
	defer stop()
	random := rand.New(rand.NewPCG(*seed, 0))
	for kill := range *kills {
		goal := load.steps.Load() + 1 + random.Int64N(120)
		harness.Eventually(t, "some load", func() bool { return load.steps.Load() >= goal })
		if kill%10 == 3 {
			b.Run("verify").Want(0, "0 faults")
			b.Run("backup", "busy.bak").Want(0)
		}
		if kill%10 == 7 {
			b.Run("compact").Want(0)
		}
		b.Up.Kill()
		if log := b.Up.Stderr.String(); strings.Contains(log, "the store cannot") {
			t.Fatalf("a healthy store had a fault:\n%s", log)
		}
		if kill%10 == 1 {
			b.Run("verify").Want(0, "0 faults")
		}
		b.Start() // which fails the test if up refuses the store
	}
	stop()

	b.Run("verify").Want(0, "0 faults")
	ctx := harness.Context(t)
	for _, secret := range load.revoked {
		if _, _, err := c.Authenticate(ctx, secret); !errors.Is(err, events.ErrUnauthenticated) {
			t.Fatalf("a revoked token: %v", err)
		}
	}
	harness.Eventually(t, "no deleted session to be listed", func() bool {
		page, err := c.List(ctx, client.Query{Limit: 500})
		return err == nil && !slices.ContainsFunc(page.Sessions, func(s events.Summary) bool { return slices.Contains(load.deleted, s.ID) })
	})
	prompts := b.Prompts()
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(prompts)))); distinct != len(prompts) {
		t.Errorf("%d prompts reached the agent twice", len(prompts)-distinct)
	}
	t.Logf("%d kills, %d turns, %d deletions, %d revocations", *kills, len(prompts), len(load.deleted), len(load.revoked))
}
