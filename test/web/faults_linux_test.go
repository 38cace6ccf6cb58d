//go:build interop

package web

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/web"
	"github.com/belay/belay/test/fake/fakeagent"
	"github.com/belay/belay/test/rig/harness"
)

// The edge is a real process. The namespace is the test's own, so its port is free.
func TestTabsAgreeThroughAKilledEdge(t *testing.T) {
	one := browser(t)
	if one == nil {
		return
	}
	const address = "127.0.0.1:7311"
	s, config := newStage(t, actors.Config{}), filepath.Join(t.TempDir(), "belay.toml")
	harness.Must(t, os.WriteFile(config, fmt.Appendf(nil, "[nats]\nurl = %q\n", strings.Replace(s.Server.URL, "//", "//"+s.Server.Token+"@", 1)), 0o600))
	start := func() *harness.Process {
		cmd := exec.Command(harness.Program(t, "./cmd/edge"), "web", "--config", config, "--listen", address)
		cmd.Env = []string{}
		p := harness.Start(t, cmd)
		p.WaitFor("the edge is ready")
		return p
	}
	edge, session, two := start(), s.Session("shared"), one.another()
	link, err := web.Link(harness.Context(t), s.Client, "http://"+address, events.Operator, "")
	harness.Must(t, err)
	one.open(link + "#/s/shared")
	two.open("http://" + address + "/#/s/shared")
	terminal := inTerminal(t, []string{"BELAY_TOKEN=" + s.edge.Token(events.Operator)}, "chat", "shared", "--url", "http://"+address)
	terminal.shows("shared · ")

	// A double click makes one turn. The edge dies while that is replying.
	one.write("textarea", "[slow 150 40]")
	one.press(".send", 2)
	two.shows(".reply", "1 2 3")
	terminal.shows("1 2 3")
	edge.Kill()
	for _, b := range []*tab{one, two} {
		b.shows(".banner:not([hidden])", "Reconnecting")
	}

	// So do a message sent with no edge, sending it again, and typing it again.
	two.say("while away")
	two.press(".resend")
	two.say("while away")
	two.count(".letter", 1)
	kept := eval[string](two, `JSON.stringify(localStorage)`)
	start()
	want := quote(strings.TrimSpace(fakeagent.Chunks(150)) + "\necho: while away")
	for _, b := range []*tab{one, two} {
		b.until(`text(".reply") === ` + want + ` && all('[data-outcome="completed"]').length === 2`)
		b.count(".banner:not([hidden]), .letter", 0)
	}
	terminal.shows("echo: while away")
	if shown := terminal.text(); !strings.Contains(shown, "[slow 150 40] "+fakeagent.Chunks(150)+"admin") || strings.Count(shown, "while away") != 2 {
		t.Errorf("the terminal showed:\n%s", shown)
	}

	// And so does a page that never heard that its message was stored.
	eval[bool](two, `!!Object.assign(localStorage, `+kept+`)`)
	two.open("http://" + address + "/#/s/shared")
	two.until(`localStorage.length === 0 && text(".reply") === ` + want)
	s.run(session, "last")
	if state := s.state(session); state.Generation != 3 || two.requested("/messages") < 3 {
		t.Errorf("%d turns, after %d sends", state.Generation, two.requested("/messages"))
	}
}

func TestLostTurnsAreContinuedOrDiscarded(t *testing.T) {
	b := browser(t)
	if b == nil {
		return
	}
	script := play{"hang": {say("begun"), nil}}
	s := newStage(t, script.owner(""))
	session, err := s.Client.Open(harness.Context(t), events.Spec{Pool: "frail"})
	harness.Must(t, err)
	s.enter(b, events.Operator, session)
	b.say("hang")
	b.shows(".letter", "Waiting for an owner")
	owner := s.Owner(script.owner("frail"))
	for _, remedy := range []string{".discard", ".continue"} {
		b.shows(`.turn[data-outcome=""] .reply`, "begun")
		owner.Kill()
		owner = s.Owner(script.owner("frail"))
		b.press(remedy)
		b.count(`.lost, .turn[data-outcome=""]`, 0)
		if remedy == ".discard" {
			_, err := session.Submit(harness.Context(t), client.Input{Text: "hang"})
			harness.Must(t, err)
		}
	}
	b.count(`[data-outcome="discarded"]`, 2)
	b.shows(`[data-outcome="completed"] .byline`, "continued the lost turn")
}
