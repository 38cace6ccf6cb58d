package outbound

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/enginetest"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// world is the outbound half alone, and a session that is bound to the chat "c".
type world struct {
	*rig.Rig
	*enginetest.Platform
	t       *testing.T
	session *client.Session
}

func newWorld(t *testing.T) *world { return newWorldWith(t, actors.Config{}) }

func newWorldWith(t *testing.T, owner actors.Config) *world {
	t.Parallel()
	w := &world{Rig: rig.New(t), Platform: enginetest.New(), t: t}
	w.Owner(owner)
	w.session = w.Session("s")
	binding := &events.Binding{Kind: "memory", Address: "c", Place: "memory:c"}
	_, err := w.session.Control(t.Context(), events.Command{Kind: events.KindBind, Binding: binding})
	harness.Must(t, err)
	return w
}

func (w *world) start() (stop func()) {
	engine := New(enginetest.Open(w.t, w.Client, w.Platform))
	return enginetest.Run(w.t, func(ctx context.Context) error { return engine.Run(ctx, nil) })
}

func (w *world) submit(text string) {
	_, err := w.session.Submit(w.t.Context(), client.Input{Text: text})
	harness.Must(w.t, err)
}

func TestFoldKeepsTheLogsOrderAndABoundedSize(t *testing.T) {
	d := &delivery{feed: feed{Running: true}}
	fold := func(body events.Body) { harness.Must(t, d.fold(t.Context(), events.Event{Body: body})) }
	fold(events.Chunk{Kind: events.PartText, Text: "Let me "})
	fold(events.Chunk{Kind: events.PartText, Text: "look."})
	for i := range 1000 {
		tool := events.Tool{ID: strconv.Itoa(i), Name: "Read", Status: events.ToolRunning}
		fold(events.ToolUpdated{Tool: tool})
		tool.Status = events.ToolCompleted
		fold(events.ToolUpdated{Tool: tool})
	}
	fold(events.Chunk{Kind: events.PartText, Text: "Found it."})
	fold(events.TurnEnded{Receipt: events.Receipt{Outcome: events.Completed}})

	var got []string
	for _, it := range d.Items {
		if !it.Closed {
			t.Errorf("%+v outlasts its turn", it)
		}
		got = append(got, it.markdown())
	}
	want := []string{"Let me look.", "_992 earlier tool calls_" + strings.Repeat("\n✓ `Read`", maxRows), "Found it."}
	if !slices.Equal(got, want) {
		t.Errorf("the feed shows %q", got)
	}
}

func TestCardIsRecordedBeforeItIsPostedAndClosedByASuccessor(t *testing.T) {
	w := newWorld(t)
	shared, err := store.Open(w.Client, "memory")
	harness.Must(t, err)
	cards := func() []store.Card {
		conv, _ := shared.Conversation(t.Context(), chat.Place{Chat: "c"})
		return conv.Cards
	}
	w.Before = func(_, text string) error {
		if strings.Contains(text, "Permission") && len(cards()) == 0 {
			t.Error("a card was posted before it was recorded")
		}
		return nil
	}
	stop := w.start()
	w.submit("[ask] ls")
	card := w.See(t, "Permission")
	stop()

	_, err = w.session.Answer(t.Context(), events.Answer{Verdict: events.Allow})
	harness.Must(t, err)
	w.start()
	if closed := w.See(t, "allowed by"); closed.ID != card.ID || len(closed.Buttons) > 0 {
		t.Errorf("the card %+v was closed as %+v", card, closed)
	}
	harness.Eventually(t, "the record to say so", func() bool {
		c := cards()[0]
		return c.Message == card.ID && !c.Closed.IsZero()
	})
}

// This feed is as the first release stores one.
func TestStoredFeedKeepsItsForm(t *testing.T) {
	const stored = `{"items":[{"kind":"card","id":"g1-1","text":"t","buttons":[{"label":"Allow","data":"allow:S:x"}],` +
		`"slots":[{"send":{"key":"k"},"first":{"Text":"t","Buttons":null}}],"file":{"sent":true},` +
		`"card":{"session":"S","gate":"g1-1","opened":"2026-01-02T03:04:05Z"}}],"queue":{"a":3},"running":true,"last":"9"}`
	var f feed
	harness.Must(t, json.Unmarshal([]byte(stored), &f))
	if got := strings.TrimSpace(string(plain.JSON(f))); got != stored {
		t.Errorf("it came back as %s", got)
	}
}
