//go:build interop

package web

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/belay/belay/events"
)

const (
	atEnd = `(({scrollHeight, scrollTop, clientHeight}) => scrollHeight - scrollTop - clientHeight < 2)(all(".scroller")[0])`
	// redraw does what the arrival of any news does, at a moment that the test chooses.
	redraw = `outbox.changes.dispatchEvent(new Event("change"))`
)

// settle waits until the browser has delivered the scroll and resize events that are due.
func (b *tab) settle() {
	b.t.Helper()
	eval[bool](b, `new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(true))))`)
}

func TestTheEndStaysInViewUntilTheReaderScrollsUp(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	s := newStage(t, play{}.owner(""))
	session := s.Session("tall")
	s.run(session, strings.Repeat("A line.\n\n", 100))
	s.enter(b, events.Operator, session)
	b.count(`.page[data-status="idle"] .turn`, 1)
	eval[bool](b, `import("/app/outbox.js").then((module) => !!(window.outbox = module))`)
	b.until(atEnd)

	// A draft of many lines takes room from the conversation, and each key measures it again.
	b.write("textarea", strings.Repeat("draft\n", 6))
	b.settle()
	b.do(chromedp.KeyEvent("x"))
	b.settle()
	if !eval[bool](b, atEnd) {
		t.Error("typing moved the conversation from its end")
	}
	b.press(".send")
	b.count(`.page[data-status="idle"] .turn[data-outcome="completed"]`, 2)
	b.until(atEnd)

	// A scroll is announced a frame late, and news may come first.
	if top := eval[float64](b, `all(".scroller")[0].scrollTop = 700, `+redraw+`, all(".scroller")[0].scrollTop`); top != 700 {
		t.Fatalf("news carried the reader from 700 to %v", top)
	}
	s.run(session, "more")
	b.shows(".turn:last-child .reply", "more")
	b.settle()
	b.until(`all(".scroller")[0].scrollTop === 700`)

	b.press(".jump:not([hidden])")
	s.run(session, "the last")
	b.shows(".turn:last-child .reply", "the last")
	b.until(atEnd)
}

// The time to open is logged, and not judged: a loaded machine would decide it.
func TestLongSessionOpensAtItsEnd(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	const turns = 2000
	s := newStage(t, play{}.owner(""))
	session := s.Session("long")
	for i := 1; i <= turns; i++ {
		if text := fmt.Sprintf("Turn **%d**.", i); i%200 == 0 {
			s.run(session, text)
		} else {
			s.submit(session, text)
		}
	}
	s.enter(b, events.Operator, nil)
	b.open(s.edge.URL + "/#/s/" + session.ID())
	took := eval[float64](b, `new Promise((done) => { const look = () => all(".turn").length ? done(performance.now()) : requestAnimationFrame(look); look(); })`)
	t.Logf("a session of %d turns was shown within %.0f ms of the start of navigation", turns, took)
	b.shows(".turn:last-child .reply", "Turn 2000.")
	b.until(`all(".turn:last-child")[0].getBoundingClientRect().bottom < innerHeight`)
	if n := b.requested("/turns?"); n != 1 {
		t.Errorf("opening read %d pages", n)
	}
	for shown := 20; shown < 80; shown += 20 {
		b.count(".turn", shown)
		top := eval[float64](b, `all(".scroller")[0].scrollTop = 0, (window.first = all(".turn")[0]).getBoundingClientRect().top`)
		b.count(".turn", shown+20)
		b.until(fmt.Sprintf(`Math.abs(first.getBoundingClientRect().top - %f) < 2`, top))
	}
	b.until(`all(".turn").every((e, i) => e.dataset.generation == 1921 + i)`)
}
