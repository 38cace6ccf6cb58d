//go:build interop

package web

import (
	"context"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/edges/web"
	"github.com/belay/belay/internal/edges/web/webtest"
	"github.com/belay/belay/internal/index/indextest"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// play answers each prompt with a script: events to emit, and
// requests to ask. A nil step waits to be stopped. Any other prompt is echoed.
type play map[string][]any

func (p play) run(ctx context.Context, host agents.Host, prompt string) (err error) {
	steps := p[prompt]
	if steps == nil {
		steps = []any{say(prompt)}
	}
	for i := 0; i < len(steps) && err == nil; i++ {
		switch step := steps[i].(type) {
		case events.Body:
			err = host.Emit(step)
		case agents.Request:
			gate := host.Ask(step)
			if _, err = gate.Wait(ctx); err == nil {
				gate.Delivered()
			}
		default:
			<-ctx.Done()
			err = ctx.Err()
		}
	}
	return err
}

func say(text string) events.Chunk { return events.Chunk{Kind: events.PartText, Text: text} }

func (p play) owner(pool string) actors.Config {
	return actors.Config{Pool: pool, DefaultAgent: "demo", Drivers: map[string]agents.Driver{"demo": rig.Script(p.run)}}
}

// stage is a store and a web edge in the test's process.
type stage struct {
	*rig.Rig
	edge *webtest.Edge
	t    *testing.T
}

func newStage(t *testing.T, owner actors.Config) *stage {
	r := rig.New(t)
	r.Owner(owner)
	indextest.Start(t, r.Connect(), "")
	return &stage{r, webtest.Start(t, r.Client, web.Start), t}
}

// enter signs a tab in, and shows a session if one is given.
func (s *stage) enter(b *tab, user string, session *client.Session) {
	s.t.Helper()
	link, err := web.Link(harness.Context(s.t), s.Client, s.edge.URL, user, "")
	harness.Must(s.t, err)
	if session != nil {
		link += "#/s/" + session.ID()
	}
	b.open(link)
	b.shows("nav footer", user)
}

func (s *stage) submit(session *client.Session, text string) string {
	s.t.Helper()
	r, err := session.Submit(harness.Context(s.t), client.Input{Text: text})
	harness.Must(s.t, err)
	return r.InputID
}

func (s *stage) run(session *client.Session, text string) {
	s.t.Helper()
	_, err := session.Wait(harness.Context(s.t), s.submit(session, text))
	harness.Must(s.t, err)
}

func (s *stage) state(session *client.Session) *events.State {
	s.t.Helper()
	state, err := session.State(harness.Context(s.t))
	harness.Must(s.t, err)
	return state
}
