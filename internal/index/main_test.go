package index_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/index/indextest"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// script is the agent. It answers "say TEXT" with TEXT backwards, in pieces
// of three letters, so that a reply's words are in no prompt and in no one event.
func script(ctx context.Context, host agents.Host, prompt string) error {
	verb, rest, _ := strings.Cut(prompt, " ")
	say := func(text string) error { return host.Emit(events.Chunk{Kind: events.PartText, Text: text}) }
	switch verb {
	case "say":
		letters := []rune(rest)
		slices.Reverse(letters)
		for piece := range slices.Chunk(letters, 3) {
			if err := say(string(piece)); err != nil {
				return err
			}
			if err := host.Sync(ctx); err != nil {
				return err
			}
		}
	case "long":
		return say(strings.Repeat("some filler ", 20_000) + "omega")
	case "huge":
		return say(strings.Repeat("wordiness ", 60_000) + "omega")
	case "edit":
		return host.Emit(events.ToolUpdated{Tool: events.Tool{
			ID: "t", Status: events.ToolCompleted, Paths: []string{"src/rateLimit.go"}, Output: "unindexed",
		}})
	case "ask":
		gate := host.Ask(agents.Request{Tool: &events.Tool{ID: "t", Kind: "execute", Command: "make deploy"}})
		_, err := gate.Wait(ctx)
		gate.Delivered()
		return err
	case "fail":
		return errors.New("cannot read /private")
	case "use":
		tokens, _ := strconv.ParseInt(rest, 10, 64)
		return host.Emit(events.UsageAdded{Usage: events.Usage{InputTokens: tokens, Cost: 0.5, Currency: "USD"}})
	}
	return nil
}

// world is a store, an owner and an index.
type world struct {
	*rig.Rig
	t        *testing.T
	ctx      context.Context
	path     string
	stop     func()
	kim, lee *client.Client
}

func newWorld(t *testing.T, cfg actors.Config) *world {
	t.Parallel()
	w := newStore(t, cfg)
	w.start()
	return w
}

// newStore is a world whose index has not been started.
func newStore(t *testing.T, cfg actors.Config) *world {
	w := &world{Rig: rig.New(t), t: t, ctx: harness.Context(t), path: filepath.Join(t.TempDir(), "a#b%20", "up.db")}
	cfg.DefaultAgent = "script"
	cfg.ReleaseAfter = cmp.Or(cfg.ReleaseAfter, time.Hour) // a release in a slow run would change a summary
	cfg.Drivers = map[string]agents.Driver{"script": rig.Script(script)}
	w.Owner(cfg)
	w.kim = w.User("kim", events.Approver)
	w.lee = w.User("lee", events.Approver)
	return w
}

func (w *world) start() { w.stop = indextest.Start(w.t, w.Connect(), w.path) }

func (w *world) must(_ any, err error) {
	w.t.Helper()
	harness.Must(w.t, err)
}

// open makes a session, and runs a turn for each prompt. One that asks is left at its gate.
func (w *world) open(c *client.Client, name string, prompts ...string) *client.Session {
	w.t.Helper()
	s, err := c.Open(w.ctx, events.Spec{Name: name})
	harness.Must(w.t, err)
	for _, text := range prompts {
		if strings.HasPrefix(text, "ask") {
			w.must(s.Submit(w.ctx, client.Input{Text: text}))
			harness.Gates(w.t, s, 1)
		} else {
			w.must(s.Run(w.ctx, client.Input{Text: text}))
		}
	}
	return s
}

func (w *world) delete(s *client.Session) {
	w.t.Helper()
	asAdmin, err := w.Client.Session(w.ctx, s.ID())
	harness.Must(w.t, err)
	w.must(asAdmin.Control(w.ctx, events.Command{Kind: events.KindDelete}))
}

// sessions is every page of a list.
func (w *world) sessions(c *client.Client, q client.Query) (all []events.Summary) {
	w.t.Helper()
	for more := true; more; more = q.Cursor != "" {
		page, err := c.List(w.ctx, q)
		harness.Must(w.t, err)
		all = append(all, page.Sessions...)
		q.Cursor = page.Next
	}
	return all
}

func (w *world) wantList(c *client.Client, q client.Query, want ...string) {
	w.t.Helper()
	var names []string
	for _, s := range w.sessions(c, q) {
		names = append(names, s.Name)
	}
	if !slices.Equal(names, want) {
		w.t.Errorf("%s lists %q for %+v; want %q", c.Principal().User, names, q, want)
	}
}

// hits is every page of a search, two at a time, once the index has read all that bears on it.
func (w *world) hits(c *client.Client, text string) (all []client.Hit) {
	w.t.Helper()
	q := client.SearchQuery{Text: text, Limit: 2}
	for w.ctx.Err() == nil {
		result, err := c.Search(w.ctx, q)
		harness.Must(w.t, err)
		if result.Indexing != nil {
			continue
		}
		all = append(all, result.Hits...)
		q.Cursor = result.Next
		if q.Cursor == "" {
			break
		}
	}
	return all
}

// wantHits takes each as NAME/GENERATION.
func (w *world) wantHits(c *client.Client, text string, want ...string) {
	w.t.Helper()
	var got []string
	for _, hit := range w.hits(c, text) {
		got = append(got, fmt.Sprint(hit.Name, "/", hit.Generation))
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("%s finds %q for %q; want %q", c.Principal().User, got, text, want)
	}
}
