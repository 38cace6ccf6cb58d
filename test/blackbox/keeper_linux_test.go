package blackbox

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

// Every agent has a keeper, which is the program itself, cut short in an init
// function. One more import there can put the costly packages before it.
func TestKeeperSkipsTheCostlyPackages(t *testing.T) {
	t.Parallel()
	keeper := &exec.Cmd{Path: harness.Program(t, "./cmd/belay"), Args: []string{"belay-keeper"}, Env: []string{"GODEBUG=inittrace=1"}}
	trace, _ := keeper.CombinedOutput() // it fails, since it has no owner
	if !strings.Contains(string(trace), "belay/events @") || strings.Contains(string(trace), "chroma") {
		t.Errorf("a keeper initialises:\n%s", trace)
	}
}
