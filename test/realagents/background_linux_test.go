//go:build interop

package realagents_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/rig/harness"
)

// startJob is a call that returns while its command goes on, until a file is there.
func startJob(r mockmodel.Request, file string) mockmodel.Call {
	call := r.Shell("touch begun; until [ -e " + file + " ]; do sleep 0.05; done; echo tests-ended")
	if r.API == mockmodel.Anthropic {
		call.Args["run_in_background"] = true
	} else {
		call.Args["yield_time_ms"] = 250
	}
	return call
}

// testAndFix starts a job and ends its turn. When it is woken, it runs one more command.
// Claude Code wakes its model when a job ends. Codex does that only for a goal, and at
// once, so its model sets one and then waits for the job.
func (s *stage) testAndFix(r mockmodel.Request) mockmodel.Reply {
	job := r.Arg
	codex := r.API == mockmodel.Responses
	goals := strings.Count(string(r.Body), `"name":"create_goal","arguments"`)
	met := strings.Count(string(r.Body), `"name":"update_goal","arguments"`)
	switch {
	case len(r.Results) == 0:
		return calling(startJob(r, job))
	case codex && len(r.Results) == 1:
		return calling(mockmodel.Call{Name: "create_goal", Args: map[string]any{"objective": "pass the tests"}})
	case !said(r, "Started "+job):
		return mockmodel.Say("Started " + job + ".")
	case !said(r, "Fixing "+job):
		harness.Eventually(s, "the job to end", func() bool { return s.has(job) })
		return mockmodel.Reply{Text: []string{"Fixing " + job + "."}, Calls: []mockmodel.Call{r.Shell("echo ran >> fixed-" + job)}}
	case met < goals:
		return calling(mockmodel.Call{Name: "update_goal", Args: map[string]any{"status": "complete"}})
	}
	return mockmodel.Say("Fixed " + job + ".")
}

func TestTheFollowUpOfABackgroundJob(t *testing.T) {
	onStage(t, "", func(s *stage) {
		s.model.Register("fix", s.testAndFix)
		for i, job := range []string{"plain", "crash"} {
			crash := func() {
				if job == "crash" {
					s.Crash()
				}
			}
			prompted := uint64(2*i + 1)
			s.kim.Say("Run the tests in the background, and then fix them [mock:fix " + job + "]")
			session := s.kim.Session(s.Belay)
			s.belay("approve", session.ID(), s.gate(session, fmt.Sprintf("g%d-1", prompted)).ID).Want(0)
			s.completed(session, prompted, "Started "+job+".")
			harness.Until(s, session, "the job to be listed", func(state *events.State) bool { return len(state.Background) == 1 })
			crash()

			s.touch(job)
			gate := s.gate(session, fmt.Sprintf("g%d-1", prompted+1))
			if s.has("fixed-"+job) || gate.Tool.Command != "echo ran >> fixed-"+job {
				s.Fatalf("the gate is for %+v, and the command has run: %t", gate.Tool, s.has("fixed-"+job))
			}
			crash()
			s.belay("approve", session.ID(), gate.ID).Want(0)
			turn := s.completed(session, prompted+1, "Fixed "+job+".")
			ran, _ := os.ReadFile(filepath.Join(s.Workspace, "fixed-"+job))
			if turn.Admission.Kind != events.KindUnprompted || turn.Admission.By.User != "kim" || string(ran) != "ran\n" {
				s.Errorf("the follow-up is %+v, and its command left %q", turn.Admission, ran)
			}
			if turn.Usage.Tokens() == 0 || turn.Usage.Tokens() > 4*(mockmodel.InputTokens+mockmodel.OutputTokens) {
				s.Errorf("the follow-up used %+v", turn.Usage)
			}
			s.Logf("the follow-up used %+v", turn.Usage)
			s.kim.See("Fixed " + job + ".")
			harness.Until(s, session, "nothing to be left", func(state *events.State) bool { return !state.HasWork() })
		}
	})
}

// outlastIdleness has a turn start a job, and ends the job only after the agent would have been stopped as idle.
// It returns the session, and the runner that had the job.
func (s *stage) outlastIdleness(script, job string, generation uint64) (*client.Session, int) {
	s.kim.Say("Test it [mock:" + script + " " + job + "]")
	session := s.kim.Session(s.Belay)
	s.belay("approve", session.ID(), s.gate(session, fmt.Sprintf("g%d-1", generation)).ID).Want(0)
	s.completed(session, generation, "Started "+job+".")
	s.belay("show", session.ID()).Want(0, "\nBackground ")
	runner := s.Up.Runner(session.ID())
	// An agent that became idle later has gone by now.
	s.belay("run", "-s", "idle", "Hello").Want(0)
	harness.Eventually(s, "the idle agent to end", func() bool { return len(s.Up.Runners()) == 1 })
	s.touch(job)
	return session, runner
}

func TestABackgroundJobOutlastsIdleness(t *testing.T) {
	onStage(t, `agent_idle = "200ms"`, func(s *stage) {
		s.model.Register("fix", s.testAndFix)
		session, runner := s.outlastIdleness("fix", "done", 1)
		s.belay("approve", session.ID(), s.gate(session, "g2-1").ID).Want(0)
		s.kim.See("Fixed done.")
		if !s.has("fixed-done") {
			s.Error("the follow-up's command did not run")
		}
		harness.Eventually(s, "the agent to be idle at last", func() bool { return !harness.Alive(runner) })

		if s.agent == "codex" {
			// With no goal its model is not woken, so a notice tells of the job's end.
			s.model.Register("job", func(r mockmodel.Request) mockmodel.Reply {
				return mockmodel.Steps(calling(startJob(r, r.Arg)), mockmodel.Say("Started "+r.Arg+"."))(r)
			})
			_, runner = s.outlastIdleness("job", "aimless", 3)
			harness.Eventually(s, "the agent to be idle again", func() bool { return !harness.Alive(runner) })
			harness.Notice(s, session, "has ended.\ntests-ended")
		}
		for _, change := range harness.Logged[events.BackgroundChanged](s, session) {
			if change.Stopped != "" {
				s.Error(change.Stopped)
			}
		}
	})
}
