package web

import (
	"context"
	"net/url"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestAllThatWaitsIsListed(t *testing.T) {
	t.Parallel()
	ask := rig.Script(func(ctx context.Context, host agents.Host, _ string) error {
		_, err := host.Ask(agents.Request{Tool: &events.Tool{ID: "t", Kind: "execute", Command: "ls"}}).Wait(ctx)
		return err
	})
	r := rig.New(t)
	r.Owner(actors.Config{DefaultAgent: "ask", Drivers: map[string]agents.Driver{"ask": ask}})
	s := newSite(t, r)
	ctx := harness.Context(t)
	var last *client.Session
	for range 53 {
		last = s.Session("")
		_, err := last.Submit(ctx, client.Input{Text: "go"})
		harness.Must(t, err)
		harness.Gates(t, last, 1)
	}
	s.admin.do("GET /v1/waiting", "").want(200, "sessions.#", "53", "more", "")
	next := s.admin.do("GET /v1/waiting?limit=50", "").want(200, "sessions.#", "50", "more", "true").Get("next").String()
	s.admin.do("GET /v1/waiting?cursor="+url.QueryEscape(next), "").want(200, "sessions.#", "3")

	s.admin.do("PATCH /v1/sessions/"+last.ID(), `{"archived": true}`).want(200)
	s.admin.do("GET /v1/sessions?archived=only&waiting=true", "").want(200, "sessions.#", "1", "sessions.0.id", last.ID())
	s.admin.do("GET /v1/sessions?archived=some", "").want(400, "detail", "archived must be true, false or only")
}
