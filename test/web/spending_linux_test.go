//go:build interop

package web

import (
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/spending"
	"github.com/belay/belay/internal/tally"
	"github.com/belay/belay/test/rig/harness"
)

func TestSpendingIsChartedAndACapIsLifted(t *testing.T) {
	installed := os.Getenv("BELAY_TEST_AXE")
	if installed == "" {
		t.Skip("runs with $BELAY_TEST_AXE, a folder in which npm has installed axe-core")
	}
	axe, err := os.ReadFile(filepath.Join(installed, "node_modules", "axe-core", "axe.min.js"))
	harness.Must(t, err)
	b := inspector{browser(t), string(axe)}
	if b.tab == nil {
		return
	}
	script := play{"unpriced": {events.UsageAdded{Usage: events.Usage{InputTokens: 5000}}}}
	for cost := range 12 {
		used := events.Usage{InputTokens: int64(cost) * 90_000, Cost: float64(cost), Currency: "USD"}
		script[fmt.Sprint(cost)] = []any{events.UsageAdded{Usage: used}}
	}
	var daysAgo atomic.Int64
	daysAgo.Store(20)
	owner := script.owner("")
	owner.Now = func() time.Time { return time.Now().AddDate(0, 0, -int(daysAgo.Load())) }
	// In this zone it is about noon.
	owner.Caps = spending.Caps{Zone: fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12)}
	owner.Caps.Named = map[string]spending.Limits{"kim": {spending.Daily: 10}, "lee": {spending.Daily: 6}}
	s := newStage(t, owner)
	harness.Must(t, tally.Publish(t.Context(), s.Store, "default", owner.Caps))
	var sessions []*client.Session
	for _, name := range []string{"kim", "lee", "<img src=x>", "maximiliana.featherstonehaugh@example.com", "ana", "bo", "cy"} {
		session, err := s.User(name, events.Driver).Open(t.Context(), events.Spec{})
		harness.Must(t, err)
		sessions = append(sessions, session)
	}
	for day := 10; day > 0; day-- {
		daysAgo.Store(int64(2 * day))
		s.run(sessions[day%2], "4")
		s.run(sessions[2+day%5], fmt.Sprint(day))
	}
	daysAgo.Store(0)
	s.run(sessions[0], "11")
	s.run(sessions[1], "unpriced")
	s.run(sessions[1], "5")

	s.enter(b.tab, "kim", sessions[0])
	b.say("more")
	b.shows("main", "Until then only an admin can lift it")
	b.shows(".letter", "daily cap of 10.00 USD")
	b.shoot("spending-refused")
	b.open(s.edge.URL + "/#/spending")
	b.shows(".totals", "$31.00")
	b.count(".caps li", 1)
	b.shows(".caps li", "Reached; only an admin can lift it")
	b.count(".lift", 0)

	s.enter(b.tab, events.Operator, nil)
	b.press(`nav a[href="#/spending"]`)
	b.shows(".totals tfoot", "$111.00")
	b.shows(".totals", "<img src=x>")
	b.shows(".legend", "2 others")
	b.count(".plot .day", 30)
	b.count(".plot .day span", 22)
	b.until(`all(".drawing")[0].ariaLabel.startsWith("Cost for each day, by user: $111.00 in all. The most was $16.00")`)
	b.shows(`.caps [data-state="near"]`, "1 turn of demo had no cost to count")
	b.inspect("spending")
	eval[bool](b.tab, `all("main details").every((fold) => (fold.open = true))`)
	b.count(".chart tbody tr", 11)
	b.write(`[data-state="reached"] input`, "25")
	b.inspect("spending-open")
	b.press(`[data-state="reached"] .primary`)
	b.shows(".caps", "$11.00 of $25.00")
	b.shows(".caps", "Lifted from $10.00 by admin")
	b.choose(`.spending select[name="by"]`, "agent")
	b.shows(".legend", "demo")
}
