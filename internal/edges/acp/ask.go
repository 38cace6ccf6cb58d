package acp

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/typed"
)

// Ask says which turns' requests an editor is asked about.
//
// An editor is a program, and may answer with nobody there: acpx --approve-all
// leaves a daemon that allows whatever it is shown. It must not be lent its
// user's role for a turn that its user never saw.
type Ask string

// The choices. The zero value is [AskUser], or [AskSent] for a client that is known to answer by itself.
const (
	// AskSent is for turns that this very connection sent.
	AskSent Ask = "sent"
	// AskUser is for turns that the editor's user prompted, from anywhere.
	AskUser Ask = "user"
	// AskAll is for every turn.
	AskAll Ask = "all"
)

// Valid reports whether a is one of the choices, or the zero value.
func (a Ask) Valid() bool { return slices.Contains([]Ask{"", AskSent, AskUser, AskAll}, a) }

// headlessClients stay connected between prompts, and answer from flags and not from a person.
var headlessClients = []string{"acpx"}

func (a Ask) forClient(name string) Ask {
	if slices.Contains(headlessClients, name) {
		return cmp.Or(a, AskSent)
	}
	return cmp.Or(a, AskUser)
}

// notOurs says why the editor is not asked about the running turn, or returns "" if it is.
// Whoever has steered the turn has prompted it too.
func (w *window) notOurs() string {
	ask := w.editor.can.Load().ask
	turn := w.state.Turn
	if ask == AskAll || turn == nil {
		return ""
	}
	prompts := []events.Admission{turn.Admission}
	for _, p := range turn.Parts {
		if p.Steer != nil {
			prompts = append(prompts, *p.Steer)
		}
	}
	for _, a := range prompts {
		if !w.sent[a.ID] && (ask == AskSent || a.By.User != w.editor.belay.Principal().User) {
			return a.By.String() + " prompted this turn, so this editor is not asked."
		}
	}
	return ""
}

// typedAnswer refuses a prompt that is an answer. In an editor only a card answers,
// and as a prompt the words would reach the agent once the request was long past.
func (w *window) typedAnswer(p *prompt, text string) (err error) {
	w.locked(func() {
		cards := typed.OnScreen(w.state, nil, w.editor.belay.Principal(), time.Now())
		open := cards.Unseen
		cards.Unseen = nil
		err = typed.Read(typed.Text{Words: text}, w.editor.registry.Claims, cards).Problem
		for _, gate := range open {
			if typed.Read(typed.Text{Words: text}, w.editor.registry.Claims, typed.Cards{Unseen: []events.Gate{gate}}).Problem != nil {
				err = events.ErrInvalid.With("That was not sent: a prompt cannot answer %s. %s",
					gate.ID, w.howToAnswer(gate))
			}
		}
	})
	if err == nil {
		return nil
	}
	// A prompt that Belay has already is left to its receipt.
	if _, missing := w.session.Receipt(p.ctx, p.input); missing == nil {
		return nil
	}
	return err
}

func (w *window) howToAnswer(gate events.Gate) string {
	if c := w.cards[gate.ID]; c != nil && !c.right.Allow {
		return c.right.Waiting
	}
	return "Use its card, or " + w.answerCommand(gate) + "."
}

func (w *window) answerCommand(gate events.Gate) string {
	verb := "approve"
	if gate.Kind == events.GateQuestion {
		verb = "answer"
	}
	return "`belay " + verb + " " + w.session.ID() + " " + gate.ID + "`"
}

// tooLate tells the editor that its answer came after the gate had closed.
func (w *window) tooLate(gate string) {
	if _, open := w.state.Gate(gate); open {
		// Loading the session again has replaced the card, and the new one is still to be answered.
		w.notify("That card was replaced, so " + gate + " is still open. Answer the new one.")
		return
	}
	what := "closed"
	if i := slices.IndexFunc(w.state.Closed, func(c events.ClosedGate) bool { return c.Gate.ID == gate }); i >= 0 {
		what = describe.Closure(w.state.Closed[i])
	}
	text := "Your answer to " + gate + " did nothing: it was " + what + "."
	call := w.turn.gates[gate]
	if call == nil { // its turn is over, and another has begun
		w.remark(text)
		return
	}
	w.notify(text)
	call.note = strings.TrimSpace(call.note + "\n\n" + text)
	w.showCall(call)
}
