//go:build interop

package web

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

func TestTypedAnswerStaysWithTheCardThatItWasBegunAt(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	s := newStage(t, actors.Config{})
	session := s.Session("work")
	s.enter(b, events.Operator, session)
	allowElsewhere := func() {
		_, err := session.Answer(t.Context(), events.Answer{Verdict: events.Allow})
		harness.Must(t, err)
	}

	b.say("[asks] git status; rm -rf production")
	b.shows(".gate", "git status")
	b.write("textarea", "ye")
	allowElsewhere()
	b.shows(".gate", "rm -rf production")
	b.do(chromedp.KeyEvent("s" + kb.Enter))
	b.shows(".column", "That answer was for g1-1, and did nothing")

	allowElsewhere()
	b.shows(".reply", "allowed")
	b.say("deny: wait")
	b.shows(".column", "That answer was for g1-2, and did nothing")
	b.shoot("late-answer")
	if state, err := session.State(t.Context()); err != nil || state.Generation != 1 || len(state.Queue) > 0 {
		t.Errorf("a late answer became a prompt: %+v, %v", state, err)
	}
}
