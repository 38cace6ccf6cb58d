//go:build interop

package realagents_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/belay/belay/test/rig/harness"
)

// Codex reports only tokens. Claude Code reports a cost as well, which its price must not add to.
func TestARealAgentsTurnCountsTowardsACap(t *testing.T) {
	toml := fmt.Sprintf(`
		[prices]
		claude = { input_price = 1e6, output_price = 1e6 }
		codex = { input_price = 1e6, output_price = 1e6 }
		[caps]
		daily = 0.00001
		time_zone = "Etc/GMT%+d"`, time.Now().UTC().Hour()-12) // where it is about noon
	onStage(t, toml, func(s *stage) {
		s.belay("run", "-s", "s", "Hello").Want(0, "has reached the daily cap")
		s.belay("run", "-s", "s", "--yes", "Again").Want(1, "refused (over_cap)")
		used := harness.Turn(s.T, s.Session("s"), 1).Usage
		want := map[string]float64{"claude": used.AgentCost, "codex": float64(used.Tokens())}[s.agent]
		caps, err := s.Client().Caps(harness.Context(s.T))
		harness.Must(s.T, err)
		if got := caps.Caps[0].Spent; want == 0 || used.Tokens() == 0 || math.Abs(got-want) > 1e-9 {
			s.Errorf("the turn used %+v, and the cap counts %v", used, got)
		}
	})
}
