//go:build interop

package web

import (
	"fmt"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

func TestSearchOpensAtTheTurn(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	s := newStage(t, play{}.owner(""))
	session := s.Session("notes")
	s.run(session, "Mend <img src=x> parseRetryAfter (the café's)")
	for i := range 22 {
		s.run(session, fmt.Sprint("filler ", i))
	}
	s.enter(b, events.Operator, nil)
	b.press(`nav a[href="#/search"]`)
	b.write(".finder input", "filler")
	b.shows(".finder [role=status]", "The latest 20 turns")
	b.press(".finder > button")
	b.count(".hit", 22)

	b.open(s.edge.URL + "/#/search?q=CAFE+retry")
	b.count(".hit", 1)
	b.shows(".hit p", "<img src=x>")
	b.until(`[...document.querySelectorAll(".hit mark")].some((mark) => mark.textContent === "café")`)
	b.shoot("search")
	b.press(".hit")
	b.shows(`.turn.linked[data-generation="1"]`, "parseRetryAfter")
	eval[bool](b, `history.back(), true`)
	b.count(".hit", 1)
}

func TestTabsShareOneFeed(t *testing.T) {
	first := browser(t)
	if first == nil {
		return
	}
	s := newStage(t, play{}.owner(""))
	s.enter(first, events.Operator, nil)
	streams := func(n float64) {
		t.Helper()
		harness.Eventually(t, fmt.Sprint(n, " streams"), func() bool { return s.edge.Metric("belay_web_streams") == n })
	}
	streams(1)
	second := first.another()
	second.open(s.edge.URL)
	second.shows("nav footer", events.Operator)
	s.Session("made elsewhere")
	first.shows("nav .rows", "made elsewhere")
	second.shows("nav .rows", "made elsewhere")
	streams(1)

	first.open("about:blank")
	s.Session("after the leader left")
	second.shows("nav .rows", "after the leader left")
	streams(1)
}
