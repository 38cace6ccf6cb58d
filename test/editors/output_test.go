//go:build unix

package editors

import (
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/internal/agents/shell"
	"github.com/belay/belay/test/rig"
)

func TestTheShellsOutputIsACodeBlock(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Owner(actors.Config{DefaultAgent: "sh", Drivers: map[string]agents.Driver{"sh": shell.New(agents.Program{})}})
	u := start(t, r, setup{})
	u.create(r.Client)
	id := u.send("printf '# 2*3*4\\n```\\n  \\033[31m__init__.py\\033[0m'")
	u.Pick(u.see(0, cardKind), "allow_once")
	end := u.ends(id, "end_turn")
	const want = "````\n# 2*3*4\n```\n  __init__.py\n````\n"
	equal(t, Text(u.Frames()[:end.N], agentText), want)

	later := start(t, r, setup{})
	later.open("load", u.id)
	equal(t, Text(later.Frames(), agentText), want)
}

func TestAFormOutOfRangeIsAskedAgain(t *testing.T) {
	_, u, _ := begin(t, setup{can: modern})
	id := u.send("[question]")
	form := u.see(0, "elicitation/create", "from 1 to 9")
	u.Reply(form, Object{"action": "accept", "content": Object{"answer03": "12"}})
	u.see(form.N, "notice", "12", "from 1 to 9")
	u.Reply(u.see(form.N+1, "elicitation/create"), Object{"action": "accept", "content": Object{"answer03": "9"}})
	u.ends(id, "end_turn")
	has(t, Text(u.Frames(), agentText), `{"count":9}`)
}
