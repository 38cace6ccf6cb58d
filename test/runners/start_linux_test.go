package runners

import (
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

func TestARunnerStartsWhateverGoPrints(t *testing.T) {
	t.Parallel()
	b := harness.New(t, "")
	b.Env = append(b.Env, "GODEBUG=inittrace=1,gctrace=1")
	b.Start()
	b.Run("run", "--session", "s", "hello").Want(0, "echo: hello")
}
