//go:build interop

package web

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/test/rig/harness"
)

const (
	why = "Why does the upload test fail now and then?"
	fix = "Fix it, and run the tests."
)

func tool(id, name, kind, title string) events.ToolUpdated {
	return events.ToolUpdated{Tool: events.Tool{ID: id, Name: name, Kind: kind, Title: title, Status: events.ToolCompleted, Output: "package upload\n"}}
}

var edit = events.Tool{ID: "e", Name: "Edit", Kind: "edit", Title: "Edit upload/retry.go", Status: events.ToolPending, Diffs: []events.Diff{{
	Path: "upload/retry.go",
	Old:  "\tfor range attempts {\n\t\terr = put(ctx, body)\n\t\tif !temporary(err) {\n",
	New:  "\tfor range attempts {\n\t\t// Each attempt needs a reader of its own.\n\t\terr = put(ctx, bytes.NewReader(data))\n\t\tif !temporary(err) {\n",
}}}

var demo = play{
	why: {
		events.AgentDescribed{Name: "demo", Options: []events.Option{{ID: "model", Name: "Model", Current: "large", Choices: []events.Choice{{ID: "small", Label: "Small model"}, {ID: "large", Label: "Large model"}}}}},
		events.TitleSuggested{Title: "Flaky upload test"},
		events.Chunk{Kind: events.PartThought, Text: "It fails only when the first attempt times out, so the retry is the place to look."},
		tool("1", "Search", "search", "Search for TestUploadRetries"), tool("2", "Read", "read", "Read upload/retry.go"),
		say(strings.ReplaceAll("## The retry sends an empty body\n\n'Upload' makes its reader **once**, so a second attempt finds it drained:\n\n"+
			"'''go\nbody := bytes.NewReader(data) // read to the end by attempt 1\nfor range attempts {\n\tif err = put(ctx, body); err != nil {\n\t\tlog.Printf(\"retrying in %d ms\", 200)\n\t}\n}\n'''\n\n"+
			"| Attempt | Bytes sent | Result |\n|---|--:|---|\n| 1 | 4,096 | timed out |\n| 2 | 0 | checksum mismatch |\n\n"+
			"- [x] Reproduced with '-count=200'\n- [ ] Check the other callers of [io.Reader](https://pkg.go.dev/io#Reader)\n\n> It affects real uploads too.", "'", "`")),
		events.UsageAdded{Usage: events.Usage{InputTokens: 17200, OutputTokens: 640, Cost: 0.07, Currency: "USD", ContextUsed: 18000, ContextSize: 200000}},
	},
	fix: {
		events.PlanUpdated{Steps: []events.PlanStep{{Text: "Find where the reader is reused", Status: "completed"}, {Text: "Give each attempt its own reader", Status: "in_progress"}, {Text: "Run the upload tests", Status: "pending"}}},
		events.Chunk{Kind: events.PartThought, Text: "The data is in memory already."},
		tool("1", "Read", "read", "Read upload/retry.go"),
		say("The data is already in memory, so each attempt can have a fresh `bytes.Reader`."),
		events.ToolUpdated{Tool: edit}, agents.Request{Tool: &edit},
	},
	"Add an index on orders.created_at": {tool("1", "Read", "read", "Read db/schema.sql"), say("I will add the index **concurrently**, so that writes are not"), nil},
	"Upgrade the linter":                {say("Reading the configuration."), nil},
	"Draft the release notes": {agents.Request{Questions: []events.Question{{Text: "Who are the notes for?", WriteIn: true, Choices: []events.Choice{
		{ID: "users", Label: "Users"}, {ID: "operators", Label: "Operators"},
	}}}}},
}

// TestScreenshots also checks that no page is wider than a phone.
func TestScreenshots(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	s := newStage(t, demo.owner(""))
	open := func(pool string) *client.Session {
		session, err := s.Client.As(events.Principal{User: events.Operator, Role: events.Admin, Via: "web"}).Open(harness.Context(t), events.Spec{Pool: pool})
		harness.Must(t, err)
		return session
	}
	s.run(open(""), "Explain the billing module")
	doomed, lost := s.Owner(demo.owner("other")), open("other")
	s.submit(lost, "Add an index on orders.created_at")
	s.submit(lost, "Then update the docs")
	harness.Until(t, lost, "text", func(s *events.State) bool { return s.Turn != nil && s.Turn.Reply() != "" && len(s.Queue) == 1 })
	doomed.Kill()
	s.Owner(demo.owner("other"))
	s.submit(open(""), "Draft the release notes")
	s.submit(open(""), "Upgrade the linter")
	main := open("")
	s.run(main, why)

	shoot := func(name string) {
		for _, size := range []struct {
			name          string
			width, height int64
		}{{"desktop", 1280, 840}, {"phone", 390, 800}} {
			b.do(chromedp.EmulateViewport(size.width, size.height, chromedp.EmulateScale(1.5)))
			b.until(`all("body, .scroller").every((e) => e.scrollWidth <= e.clientWidth) && document.getAnimations().every((a) => a.animationName)`)
			for _, theme := range []string{"light", "dark"} {
				// The test's temporary folder would make the picture differ at each run.
				eval[string](b, `all(".titles p, .folder code").forEach((p) => p.textContent = p.textContent.replace(`+quote(s.Workspace)+`, "~/shop")); document.documentElement.dataset.theme = `+quote(theme))
				if name == "gate" { // it is the manual's picture
					b.ready(".allow")
				}
				b.shoot(name + "-" + size.name + "-" + theme)
			}
		}
		b.do(chromedp.EmulateViewport(1280, 800))
	}
	b.open(s.edge.URL)
	b.shows("h1", "Sign in")
	shoot("door")
	s.enter(b, events.Operator, nil)
	b.shows(".start select", "demo")
	b.count(".row", 5)
	shoot("home")
	b.press(`.row[href$="` + main.ID() + `"]`)
	b.shows(".reply .code .keyword", "for")
	b.shows(".reply td.right", "4,096")
	shoot("rich")
	b.say(fix)
	b.shows(".gate .diff .added", "Each attempt")
	b.shows(".count", "3")
	b.count(`.row[data-status="waiting"]`, 2)
	shoot("gate")
	b.press(".more")
	b.shows("dialog[open]", main.ID())
	shoot("details")
	b.do(chromedp.KeyEvent("\x1b"))
	b.press(`.row[data-status="lost"]`)
	b.shows(".lost", "cut off")
	shoot("lost")
	b.press(`[href="#/waiting"]`)
	b.count(".card", 3)
	shoot("waiting")
}
