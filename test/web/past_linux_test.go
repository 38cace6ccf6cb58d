//go:build interop

package web

import (
	"fmt"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/upkeep/audit"
	"github.com/belay/belay/test/rig/harness"
)

func TestTimelineAndAudit(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	s := newStage(t, actors.Config{})
	session := s.Session("work")
	s.run(session, "[rich]")
	s.submit(session, "[ask] make <b>deploy</b>")
	opened := harness.Until(t, session, "the gate", func(s *events.State) bool { return len(s.Gates) == 1 }).Seq
	_, err := session.Answer(harness.Context(t), events.Answer{Verdict: events.Allow, Grant: events.ScopeTool})
	harness.Must(t, err)
	s.run(session, "[ask] dropdb staging")
	s.run(session, "the last word")

	s.enter(b, events.Operator, session)
	b.do(chromedp.EmulateViewport(1280, 800))
	b.press(`.tabs a[href$="timeline"]`)
	b.shows(".facts", "Idle")
	b.shows(".reply", "echo: the last word")
	b.count(`[data-lane="gate"] i`, 3)
	b.count(`[data-lane="epoch"] i`, 1)
	eval[bool](b, fmt.Sprintf(`Object.assign(all("[type=range]")[0], {value: %d}).dispatchEvent(new Event("input"))`, opened))
	b.shows(".facts", "Needs an answer")
	b.shows(".bygone[inert] .gate", "make <b>deploy</b>")
	b.shoot("timeline")
	eval[bool](b, `!all("[type=range]")[0].focus()`)
	b.do(chromedp.KeyEvent(kb.ArrowRight))
	b.shows(".verdict", "allowed by admin")
	b.count(".bygone .gate", 0)

	b.press(`nav a[href="#/audit"]`)
	b.shows(".audit tbody", "make <b>deploy</b>")
	b.shoot("audit")
	if offered := eval[[]string](b, `[...all('[name="kind"]')[0].options].map((o) => o.value).filter(Boolean)`); !slices.Equal(offered, audit.Kinds) {
		t.Errorf("the page filters by %q, and there are %q", offered, audit.Kinds)
	}
	b.choose(`[name="kind"]`, "automatic")
	b.count(".audit tbody tr", 1)
	b.shows(".audit tbody", "by grant g2-1")
	b.write(`[name="until"]`, "soon")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.shows(".audit [role=status]", "is not a time")
}
