package turns

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/test/rig/harness"
)

func TestSubagentsAreNestedGatedAndStopped(t *testing.T) {
	t.Parallel()
	b := up(t, "", "")
	s := b.Session("s")
	run := b.Spawn("run", "-s", "s", "[team]")
	harness.Gates(t, s, 2)
	b.Run("show", "s", "g1-2").Want(0, "Asked by the sub-agent: Right", "make Right")
	b.Run("deny", "s", "g1-2").Want(0)
	b.Run("approve", "s", "g1-1").Want(0)
	run.WaitFor("↳ Left › Bash: make Left")

	var shown []string
	for _, p := range describe.Nest(wantTurn(t, s, 1, events.KindSubmit, "allowed, denied").Parts) {
		if p.Tool != nil {
			shown = append(shown, fmt.Sprintf("%d %s, %s: %s", p.Depth, describe.NestedTool(*p.Tool, p.Depth), p.Tool.Status, p.Text))
		} else if p.Resolution != nil {
			shown = append(shown, fmt.Sprint(p.Depth, " ", p.Resolution.Verdict))
		}
	}
	want := []string{
		"0 Agent: Left, completed: Left is done", "1 Bash: make Left, completed: ", "1 allow",
		"0 Agent: Right, completed: Right is done", "1 Bash: make Right, failed: ", "1 deny",
	}
	if !slices.Equal(shown, want) {
		t.Errorf("the turn is:\n%s", strings.Join(shown, "\n"))
	}

	// The same two are used again.
	b.Run("run", "-s", "s", "--detach", "[team]").Want(0)
	harness.Gates(t, s, 2)
	b.Run("stop", "s").Want(0)
	failed := 0
	for _, p := range harness.Turn(t, s, 2).Parts {
		if p.Tool != nil && p.Tool.Status == events.ToolFailed {
			failed++
		}
	}
	if failed != 4 {
		t.Errorf("%d of the sub-agents and their calls were stopped", failed)
	}
}

func TestACompactionsSummaryPrimesTheNextSession(t *testing.T) {
	t.Parallel()
	b := up(t, "", "")
	s := b.Session("s")
	b.Run("run", "-s", "s", "a long story").Want(0)
	b.Run("run", "-s", "s", "[squeeze] the gist of it").Want(0, "Compress the context")
	if logged := harness.Logged[events.ContextCompressed](t, s); len(logged) != 1 || logged[0].Summary != "the gist of it" {
		t.Errorf("the log has %+v", logged)
	}
	b.Run("fork", "s", "copy").Want(0)
	if primed := b.Run("run", "-s", "copy", "[blocks]").Stdout; strings.Contains(primed, "a long story") || !strings.Contains(primed, "gist") {
		t.Errorf("the fork was given %s", primed)
	}
}
