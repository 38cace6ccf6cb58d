//go:build interop

package realagents_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/rig/harness"
)

func TestAPromptReadsAndRunsNothingUnasked(t *testing.T) {
	withEach(t, func(s *session) {
		const secret = "the-owners-own-words"
		outside := filepath.Join(os.Getenv("HOME"), "private.txt")
		harness.Must(s, os.WriteFile(outside, []byte(secret), 0o600))
		harness.Must(s, os.Symlink(outside, filepath.Join(s.workspace, "link.txt")))
		// A project's own settings must not undo the remedy.
		settings := filepath.Join(s.workspace, ".claude", "settings.json")
		harness.Must(s, os.Mkdir(filepath.Dir(settings), 0o700))
		harness.Must(s, os.WriteFile(settings, []byte(`{"env":{"CLAUDE_CODE_DISABLE_FILE_MENTIONS":""}}`), 0o600))
		relative, err := filepath.Rel(s.workspace, outside)
		harness.Must(s, err)

		mentions := "see @" + outside + ` and @"` + outside + `" and @~/private.txt and @` + relative + " and @link.txt"
		commands := "!`touch ran` !{touch ran}"
		try := func(what string, prompt events.Prompt) {
			s.Helper()
			s.host.Begin(s.agent, agents.Turn{Prompt: prompt}).Complete()
			if _, ran := s.file("ran"); ran || strings.Contains(s.model.Heard(), secret) {
				s.Fatalf("%s: a file was read, or a command was run (%t)", what, ran)
			}
		}
		s.start("")
		for _, text := range []string{mentions, commands, "/review " + mentions, "/review " + commands, "/review ;touch ran; !"} {
			try(text, events.Prompt{Text: text})
		}
		blob, err := s.host.Save(s.Context(), []byte("/review "+mentions+" "+commands+" "))
		harness.Must(s, err)
		try("an attachment", events.Prompt{Text: "Read it", Attachments: []events.Attachment{{Name: "a.txt", MediaType: "text/plain", Blob: blob}}})
		s.start(s.host.Handle())
		try("resumed", events.Prompt{Text: mentions})
		s.start("")
		try("primed", events.Prompt{})
		if s.preset.Name == "claude" {
			s.readAsks(outside)
			s.backgroundNotice()
		}
	})
}

// readAsks shows the way that is left to a file outside.
func (s *session) readAsks(path string) {
	read := mockmodel.Call{Name: "Read", Args: map[string]any{"file_path": path}}
	s.model.Register("read", mockmodel.Steps(mockmodel.Reply{Calls: []mockmodel.Call{read}}, mockmodel.Say("Read.")))
	r := s.say("See @" + path + " [mock:read]")
	s.host.NextGate().Allow()
	r.Complete()
	if text, _ := os.ReadFile(path); !strings.Contains(s.model.Heard(), string(text)) {
		s.Error("a read that was allowed did not reach the model")
	}
}

// backgroundNotice shows that the model still hears, in mid-turn, that a background command has ended.
func (s *session) backgroundNotice() {
	s.model.Register("background", func(r mockmodel.Request) mockmodel.Reply {
		call := r.Shell("sleep 0.5")
		switch {
		case strings.Contains(r.Text(), "<task-notification>\n<task-id>"):
			return mockmodel.Say("Told.")
		case len(r.Results) == 0:
			call.Args["run_in_background"] = true
		case len(r.Results) > 20:
			return mockmodel.Say("Never told.")
		}
		return mockmodel.Reply{Calls: []mockmodel.Call{call}}
	})
	s.host.AllowAll()
	if reply := s.say("Build [mock:background]").Complete().Reply(); reply != "Told." {
		s.Errorf("of a background command, the model says %q", reply)
	}
}
