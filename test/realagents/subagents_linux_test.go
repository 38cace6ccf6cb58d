//go:build interop

package realagents_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/rig/harness"
)

// delegate hands the marker's script to a sub-agent, and waits for it.
func delegate(r mockmodel.Request) mockmodel.Reply {
	task := "Do it [mock:" + r.Arg + "]"
	done := mockmodel.Say("Delegated.")
	if r.API == mockmodel.Anthropic {
		args := map[string]any{"description": "Helper", "prompt": task, "subagent_type": "general-purpose", "run_in_background": false}
		return mockmodel.Steps(calling(mockmodel.Call{Name: "Agent", Args: args}), done)(r)
	}
	const group = "multi_agent_v1"
	spawn := mockmodel.Call{Namespace: group, Name: "spawn_agent", Args: map[string]any{"message": task}}
	child := gjson.Get(strings.Join(r.Results, "\n"), "agent_id").String()
	wait := mockmodel.Call{Namespace: group, Name: "wait_agent", Args: map[string]any{"targets": []string{child}, "timeout_ms": 600_000}}
	return mockmodel.Steps(calling(spawn), calling(wait), done)(r)
}

func TestASubagentIsNestedGatedAndStopped(t *testing.T) {
	onStage(t, "", func(s *stage) {
		s.model.Register("delegate", delegate)
		s.model.Register("quick", func(r mockmodel.Request) mockmodel.Reply {
			return mockmodel.Steps(calling(r.Shell("touch made")), mockmodel.Say("The helper is done."))(r)
		})
		s.model.Register("slow", func(r mockmodel.Request) mockmodel.Reply {
			return mockmodel.Steps(calling(r.Shell("echo $$ > new; mv new pid; exec sleep 600")), mockmodel.Reply{Hang: true})(r)
		})
		session := s.Session("s")
		s.belay("run", "-s", "s", "--detach", "Go [mock:delegate quick]").Want(0)
		gate := s.gate(session, "g1-1")
		title := map[string]string{"claude": "Helper", "codex": "Do it"}[s.agent]
		s.belay("show", "s").Want(0, "Asked by the sub-agent: "+title, "touch made")
		s.belay("approve", "s", gate.ID).Want(0)
		turn := s.completed(session, 1, "Delegated.")
		var helper, command describe.Nested
		for _, p := range describe.Nest(turn.Parts) {
			if p.Tool != nil && p.ID == gate.Tool.Parent {
				helper = p
			} else if p.Tool != nil && p.ID == gate.Tool.ID {
				command = p
			}
		}
		if helper.Tool == nil || helper.Tool.Status != events.ToolCompleted || !strings.Contains(helper.Text, "The helper is done.") {
			s.Errorf("the sub-agent is %+v, and said %q", helper.Tool, helper.Text)
		}
		if command.Depth != 1 || !s.has("made") || strings.Contains(turn.Reply(), "helper") {
			s.Errorf("its command is %+v, and the reply %q", command, turn.Reply())
		}

		// The agent's own record has nothing that the log lacks, and an import shows the delegation.
		id := s.ownSessions()[0].ID
		s.belay("import", "--agent", s.agent, id, "--session", "s").Want(0, "Brought 0 turns")
		s.belay("import", "--agent", s.agent, id, "--session", "copy").Want(0, "Brought 1 turn ")
		delegates := func(p events.Part) bool { return p.Tool != nil && strings.Contains(p.Tool.Input, "Do it [mock:quick]") }
		if imported := harness.Logged[events.TurnCopied](s, s.Session("copy"))[0].Turn; !slices.ContainsFunc(imported.Parts, delegates) {
			s.Errorf("the imported turn is %+v", imported.Parts)
		}

		s.belay("run", "-s", "s", "--detach", "--yes", "Go [mock:delegate slow]").Want(0)
		harness.Eventually(s, "the sub-agent's command", func() bool { return s.has("pid") })
		text, err := os.ReadFile(filepath.Join(s.Workspace, "pid"))
		harness.Must(s, err)
		pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
		harness.Must(s, err)
		s.belay("stop", "s").Want(0)
		harness.Eventually(s, "that command to end", func() bool { return !harness.Alive(pid) })

		s.belay("compress", "s").Want(0, "Compress the context")
		if summary := harness.Turn(s, session, 3).Summary; (summary != "") != (s.agent == "claude") {
			s.Errorf("the summary is %q", summary)
		}
	})
}
