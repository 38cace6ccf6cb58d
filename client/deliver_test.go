package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// sink is a place that deliveries of endings arrive at.
type sink struct {
	mu   sync.Mutex
	got  []string
	fail func(line string) error
}

func (k *sink) deliver(ctx context.Context, d *client.Delivery) error {
	for seq := d.Seq(); ; {
		e, err := d.Next(ctx)
		if errors.Is(err, client.ErrCaughtUp) {
			return d.Save(ctx, seq, nil)
		}
		if err != nil {
			return err
		}
		seq = e.Seq
		var line string
		switch b := e.Body.(type) {
		case events.TurnEnded:
			if line = d.Binding.Address + " " + b.Turn.Reply(); b.Turn.Admission.ReplyTo != nil {
				line = b.Turn.Admission.ReplyTo.Target + line
			}
		case events.InputSettled:
			if b.ReplyTo != nil {
				line = b.ReplyTo.Target + " " + b.Receipt.Code
			}
		case events.BindingRemoved:
			line = "removed: " + b.Reason
		}
		if line == "" {
			continue
		}
		if err := k.take(line); err != nil {
			return err
		}
		if err := d.Save(ctx, seq, json.RawMessage(`{}`)); err != nil {
			return err
		}
	}
}

func (k *sink) take(line string) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.fail != nil {
		if err := k.fail(line); err != nil {
			return err
		}
	}
	k.got = append(k.got, line)
	return nil
}

// want waits until the outbox is empty with that many lines delivered, and compares them.
func (k *sink) want(t *testing.T, r *rig.Rig, lines ...string) {
	t.Helper()
	var got []string
	harness.Eventually(t, "the deliveries", func() bool {
		marked, err := r.Store.Marked(t.Context(), "test")
		k.mu.Lock()
		defer k.mu.Unlock()
		got = slices.Clone(k.got)
		return err == nil && len(marked) == 0 && len(got) >= len(lines)
	})
	if !slices.Equal(got, lines) {
		t.Fatalf("delivered %q, want %q", got, lines)
	}
}

func (k *sink) edge(t *testing.T, r *rig.Rig) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- r.Client.Deliver(ctx, "test", k.deliver) }()
	stop = sync.OnceFunc(func() { cancel(); harness.Must(t, <-done) })
	t.Cleanup(stop)
	return stop
}

func TestEdgesShareABindingAndDeliverOnceInOrder(t *testing.T) {
	t.Parallel()
	r, ctx, k := rig.Up(t), harness.Context(t), &sink{}
	s := r.Session("s")
	_, err := s.Run(ctx, client.Input{Text: "before"})
	harness.Must(t, err)
	_, err = s.Control(ctx, events.Command{Kind: events.KindBind, Binding: &events.Binding{Kind: "test", Address: "thread"}})
	harness.Must(t, err)

	var want []string
	say := func(n int) {
		for range n {
			text := fmt.Sprint(len(want))
			_, err := s.Run(ctx, client.Input{Text: text})
			harness.Must(t, err)
			want = append(want, "thread echo: "+text)
		}
	}
	say(3) // with no edge running
	failed := false
	k.fail = func(line string) error {
		if line == want[1] && !failed {
			failed = true
			return errors.New("the platform is down")
		}
		return nil
	}
	stop := k.edge(t, r)
	k.want(t, r, want...)
	k.fail = nil
	k.edge(t, r)
	k.edge(t, r)
	say(10)
	k.want(t, r, want...)
	stop()
	say(3)

	state, err := s.State(ctx)
	harness.Must(t, err)
	_, err = s.Control(ctx, events.Command{Kind: events.KindUnbind, Target: state.Bindings[0].ID, Reason: "the thread is gone"})
	harness.Must(t, err)
	_, err = s.Run(ctx, client.Input{Text: "after"})
	harness.Must(t, err)
	k.want(t, r, append(want, "removed: the thread is gone")...)
}

func TestEachEndingReachesItsOwnReplyTarget(t *testing.T) {
	t.Parallel()
	r, ctx, k := rig.New(t), harness.Context(t), &sink{}
	s := r.Session("s")
	for _, target := range []string{"a", "b", "c"} {
		_, err := s.Submit(ctx, client.Input{Text: "for " + target, ReplyTo: &events.ReplyTo{Kind: "test", Target: target}})
		harness.Must(t, err)
	}
	k.edge(t, r)
	r.Owner(actors.Config{MaxQueue: 2})
	k.want(t, r, "c queue_full", "a echo: for a", "b echo: for b")

	// A session that cannot be created has no log to deliver from.
	bad, err := r.Client.Open(ctx, events.Spec{Agent: "nobody"})
	harness.Must(t, err)
	_, err = bad.Submit(ctx, client.Input{Text: "hello", ReplyTo: &events.ReplyTo{Kind: "test", Target: "d"}})
	harness.Must(t, err)
	k.want(t, r, "c queue_full", "a echo: for a", "b echo: for b", "d unknown_agent")
}

func TestCreatorsAccountIsBoundWithoutAsking(t *testing.T) {
	t.Parallel()
	r, ctx, k := rig.Up(t), harness.Context(t), &sink{}
	harness.Must(t, r.Client.SetAccount(ctx, events.Operator, "test", "U1"))
	k.edge(t, r)
	s := r.Session("s")
	_, err := s.Submit(ctx, client.Input{Text: "[ask] ls"})
	harness.Must(t, err)
	harness.Gates(t, s, 1)
	if watched, err := s.Watched(ctx); watched || err != nil {
		t.Errorf("with only a delivery following, watched = %v, %v", watched, err)
	}
	f, err := s.Follow(ctx)
	harness.Must(t, err)
	defer f.Close()
	harness.Eventually(t, "the follower to count", func() bool { watched, _ := s.Watched(ctx); return watched })
	_, err = s.Answer(ctx, events.Answer{Verdict: events.Allow})
	harness.Must(t, err)
	k.want(t, r, "U1 allowed")
}

func TestRemovedBindingGetsNothingMoreAfterAFailure(t *testing.T) {
	t.Parallel()
	r, ctx, k := rig.Up(t), harness.Context(t), &sink{}
	s := r.Session("s")
	_, err := s.Control(ctx, events.Command{Kind: events.KindBind, Binding: &events.Binding{Kind: "test", Address: "thread"}})
	harness.Must(t, err)
	// This edge saves the removal, and dies before its marker is trimmed.
	dying, die := context.WithCancel(ctx)
	begun, dead := make(chan struct{}, 1), make(chan error)
	go func() {
		dead <- r.Client.Deliver(dying, "test", func(ctx context.Context, d *client.Delivery) error {
			err := k.deliver(ctx, d)
			if len(k.got) > 0 {
				die()
				return context.Canceled
			}
			select {
			case begun <- struct{}{}:
			default:
			}
			return err
		})
	}()
	<-begun
	state, err := s.State(ctx)
	harness.Must(t, err)
	_, err = s.Control(ctx, events.Command{Kind: events.KindUnbind, Target: state.Bindings[0].ID, Reason: "detached"})
	harness.Must(t, err)
	harness.Must(t, <-dead)

	_, err = s.Run(ctx, client.Input{Text: "private"})
	harness.Must(t, err)
	k.edge(t, r)
	k.want(t, r, "removed: detached")
}
