//go:build interop

package realagents_test

import (
	"strings"
	"testing"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/fake/mockmodel"
	"github.com/belay/belay/test/rig/harness"
)

func TestASteerReachesTheModelOnce(t *testing.T) {
	onStage(t, "", func(s *stage) {
		s.model.Register("slow", mockmodel.Steps(mockmodel.Reply{Text: []string{"Working.\n"}, Hang: true}))
		s.model.Register("ask", func(r mockmodel.Request) mockmodel.Reply {
			return mockmodel.Steps(calling(r.Shell("touch asked")), mockmodel.Say("Ran."))(r)
		})
		s.model.Register("count", func(r mockmodel.Request) mockmodel.Reply {
			return mockmodel.Say("Heard" + strings.Repeat(" "+r.Arg, strings.Count(r.Text(), "[mock:count "+r.Arg+"]")) + ".")
		})
		session := s.Session("s")

		s.Spawn("run", "-s", "s", "Go [mock:slow]").WaitFor("Working.")
		s.Crash()
		s.belay("steer", "s", "[mock:count midway]").Want(0, "Added to the running turn")
		s.completed(session, 1, "Heard midway.")

		s.belay("run", "-s", "s", "--detach", "Go [mock:ask]").Want(0)
		s.gate(session, "g2-1")
		s.belay("steer", "s", "[mock:count gate]").Want(0, "Added to the running turn")
		s.belay("approve", "s", "g2-1").Want(0)
		s.completed(session, 2, "Heard gate.")

		s.belay("steer", "s", "[mock:count late]").Want(0, "Heard late.")
		s.completed(session, 3, "Heard late.")
		steered := harness.Logged[events.TurnSteered](s, session)
		started := harness.Logged[events.TurnStarted](s, session)
		if len(steered) != 2 || len(started) != 3 || !s.has("asked") {
			s.Errorf("the steers are %+v and the turns %+v; the approved command ran: %t", steered, started, s.has("asked"))
		}
	})
}
