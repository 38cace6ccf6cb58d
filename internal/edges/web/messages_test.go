package web

import (
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestLateAnswerIsNoPrompt(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Up(t))
	c, session := s.admin, s.Session("s")
	post := "POST /v1/sessions/" + session.ID() + "/messages"
	c.do(post, `{"input_id": "early", "text": "approve"}`).want(200, "receipt.kind", "submit")
	c.do(post, `{"text": "[ask] deploy"}`).want(200)
	harness.Gates(t, session, 1)
	c.do(post, `{"text": "allow"}`).want(409, "code", "gate_closed") // its card was not shown

	_, err := session.Answer(t.Context(), events.Answer{Verdict: events.Allow})
	harness.Must(t, err)
	harness.Until(t, session, "the turn to end", func(s *events.State) bool { return s.Turn == nil })
	c.do(post, `{"text": "deny: wait"}`).want(409, "code", "gate_settled", "winner.verdict", "allow")
	c.do(post, `{"text": "yes", "gates": [{"id": "g2-1", "kind": "permission"}]}`).want(409, "code", "gate_settled")
	c.do(post, `{"input_id": "early", "text": "approve"}`).want(200, "receipt.outcome", "completed")
	c.do("GET /v1/sessions/s", "").want(200, "status", "idle", "generation", "2")
}
