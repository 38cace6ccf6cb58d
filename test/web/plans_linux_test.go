//go:build interop

package web

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/test/rig/harness"
)

func propose(id, plan string) agents.Request {
	plan = strings.ReplaceAll(plan, "'", "`")
	return agents.Request{Tool: &events.Tool{ID: id, Name: "ExitPlanMode", Kind: "switch_mode", Status: events.ToolPending, Plan: plan}}
}

func callOf(subagent string, call events.ToolUpdated) events.ToolUpdated {
	call.Tool.Parent = subagent
	call.Tool.Subagent = subagent
	return call
}

func TestPlansAndSubagentsOnAPhone(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	command := events.Tool{
		ID: "test", Name: "Bash", Kind: "execute", Status: events.ToolPending, Command: "go test ./importer/...",
		Parent: "Run the tests", Subagent: "Run the tests",
	}
	s := newStage(t, play{"Add a cache": {
		propose("first", "# Cache the importer\n\n1. Add a **bounded** cache to 'internal/importer/a_rather_long_file_name_for_a_phone.go'\n"+
			"2. Keep <b>it</b> on disk\n\n'''go\ncache := lru.New[string, *Record](maxRecords) // evicts the oldest record first\n'''\n\n"+
			strings.Repeat("- Check one more caller of the importer\n", 20)),
		propose("second", "# Cache in memory"),
		tool("Find the callers", "Agent", "think", "Find the callers"),
		tool("Check the change", "Agent", "think", "Check the change"),
		callOf("Check the change", tool("Run the tests", "Agent", "think", "Run the tests")),
		callOf("Find the callers", tool("search", "Search", "search", "Search for importer.Load in every package")),
		events.ToolUpdated{Tool: command},
		agents.Request{Tool: &command},
	}}.owner(""))
	session := s.Session("work")
	s.enter(b, events.Operator, session)
	b.do(chromedp.EmulateViewport(390, 800))
	const fits = `all("body, .scroller").every((e) => e.scrollWidth <= e.clientWidth)`

	b.say("/plan Add a cache")
	b.shows(".gate .prose strong", "bounded")
	b.shows(".gate .prose", "Keep <b>it</b> on disk")
	b.until(fits)
	b.shoot("plan-phone")
	b.write(".gate input", "Keep it in memory")
	b.press(".gate .deny")
	b.shows(".gate .prose", "Cache in memory")
	if first := harness.Logged[events.GateSettled](t, session)[0].Resolution; first.Reason != "Keep it in memory" {
		t.Errorf("the plan was sent back with %+v", first)
	}
	b.press(".gate .allow")

	b.shows(".gate", "Asked by the sub-agent: Run the tests")
	b.until(`all(".parts > [data-depth]").slice(-5).map((e) => e.dataset.depth).join("") === "01012"`)
	b.until(fits)
	b.shoot("subagents-phone")
	if mode := s.state(session).Settings.Mode; mode != events.ModeDefault {
		t.Errorf("after the plan the mode is %s", mode)
	}
}
