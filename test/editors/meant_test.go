package editors

import (
	"testing"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/acp"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestWhoseTurnsAnEditorIsAskedAbout(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		ask          acp.Ask
		client       string
		own, another bool
	}{
		"by default":       {"", "zed", true, false},
		"acpx by default":  {"", "acpx", false, false},
		"acpx, for a user": {acp.AskUser, "acpx", true, false},
		"only those sent":  {acp.AskSent, "zed", false, false},
		"all":              {acp.AskAll, "zed", true, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.Up(t)
			in, out := serve(t, r, setup{Config: acp.Config{Ask: c.ask}})
			u := &user{Editor: Connect(t, in, out), t: t, cwd: r.Workspace}
			u.ok("initialize", Object{"protocolVersion": 1, "clientInfo": Object{"name": c.client, "version": "1"}})
			s := u.create(r.Client)
			id := u.send("[ask] sent from here")
			u.Pick(u.see(0, cardKind, "sent from here"), "allow_once")
			u.ends(id, "end_turn")

			lees, err := r.User("lee", events.Admin).Session(t.Context(), s.ID())
			harness.Must(t, err)
			for from, asked := range map[*client.Session]bool{s: c.own, lees: c.another} {
				mark, cards := u.now(), u.count(cardKind)
				input := submit(t, from, "[ask] rm hello.txt")
				if asked {
					u.Pick(u.see(mark, cardKind, "rm hello.txt"), "deny")
					wait(t, s, input)
					continue
				}
				u.see(mark, "tool_call_update", "this editor is not asked", "belay approve")
				answer(t, s, events.Deny)
				u.see(mark, "tool_call_update", "Denied by")
				wait(t, s, input)
				equal(t, u.count(cardKind), cards)
			}
		})
	}
}

func TestALateAnswerIsRefusedAndIsNoPrompt(t *testing.T) {
	_, u, s := begin(t, setup{})
	id := u.send("[ask] deploy")
	card := u.see(0, cardKind)
	u.refused(u.send("yes"), -32602, "cannot answer g1-1")
	answer(t, s, events.Allow)
	u.ends(id, "end_turn")

	u.Pick(card, "deny")
	u.see(card.N, "tool_call_update", "did nothing", "already allowed by admin")
	u.refused(u.send("deny: wait"), -32603, "did nothing", "already allowed by admin")
	equal(t, state(t, s).Generation, 1)
	equal(t, u.say("/queue yes"), "echo: yes")
}
