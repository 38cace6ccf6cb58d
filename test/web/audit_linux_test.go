//go:build interop

package web

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

// logAutumn stores a change of title every quarter of an hour for three days,
// around the night when Berlin's clocks went back.
func logAutumn(t *testing.T, store *streams.Store) {
	const id = "01K8AAAAAAAAAAAAAAAAAAAAAA"
	at := time.Date(2025, 10, 24, 20, 7, 0, 0, time.UTC)
	var last streams.Record
	for seq := uint64(1); seq <= 300; seq++ {
		change := events.Change{Title: fmt.Sprint("tick ", seq)}
		body := events.SessionConfigured{By: events.Principal{User: "clock"}, Change: change}
		commit := events.Commit{MinWriter: 1, Session: id, Holder: id, Prev: last.Hash}
		commit.Events = []events.Event{events.NewEvent(seq, 1, at, body)}
		var err error
		last, err = store.Append(t.Context(), last.Position, streams.Cursor{}, commit)
		harness.Must(t, err)
		at = at.Add(15 * time.Minute)
	}
}

// filterAudit fills in fields, which are given as names and values, and waits for the rows.
func filterAudit(b *tab, fields ...string) {
	b.t.Helper()
	for field := range slices.Chunk(fields, 2) {
		eval[string](b, fmt.Sprintf(`all(".audit form")[0].elements[%s].value = %s`, quote(field[0]), quote(field[1])))
	}
	eval[string](b, `all(".audit [name=search]")[0].focus(), all(".audit [role=status]")[0].textContent = ""`)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.shows(".audit [role=status]", "Times are in")
}

