//go:build interop

package realagents_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/rig/harness"
)

var planFile = regexp.MustCompile(`/[^\s"\\]+/plans/[\w-]+\.md`)

// planAndBuild puts forward a plan to make the marker's file, and makes it once that is approved.
// Claude Code's model writes a file and calls a tool; Codex's puts the plan in its reply.
func planAndBuild(r mockmodel.Request) mockmodel.Reply {
	plan := "# Plan\n\n1. Make `" + r.Arg + "`"
	build := calling(r.Shell("touch " + r.Arg))
	if r.API == mockmodel.Responses {
		if !strings.Contains(r.Text(), "Implement the approved plan") {
			return mockmodel.Say("<proposed_plan>\n", plan, "\n</proposed_plan>")
		}
		return mockmodel.Steps(build, mockmodel.Say("Built."))(r)
	}
	write := mockmodel.Call{Name: "Write", Args: map[string]any{"file_path": planFile.FindString(r.Text()), "content": plan}}
	return mockmodel.Steps(calling(write), calling(mockmodel.Call{Name: "ExitPlanMode"}), build, mockmodel.Say("Built."))(r)
}

func TestAPlanIsSentBackApprovedAndCarriedOut(t *testing.T) {
	// As root, which it is in the test's namespace, Claude Code would have no mode that bypasses
	// permissions for its plan mode to borrow. This gives it the one that users have.
	onStage(t, "[agents.claude]\nenv = { IS_SANDBOX = \"1\" }", func(s *stage) {
		s.model.Register("plan", planAndBuild)
		session := s.Session("s")
		s.belay("mode", "s", "plan").Want(0)
		s.belay("run", "-s", "s", "--detach", "Make a file [mock:plan first]").Want(0)
		if plan := s.gate(session, "g1-1").Plan(); plan != "# Plan\n\n1. Make `first`" {
			s.Fatalf("the plan is %q", plan)
		}
		s.belay("deny", "s", "g1-1", "--reason", "Another name [mock:plan second]").Want(0)
		s.gate(session, "g1-2")
		s.belay("show", "s").Want(0, "Plan g1-2", "1. Make `second`")
		s.belay("mode", "s").Want(0, "Mode: plan")
		s.belay("approve", "s", "g1-2").Want(0)
		if gate := s.gate(session, "g1-3"); gate.Tool.Command != "touch second" || s.has("second") {
			s.Fatalf("after the plan it asks about %+v", gate.Tool)
		}
		s.belay("approve", "s", "g1-3").Want(0)
		if reply := s.completed(session, 1, "Built.").Reply(); reply != "Built." || !s.has("second") || s.has("first") {
			s.Errorf("the reply is %q; the second file is there: %t", reply, s.has("second"))
		}
		s.belay("mode", "s").Want(0, "Mode: default")
		if s.agent != "claude" {
			return
		}

		// Its model can enter plan mode by itself, and still has to ask there.
		s.model.Register("enter", func(r mockmodel.Request) mockmodel.Reply {
			enter := calling(mockmodel.Call{Name: "EnterPlanMode"})
			leave := calling(mockmodel.Call{Name: "ExitPlanMode"})
			return mockmodel.Steps(enter, calling(r.Shell("touch early")), leave, mockmodel.Say("Done."))(r)
		})
		s.belay("run", "-s", "s", "--detach", "Think first [mock:enter]").Want(0)
		if gate := s.gate(session, "g2-1"); gate.Tool.Command != "touch early" || s.has("early") {
			s.Fatalf("in plan mode it asks about %+v; the command has run: %t", gate.Tool, s.has("early"))
		}
		s.belay("mode", "s").Want(0, "Mode: plan")
		s.belay("deny", "s", "g2-1").Want(0)
		if gate := s.gate(session, "g2-2"); gate.Plan() == "" {
			s.Fatalf("it asks about %+v", gate.Tool)
		}
		s.belay("approve", "s", "g2-2").Want(0)
		s.completed(session, 2, "Done.")
		harness.Until(s, session, "plan mode to end", func(state *events.State) bool { return state.Settings.Mode == events.ModeDefault })
	})
}
