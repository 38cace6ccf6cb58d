package acp

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/access"
)

// card is the editor's view of an open gate. Its answer names the gate that it
// was made for, and it closes only when the log says that the gate has.
type card struct {
	ctx    context.Context
	cancel context.CancelFunc
	gate   string // empty for a question of the edge's own

	// The window's lock guards the rest.
	request   json.RawMessage // the id of the request that the editor is showing
	dismissed bool
	right     client.Right // what the editor's user may do at the gate
}

// errDismissed is no verdict: the gate stays open, for this editor and for others.
var errDismissed = errors.New("the card was dismissed")

func newCard(ctx context.Context) *card {
	c := &card{}
	c.ctx, c.cancel = context.WithCancel(ctx)
	return c
}

// offerCards offers each open gate that has no card.
func (w *window) offerCards() {
	if w.state.Lost || w.muted() || w.broken != nil || !w.isGreeted() {
		return
	}
	for _, gate := range w.state.Gates {
		if w.cards[gate.ID] != nil {
			continue
		}
		c := newCard(w.ctx)
		c.gate = gate.ID
		call := w.gateCall(gate)
		w.cards[gate.ID] = c
		c.right = access.ByRole(w.editor.belay.Principal().Role).At(gate)
		w.showCall(call)
		shownAs := call.Tool
		w.editor.tasks.Go(func() {
			if w.isOurs(c, gate, call) {
				w.runCard(c, gate, shownAs)
			}
		})
	}
}

// isOurs reports whether to ask the editor about a gate. If not, it says in the gate's call who can answer.
func (w *window) isOurs(c *card, gate events.Gate, call *toolCall) bool {
	rights, _ := persist(c.ctx, func() (client.Rights, error) { return w.session.Rights(c.ctx) })
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, open := w.state.Gate(gate.ID); !open || c.ctx.Err() != nil {
		return false
	}
	c.right = rights.At(gate)
	why := w.notOurs()
	switch {
	case !c.right.Allow:
		call.note = c.right.Waiting
	case why != "":
		call.note = "Waiting. " + why + " To answer: " + w.answerCommand(gate) + "."
	default:
		return true
	}
	w.showCall(call)
	return false
}

func (w *window) withdrawCards(which func(gate string) bool) {
	for gate, c := range w.cards {
		if which(gate) {
			w.withdraw(c)
			delete(w.cards, gate)
		}
	}
}

func (w *window) withdraw(c *card) {
	c.cancel()
	if c.request != nil {
		_ = w.editor.conn.Notify(w.editor.ctx, "$/cancel_request", object{"requestId": c.request})
		c.request = nil
	}
}

// forgetDismissals lets dismissed cards be offered again.
func (w *window) forgetDismissals() {
	maps.DeleteFunc(w.cards, func(_ string, c *card) bool { return c.dismissed })
}

