package web

import (
	"net/http"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestARunnersTokenOpensNoOtherRoute(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Up(t))
	ctx := harness.Context(t)
	// Its user is an admin, and has a session with a gate open.
	session, err := s.Client.Open(ctx, events.Spec{})
	harness.Must(t, err)
	_, err = session.Submit(ctx, client.Input{ID: "first", Text: "[ask] ls"})
	harness.Must(t, err)
	gate := harness.Gates(t, session, 1)[0]
	token, secret, err := s.Client.CreateToken(ctx, client.Token{User: events.Operator, Runner: "laptop"})
	harness.Must(t, err)

	nobody := caller{t: t, url: s.edge.URL}
	asBearer := nobody.with("Authorization", "Bearer "+secret)
	cookie := nobody.do("POST /v1/sign-in", `{"token": "`+s.edge.Token(events.Operator)+`"}`).Cookies()[0]
	asCookie := nobody.with("Cookie", cookie.Name+"="+secret).with("Origin", s.edge.URL)
	named := strings.NewReplacer("{session}", session.ID(), "{gate}", gate.ID, "{input_id...}", "first")
	for _, r := range routes {
		row := access[r.name]
		line := wildcard().ReplaceAllString(named.Replace(r.pattern+row.query), "any")
		for _, runner := range []caller{asBearer, asCookie} {
			answer := runner.do(line, row.body)
			switch {
			case r.name == "linkRunner":
			case r.role == "":
				answer.want(nobody.do(line, row.body).StatusCode)
			default:
				answer.want(http.StatusUnauthorized, "code", "unauthenticated")
			}
		}
	}
	nobody.do("POST /v1/sign-in", `{"token": "`+secret+`"}`).want(http.StatusUnauthorized)
	nobody.do("GET /login?code="+secret, "").want(http.StatusUnauthorized)
	if state, err := session.State(ctx); err != nil || len(state.Gates) != 1 || state.Settings.Revision != 1 {
		t.Errorf("the session has changed: %+v, %v", state, err)
	}

	asBearer.do("GET /v1/runner-link", "").want(http.StatusBadRequest, "code", "invalid")
	s.admin.do("GET /v1/runners", "").want(http.StatusOK, "runners.0.name", "laptop", "runners.0.online", "false")
	harness.Must(t, s.Client.RevokeToken(ctx, token.ID))
	asBearer.do("GET /v1/runner-link", "").want(http.StatusUnauthorized)
	s.admin.do("GET /v1/runners", "").want(http.StatusOK, "runners.#", "0")
}
