//go:build interop

package realagents_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/rig/harness"
)

// confine starts Belay again with the agent in the sandbox, and the data folder in the
// workspace. Anywhere else under /tmp, it would be out of sight with no rule to hide it.
func (s *stage) confine() {
	bwrap, err := exec.LookPath("bwrap")
	harness.Must(s, err)
	bin, _, _ := strings.Cut(s.variable("PATH"), ":")
	if err := os.Symlink(bwrap, filepath.Join(bin, "bwrap")); !os.IsExist(err) {
		harness.Must(s, err)
	}
	s.belay("down").Want(0)
	s.Up.Wait()
	s.Data = filepath.Join(s.Workspace, "data")
	s.Env = append(s.Env, "BELAY_DATA="+s.Data)
	s.Configure(fmt.Sprintf("[owner]\nagent = %[1]q\n[agents.%[1]s]\nsandbox = true\n", s.agent))
	s.Start()
}

// allow runs a prompt, and approves the one request that it must lead to.
func (s *stage) allow(prompt, reply string) {
	s.Helper()
	session := s.Session("s")
	turn := s.Spawn("run", "-s", "s", prompt)
	harness.Gates(s, session, 1)
	s.belay("approve", "s").Want(0)
	turn.Result().Want(0, reply)
}

func TestAnAgentWorksInTheSandboxAndCannotReadTheConnection(t *testing.T) {
	onStage(t, "", func(s *stage) {
		harness.Repository(s, s.Workspace, "echo hello >hello.txt; echo data >.gitignore")
		s.useTerminalBefore()
		s.confine()

		s.allow("Edit it [mock:edit "+s.Workspace+"]", "Edited.")
		if text := harness.Sh(s, s.Workspace, "cat hello.txt"); text != "goodbye" {
			s.Fatalf("after the edit, the file holds %q", text)
		}

		connection := filepath.Join(s.Data, "connection.json")
		outside := filepath.Join(s.variable("HOME"), "outside.txt")
		script := fmt.Sprintf("cat hello.txt %s >seen.txt 2>&1; touch %s 2>>seen.txt\n", connection, outside)
		harness.Must(s, os.WriteFile(filepath.Join(s.Workspace, "look.sh"), []byte(script), 0o600))
		s.allow("Run it [mock:shell sh look.sh]", "Command finished.")
		seen := harness.Sh(s, s.Workspace, "cat seen.txt")
		for _, want := range []string{"goodbye", "connection.json: No such file", "outside.txt': Read-only file system"} {
			if !strings.Contains(seen, want) {
				s.Errorf("the command's output lacks %q:\n%s", want, seen)
			}
		}
		s.readsUnasked(connection)
		token := s.Info().NATSToken
		if token == "" || strings.Contains(seen+s.model.Heard(), token) {
			s.Error("the agent has read connection.json, or that holds no token")
		}

		// Its own state has outlived the sandbox.
		s.Reboot()
		s.belay("run", "-s", "s", say("one")).Want(0, "ANSWERone")
		if !said(lastAsked(s.T, s.model, "one"), "Command finished.") {
			s.Error("the agent did not resume its own session")
		}
		program := s.onTerminal(s.Command("native", "s", "--", say("two")))
		program.see("ANSWERtwo")
		if status := program.leave(); status != 0 {
			s.Fatalf("the exit status of `belay native` is %d", status)
		}
		program.see("with 1 turn from outside")
		if list := s.ownSessions(); len(list) != 1 {
			s.Errorf("the agent lists %+v", list)
		}
	})
}

// readsUnasked has the agent read files by the way that needs no approval: Claude
// Code's tool, and for Codex a command in its own sandbox, which must work inside ours.
func (s *stage) readsUnasked(connection string) {
	var calls []mockmodel.Reply
	for _, path := range []string{filepath.Join(s.Workspace, "note.txt"), connection} {
		switch s.agent {
		case "claude":
			calls = append(calls, calling(mockmodel.Call{Name: "Read", Args: map[string]any{"file_path": path}}))
		case "codex":
			args := map[string]any{"cmd": "cat " + path, "yield_time_ms": 30_000}
			calls = append(calls, calling(mockmodel.Call{Name: "exec_command", Args: args}))
		}
	}
	harness.Sh(s, s.Workspace, "echo open-to-all >note.txt")
	s.model.Register("look", mockmodel.Steps(append(calls, mockmodel.Say("Looked."))...))
	s.belay("run", "-s", "s", "Look [mock:look]").Want(0, "Looked.")
	if heard := s.model.Heard(); !strings.Contains(heard, "open-to-all") {
		s.Errorf("the agent could not read a plain file:\n%s", heard[max(len(heard)-1500, 0):])
	}
}
