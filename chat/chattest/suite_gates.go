package chattest

import (
	"fmt"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
)

func buttons(w *world) {
	lee, long := w.user("lee", events.Driver), "echo "+strings.Repeat("x", 1500)+" && rm <all>"
	p := w.thread(w.kim, "ask ls; "+long)
	card := w.see(p, "g1-1", "$ ls")
	awaitButtons := func(n int) {
		has := func() int { return len(w.current(p, card).Buttons) }
		w.eventually(fmt.Sprint(n, " buttons"), func() bool { return has() == n }, func() string { return fmt.Sprint(has()) })
	}
	awaitButtons(7)
	card = w.current(p, card)
	w.press(lee, p, card, "Allow")
	w.notice(lee, "approver role")
	w.press(w.kim, p, card, "Allow")
	if settled := w.see(p, "g1-1", "allowed by kim"); settled.ID != card.ID {
		w.t.Errorf("the card should be edited, and is %+v", settled)
	}
	awaitButtons(0)

	second := w.see(p, "g1-2", "[cut:")
	w.press(w.kim, p, card, "Allow all")
	w.notice(w.kim, "already allowed by kim")
	w.press(w.kim, p, second, "Show all")
	w.see(p, "&& rm <all>")
	w.press(w.kim, p, second, "Deny with a reason")
	if forms, ok := w.Service.(Forms); ok {
		w.eventually("a form", func() bool { return forms.Fill(w.kim, "too risky") }, func() string { return "there is none" })
	} else {
		w.see(p, "your reason")
		w.Say(w.kim, p, Said{Text: "too risky"})
	}
	w.see(p, "g1-2", "denied by kim", "too risky")
	w.see(p, "the agent heard deny (too risky)")
	if state := w.state(w.session(), "the end", func(s *events.State) bool { return s.Turn == nil }); len(state.Grants) > 0 {
		w.t.Errorf("an old button made the grant %+v", state.Grants)
	}
}

func typed(w *world) {
	w.agent.on("choose", func(t turn) error {
		question := events.Question{Text: "Which?", Choices: []events.Choice{{ID: "r", Label: "red"}, {ID: "b", Label: "blue"}}}
		for range 2 {
			verdict, err := t.ask(agents.Request{Questions: []events.Question{question}})
			if err != nil {
				return err
			}
			_ = t.say("chose " + verdict.Responses[0].Choices[0])
		}
		return nil
	})
	w.tell("choose")
	w.press(w.kim, w.dm, w.see(w.dm, "g1-1", "Which?"), "2. blue")
	w.see(w.dm, "chose b")
	w.see(w.dm, "g1-2", "Which?")
	w.tell("Red")
	w.see(w.dm, "chose r")

	w.tell("ask one; two")
	w.see(w.dm, "g2-1", "$ one")
	w.tell("allow me to explain")
	w.see(w.dm, "not taken as an answer")
	w.tell("allow bash")
	w.see(w.dm, "g2-1", "allowed by kim", "bash tool")
	w.see(w.dm, "🔓", "two", "allowed by")
	w.see(w.dm, "echo: allow me to explain")
}

// notification has a session from elsewhere follow its creator to the direct messages.
func notification(w *world) {
	s := w.terminal("nightly")
	w.submit(s, "ask deploy")
	w.see(w.dm, "nightly", "$ deploy")
	w.tell("yes")
	w.see(w.dm, "$ deploy", "allowed by kim")
	w.press(w.kim, w.dm, w.see(w.dm, "nightly", "completed", "the agent heard allow"), "Continue here")
	w.see(w.dm, "Attached to nightly")
	w.tell("more")
	w.see(w.dm, "echo: more")
	w.state(s, "a second turn", func(s *events.State) bool { return s.Tip == 2 })
}
