package outbound

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/chat/internal/enginetest"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// sayAndFail repeats its prompt, and then fails if that begins with "half".
func sayAndFail(_ context.Context, host agents.Host, prompt string) error {
	err := host.Emit(events.Chunk{Kind: events.PartText, Text: prompt})
	if err == nil && strings.HasPrefix(prompt, "half") {
		return errors.New("broken")
	}
	return err
}

// refuseWrites has NATS refuse every write to the buckets, or take them again. The log is not affected.
func (w *world) refuseWrites(refuse bool) error {
	js, err := jetstream.New(w.Connect())
	if err != nil {
		return err
	}
	stream, err := js.Stream(w.t.Context(), "BELAY_KV")
	if err != nil {
		return err
	}
	config := stream.CachedInfo().Config
	config.MaxMsgSize = -1
	if refuse {
		config.MaxMsgSize = 1
	}
	_, err = js.UpdateStream(w.t.Context(), config)
	return err
}

// submitHere sends a prompt from the bound place, which is therefore not shown it.
func (w *world) submitHere(text string) {
	by := w.Client.Principal()
	by.Place = "memory:c"
	s, err := w.Client.As(by).Session(w.t.Context(), w.session.ID())
	harness.Must(w.t, err)
	_, err = s.Submit(w.t.Context(), client.Input{Text: text})
	harness.Must(w.t, err)
}

// outline has the text of each post, with "failed" for a turn's failure.
func (w *world) outline() (texts []string) {
	for _, post := range w.Posts("") {
		if strings.Contains(post.Text, "The turn failed") {
			post.Text = "failed"
		}
		texts = append(texts, post.Text)
	}
	return texts
}

// The edge's writes begin to fail during each post in turn. An edge that
// stops meanwhile can store nothing more, and so is as good as killed.
func TestTurnsAreShownInOrderThoughTheEdgeCannotSave(t *testing.T) {
	t.Parallel()
	for failAt := range int32(3) {
		for _, killed := range []bool{false, true} {
			t.Run(fmt.Sprintf("post %d, killed %v", failAt+1, killed), func(t *testing.T) {
				w := newWorldWith(t, actors.Config{
					DefaultAgent: "script",
					Drivers:      map[string]agents.Driver{"script": rig.Script(sayAndFail)},
				})
				var writes atomic.Int32
				w.Before = func(string, string) error {
					if writes.Add(1) != failAt+1 {
						return nil
					}
					return w.refuseWrites(true)
				}
				var log harness.Buffer
				shared, sender, options := enginetest.Open(t, w.Client, w.Platform)
				options.Log = harness.Logger(&log)
				engine := New(shared, sender, options)
				stop := enginetest.Run(t, func(ctx context.Context) error { return engine.Run(ctx, nil) })
				for _, prompt := range []string{"half one", "half two", "whole"} {
					w.submitHere(prompt)
				}
				harness.Eventually(t, "a save to fail", func() bool { return strings.Contains(log.String(), "cannot write") })
				if killed {
					stop()
				}
				harness.Must(t, w.refuseWrites(false))
				if killed {
					w.start()
				}
				w.See(t, "whole")
				if got := w.outline(); !slices.Equal(got, []string{"half one", "failed", "half two", "failed", "whole"}) {
					t.Errorf("the place shows %q", got)
				}
			})
		}
	}
}

func TestPostThatFailedIsNotPassedWhileEditsArePaced(t *testing.T) {
	t.Parallel()
	w := &world{Rig: rig.New(t), Platform: enginetest.New(), t: t}
	w.Facts.Pace = time.Hour
	d := &delivery{Engine: New(enginetest.Open(t, w.Client, w.Platform)), Delivery: &client.Delivery{}}
	d.writer = d.sender.NewWriter(func(context.Context) error { return nil })
	d.Running = true
	d.draftedAt = time.Now()
	d.addTool(events.Tool{ID: "1", Name: "Read", Status: events.ToolRunning})
	d.line("later")

	w.Before = func(string, string) error { return errors.New("down") }
	if _, err := d.flush(t.Context()); err == nil {
		t.Fatal("the first post did not fail")
	}
	w.Before = nil
	_, err := d.flush(t.Context())
	harness.Must(t, err)
	if got := w.outline(); len(got) != 2 || got[1] != "later" {
		t.Errorf("the place shows %q", got)
	}
}
