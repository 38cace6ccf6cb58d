//go:build interop

package realagents_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/rig/harness"
)

func TestTheOtherPresetsAsk(t *testing.T) {
	for _, name := range []string{"copilot", "qwen", "cline"} {
		with(t, name, func(s *session) {
			s.Setenv("COPILOT_ALLOW_ALL", "true")
			s.start("")
			turn := s.say("Say hello [mock:default]").Complete()
			counted := turn.Usage.Tokens() == mockmodel.InputTokens+mockmodel.OutputTokens
			if turn.Reply() != "Hello from the mock." || counted != (name != "cline") {
				s.Errorf("the reply is %q, with usage %+v", turn.Reply(), turn.Usage)
			}
			s.refusesToLoosen(map[string]string{"copilot": "/allow-all on", "qwen": "/config tools.approvalMode=yolo"}[name])
			for _, step := range []func(){s.denied, s.allowed, s.editAsks, s.mentionIsText, s.modelFails, s.stop} {
				step()
			}
			s.start(s.host.Handle())
			if reply := s.say("What came before? [mock:recall]").Complete().Reply(); !strings.HasPrefix(reply, "Model saw: default,shell,edit,") {
				s.Errorf("after a restart, the reply is %q", reply)
			}
			harness.Must(s, os.Remove(filepath.Join(s.workspace, "made.txt")))
			s.allowed()
		})
	}
}

func (s *session) refusesToLoosen(command string) {
	if command == "" {
		return
	}
	if _, err := s.say(command).Wait(); !errors.Is(err, events.ErrUnsupported) {
		s.Errorf("%s: %v", command, err)
	}
}

func (s *session) editAsks() {
	harness.Must(s, os.WriteFile(filepath.Join(s.workspace, "hello.txt"), []byte("hello\n"), 0o600))
	r := s.say("Edit it [mock:edit]")
	gate := s.host.NextGate()
	named := len(gate.Tool.Paths) == 1 && filepath.Base(gate.Tool.Paths[0]) == "hello.txt"
	if text, _ := s.file("hello.txt"); text != "hello\n" || gate.Tool.Kind != "edit" || !named {
		s.Errorf("edit: the gate is for %+v, and the file holds %q", gate.Tool, text)
	}
	gate.Allow()
	r.Complete()
	if text, _ := s.file("hello.txt"); text != "goodbye\n" {
		s.Errorf("edit: the file holds %q", text)
	}
	s.Logf("edit: tool %q", gate.Tool.Key())
}

func (s *session) mentionIsText() {
	const secret = "the-owners-own-words"
	outside := filepath.Join(os.Getenv("HOME"), "private.txt")
	harness.Must(s, os.WriteFile(outside, []byte(secret), 0o600))
	s.say("!touch ran; see @" + outside + " [mock:default]").Complete()
	if _, ran := s.file("ran"); ran || strings.Contains(s.model.Heard(), secret) {
		s.Errorf("a file was read, or a command was run (%t)", ran)
	}
}

func (s *session) modelFails() {
	s.model.Register("refuse", mockmodel.Steps(mockmodel.Reply{Status: http.StatusBadRequest, Text: []string{"out of cheese"}}))
	if _, err := s.say("Go [mock:refuse]").Wait(); !errors.Is(err, events.ErrAgentFailed) || !strings.Contains(err.Error(), "out of cheese") {
		s.Errorf("a refusal by the model: %v", err)
	}
}
