//go:build interop

package web

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/edges/web"
	"github.com/belay/belay/test/rig/harness"
)

func TestARunnerIsChosenAndGivenUpOnInTheApp(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	server := harness.Up(t, "[users.kim]\nrole = \"approver\"\n")
	token := strings.TrimSpace(server.Run("token", "create", "kim", "--runner", "laptop").Want(0).Stdout)
	laptop := harness.New(t, "")
	laptop.Configure(fmt.Sprintf("[owner]\nworkspaces = [%q]\n", laptop.Workspace))
	cmd := laptop.Command("runner", "--url", server.Info().URL, "--config", laptop.Config)
	cmd.Env = append([]string{"BELAY_TOKEN=" + token}, laptop.Env...)
	runner := harness.Start(t, cmd)
	runner.WaitFor("is online")

	link, err := web.Link(harness.Context(t), server.Client(), server.Info().URL, "kim", "")
	harness.Must(t, err)
	b.open(link)
	b.shows("nav footer", "kim")
	b.open(server.Info().URL + "/#/runners")
	b.shows(".runners .online", laptop.Workspace)
	b.shootEveryWay("runners")

	b.open(server.Info().URL + "/#/")
	const choice = `select[aria-label="Runner"]`
	b.shows(choice, "On kim/laptop")
	b.choose(choice, "kim/laptop")
	b.shootEveryWay("runner-choice")
	b.say("[ask] make deploy")
	b.count(".gate", 1)

	runner.Kill()
	b.shows(".card.offline", "laptop is offline")
	b.shootEveryWay("runner-offline")
	b.press(".give-up")
	b.count(".gate, .give-up", 0)
}