func TestAuditPage(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	belay := harness.New(t, "[users.ops]\nrole = \"approver\"\n")
	rig.Fill(t, belay.Data, func(store *streams.Store) { logAutumn(t, store) })
	env := slices.Clip(belay.Env)
	belay.Env = append(env, "TZ=America/Los_Angeles")
	belay.Start()
	belay.Env = append(env, "TZ=Europe/Berlin")
	_, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride,
		emulation.SetTimezoneOverrideParams{TimezoneID: "Europe/Berlin"})
	harness.Must(t, err)

	ctx := harness.Context(t)
	ops, err := belay.Client().AsUser(ctx, "ops")
	harness.Must(t, err)
	session, err := ops.Open(ctx, events.Spec{})
	harness.Must(t, err)
	long := "psql -c 'select 1' " + strings.Repeat("--set <b>padding</b>=1 ", 120) + "&& dropdb staging"
	for _, step := range []struct {
		command string
		verdict events.Verdict
	}{{"make deploy", events.Allow}, {long, events.Deny}} {
		receipt, err := session.Submit(ctx, client.Input{Text: "[ask] " + step.command})
		harness.Must(t, err)
		gate := harness.Gates(t, session, 1)[0]
		_, err = session.Answer(ctx, events.Answer{Gate: gate.ID, Verdict: step.verdict})
		harness.Must(t, err)
		_, err = session.Wait(ctx, receipt.InputID)
		harness.Must(t, err)
	}
	const title = "Release the billing service"
	_, err = session.Configure(ctx, events.Change{Title: title})
	harness.Must(t, err)

	b.do(chromedp.EmulateViewport(1280, 800))
	b.open(strings.TrimSpace(belay.Run("token", "link").Want(0).Stdout))
	b.shows("nav", title)
	b.press(`nav a[href="#/audit"]`)
	b.shows(".audit tbody", title)
	b.shows(".audit tbody", "denied: psql")

	// Nothing is cut off, on a desk or on a phone.
	for name, width := range map[string]int64{"desktop": 1280, "phone": 390} {
		b.do(chromedp.EmulateViewport(width, 840))
		b.until(`document.getAnimations().length === 0 && all(".audit :is(input, select, button, td, a)").every((e) =>
			e.getBoundingClientRect().right <= innerWidth && (e.tagName !== "TD" || e.scrollWidth <= e.clientWidth))`)
		b.until(`all(".audit :is(input, select)").every((e) => e.offsetWidth >= 100)`)
		for _, theme := range []string{"light", "dark"} {
			eval[string](b, `document.documentElement.dataset.theme = `+quote(theme))
			b.shoot("audit-" + name + "-" + theme)
		}
	}
	b.do(chromedp.EmulateViewport(390, 500))

	// A long command is found by its end, and can be read whole.
	filterAudit(b, "search", "DROPDB", "user", "Ops ", "in", title, "kind", "verdict")
	b.count(".audit tbody tr", 1)
	b.until(`!text(".audit tbody").includes("dropdb")`)
	b.press(".audit .whole")
	b.shows(".audit .text", long)
	belay.Run("audit", "--search", "DROPDB", "--user", "Ops ", "--session", title, "--kind", "verdict", "--json").
		Want(0, long, `"title":"`+title+`"`)

	// Its link leads to the very event, and Back to the same search.
	var denial uint64
	for e, err := range session.Events(ctx, 0) {
		harness.Must(t, err)
		if _, settled := e.Body.(events.GateSettled); settled {
			denial = e.Seq
		}
	}
	b.press(".audit .where a")
	b.until(fmt.Sprintf(`location.hash === "#/s/%s/timeline/%d"`, session.ID(), denial))
	b.shows(".facts", fmt.Sprintf("%d, at ", denial))
	eval[bool](b, `!history.back()`)
	b.count(".audit tbody tr", 1)
	b.until(`all("[name=search]")[0].value === "DROPDB" && all("[name=kind]")[0].value === "verdict"`)

	// The page and the command agree in the viewer's zone, which is not the server's.
	shownTimes := func() []string {
		return eval[[]string](b, `all(".audit tbody time").map((e) => e.textContent).reverse()`)
	}
	printedTimes := func(flags ...string) []string {
		table := belay.Run(append([]string{"audit", "--user", "clock"}, flags...)...).Want(0).Stdout
		return regexp.MustCompile(`(?m)^2025\S+ \S+`).FindAllString(table, -1)
	}
	for _, c := range []struct {
		since, until, first, last string
		rows                      int
	}{
		{"2025-10-25 09:30", "2025-10-25 10:00", "2025-10-25 09:37:00", "2025-10-25 09:52:00", 2},
		{"2025-10-27 09:30", "2025-10-27 10:00", "2025-10-27 09:37:00", "2025-10-27 09:52:00", 2},
		{"2025-10-25", "2025-10-25", "2025-10-25 00:07:00", "2025-10-25 23:52:00", 24 * 4},
		{"2025-10-26", "2025-10-26", "2025-10-26 00:07:00", "2025-10-26 23:52:00", 25 * 4},
		{"2025-10-26 02:00", "2025-10-26 03:00", "2025-10-26 02:07:00", "2025-10-26 02:52:00", 2 * 4},
	} {
		filterAudit(b, "search", "", "user", "clock", "in", "", "kind", "", "since", c.since, "until", c.until)
		shown := shownTimes()
		if len(shown) != c.rows || shown[0] != c.first || shown[c.rows-1] != c.last {
			t.Errorf("from %s to %s the page has %q", c.since, c.until, shown)
		}
		if printed := printedTimes("--since", c.since, "--until", c.until); !slices.Equal(shown, printed) {
			t.Errorf("from %s to %s the page has %q, and the command %q", c.since, c.until, shown, printed)
		}
	}

	// Two pages, or one download, have every row.
	filterAudit(b, "since", "", "until", "")
	b.shows(".audit [role=status]", "Rows 1 to 200 of 300. Times are in Europe/Berlin.")
	newest := shownTimes()
	b.press(".audit .older")
	b.shows(".audit [role=status]", "Rows 201 to 300 of 300")
	if paged := append(shownTimes(), newest...); !slices.Equal(paged, printedTimes()) {
		t.Errorf("the pages have %q", paged)
	}
	downloaded := eval[string](b, `fetch(all(".audit .download")[0].href).then((response) => response.text())`)
	belay.Env = env
	printed := belay.Run("audit", "--user", "clock", "--csv", "--tz", "Europe/Berlin").Want(0, "02:07:00+01:00").Stdout
	if "\uFEFF"+downloaded != printed { // the browser takes the mark off
		t.Errorf("the download is:\n%.500s", downloaded)
	}
}
