//go:build interop

package realagents_test

import (
	"strings"
	"testing"
)

// Gemini CLI and OpenCode have no steering, system prompt, or plan that Belay could show.
func TestWhatAnAgentLacksIsMadeUpForOrSaid(t *testing.T) {
	onStageWith(t, []string{"gemini", "opencode"}, "", func(s *stage) {
		s.model.Register("say", answerByName)
		session := s.Session("s")
		s.belay("agent", "s", "shell").Want(0)
		s.belay("run", "-s", "s", "--yes", "echo plum").Want(0)
		s.belay("agent", "s", s.agent).Want(0)
		s.belay("instructions", "s", "Be brief.").Want(0)

		asking := s.Spawn("plan", "s", "[mock:shell]")
		s.gate(session, "g2-1")
		s.belay("steer", "s", "--detach", say("one")).Want(0)
		s.belay("approve", "s", "g2-1").Want(0)
		asking.Result().Want(0, "This agent has no plan mode")
		s.completed(session, 3, "ANSWERone")
		text := lastAsked(s.T, s.model, "one").Text()
		if !strings.Contains(text, "echo plum") || strings.Count(text, "Be brief.\n\n"+say("one")) != 1 {
			s.Errorf("the model was given %s", text)
		}

		if s.agent == "gemini" {
			s.belay("import", "--agent", "gemini").Want(1, "cannot list its sessions")
			s.belay("native", "s").Want(1, "no terminal program")
			s.belay("delete", "s", "confirm").Want(0, "gemini did not delete its own copy")
			return
		}
		id := s.ownSessions()[0].ID
		s.belay("import", "--agent", "opencode", id, "--session", "copy").Want(0, "Brought 2 turns")
		s.belay("run", "-s", "copy", say("two")).Want(0, "ANSWERtwo")
		s.wantSeen("two", "one")
		s.belay("delete", "copy", "confirm").Want(0, "opencode did not delete its own copy")
	})
}