func (w *window) runCard(c *card, gate events.Gate, shownAs events.Tool) {
	defer c.cancel()
	// Whoever approves must see all of what will run.
	gate, err := persist(c.ctx, func() (events.Gate, error) { return client.Whole(c.ctx, w.session, gate) })
	for again := err == nil; again; {
		var answer events.Answer
		if answer, err = w.askGate(c, gate, shownAs); err == nil {
			err = w.sendAnswer(gate, answer)
		}
		again = errors.Is(err, events.ErrInvalid) || errors.Is(err, events.ErrTooLarge)
		if again {
			w.locked(func() { w.remark("That answer was not taken: " + err.Error() + ".") })
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case errors.Is(err, events.ErrGateSettled), errors.Is(err, events.ErrGateClosed):
		w.tooLate(gate.ID)
	case err == nil, c.ctx.Err() != nil:
	case errors.Is(err, errDismissed):
		c.dismissed = true
		if call := w.turn.gates[gate.ID]; call != nil {
			call.note = "Still waiting. Answer it from a terminal: " + w.answerCommand(gate) + "."
			w.showCall(call)
		}
	default:
		c.dismissed = true
		w.say("That answer was not taken: " + err.Error() + ".")
	}
}

// sendAnswer outlasts a cut link, and the editor's leaving.
func (w *window) sendAnswer(gate events.Gate, answer events.Answer) error {
	answer.Gate = gate.ID
	ctx := w.editor.ctx
	c := events.Command{Kind: events.KindAnswer, InputID: client.NewID(), Answer: &answer}
	_, err := persist(ctx, func() (events.Receipt, error) { return w.session.Control(ctx, c) })
	return err
}

func (w *window) askGate(c *card, gate events.Gate, tool events.Tool) (events.Answer, error) {
	switch {
	case gate.Kind == events.GateQuestion && w.editor.can.Load().forms:
		return w.askForm(c, gate, tool)
	case gate.Kind == events.GateQuestion:
		return w.askChoices(c, gate, tool)
	case gate.Plan() != "":
		return w.askPlan(c, gate, tool)
	}
	options := []option{{"allow_once", "Allow", "allow_once"}, {"deny", "Deny", "reject_once"}}
	texts := []string{gate.Message}
	if gate.Tool != nil {
		id := tool.ID
		tool = *gate.Tool
		tool.ID = id
		tool.Status = events.ToolPending
		if tool.Command != "" {
			texts = []string{fenced(tool.Command), gate.Message}
		}
		// Modes, not grants, are how an editor lets edits through.
		if len(tool.Diffs) == 0 && tool.Kind != "edit" {
			options = []option{options[0], {"allow_session", "Allow " + tool.Key() + " in this session for a while", "allow_always"}, options[1]}
		}
	}
	picked, err := w.pick(c, tool, texts, options)
	return map[string]events.Answer{
		"allow_once":    {Verdict: events.Allow},
		"allow_session": {Verdict: events.Allow, Grant: events.ScopeTool},
		"deny":          {Verdict: events.Deny},
	}[picked], err
}

type option struct {
	ID   string `json:"optionId"`
	Name string `json:"name"`
	Kind string `json:"kind"`
}

// pick shows a permission request, and returns the id of one of its options.
func (w *window) pick(c *card, tool events.Tool, texts []string, options []option) (string, error) {
	var response struct {
		Outcome struct{ Outcome, OptionID string }
	}
	err := w.ask(c, "session/request_permission", &response, func() object {
		return object{"toolCall": w.toolFields(tool, texts...), "options": options}
	})
	if err != nil {
		return "", err
	}
	for _, o := range options {
		if response.Outcome.Outcome == "selected" && response.Outcome.OptionID == o.ID {
			return o.ID, nil
		}
	}
	return "", errDismissed
}

// ask sends a card's request, whose params are made under the window's lock,
// and waits for the response. An error from the editor is a dismissal.
func (w *window) ask(c *card, method string, result any, params func() object) (err error) {
	responses := make(chan json.RawMessage, 1)
	forget := func() {}
	w.locked(func() {
		if err = c.ctx.Err(); err == nil {
			p := params()
			p["sessionId"] = w.id
			c.request, forget, err = w.editor.conn.Start(w.editor.ctx, method, p, func(r json.RawMessage, _ error) {
				responses <- r
			})
		}
	})
	if err != nil {
		return err
	}
	var response json.RawMessage
	select {
	case response = <-responses:
	case <-c.ctx.Done():
		// An answer that was the editor's last word still counts.
		if len(responses) == 0 {
			w.editor.tasks.Go(func() { w.awaitLateAnswer(c, responses, forget) })
			return c.ctx.Err()
		}
		response = <-responses
	}
	w.locked(func() { c.request = nil })
	if json.Unmarshal(response, result) != nil {
		return errDismissed
	}
	return nil
}

// lateAnswerWait is how long a withdrawn card is listened to. An editor that does
// not know $/cancel_request goes on showing it.
const lateAnswerWait = time.Hour

// awaitLateAnswer tells whoever answers a withdrawn card that it did nothing.
func (w *window) awaitLateAnswer(c *card, responses <-chan json.RawMessage, forget func()) {
	defer forget()
	var response json.RawMessage
	select {
	case response = <-responses:
	case <-time.After(lateAnswerWait):
	case <-w.ctx.Done():
	}
	var late struct {
		Action  string
		Outcome struct{ Outcome string }
	}
	_ = json.Unmarshal(response, &late) // anything else is a dismissal
	if c.gate != "" && (late.Outcome.Outcome == "selected" || late.Action == "accept") {
		w.locked(func() { w.tooLate(c.gate) })
	}
}
