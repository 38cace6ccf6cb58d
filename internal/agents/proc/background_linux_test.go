package proc

import (
	"io"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/belay/belay/internal/agents"
)

func TestOnlyAHelperHasLooseTimers(t *testing.T) {
	show := []string{"cat", "/proc/self/timerslack_ns"}
	var out strings.Builder
	helper := exec.Command(show[0], show[1:]...)
	helper.Stdout = &out
	if err := StartHelper(helper); err != nil || helper.Wait() != nil || out.String() != "1000000\n" {
		t.Errorf("a helper's slack is %q: %v", &out, err)
	}

	runtime.LockOSThread() // the thread ends with the test
	setSlack(helperSlack)
	agent, err := Start(agents.Program{Command: show}, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if slack, _ := io.ReadAll(agent.Stdout); string(slack) != "50000\n" {
		t.Errorf("the slack of a helper's agent is %q", slack)
	}
	if err := agent.Kill(); err != nil {
		t.Error(err)
	}
}
