package acp

import (
	"cmp"
	"strings"
	"time"

	"github.com/belay/belay/events"
)

// signs are what a prompt's updates and answer show of a failure that its stop
// reason hides. They belong to the order lock until the prompt is answered.
type signs struct {
	// broken says that Codex's last status was systemError, and complaint is what it said then.
	broken    bool
	complaint string
	// spoke says that there is a reply, and uncounted that the answer counted no tokens.
	spoke, uncounted bool
	// lastText is the latest piece of the reply, for an agent with errorInText.
	lastText string
	// command says that the prompt was one, which the agent may answer without the model.
	command bool
}

// noteStatus follows Codex's status. Codex answers end_turn after most failures:
// it only sets the status systemError, and then sends the error as text with no
// message id. A later status shows that the turn went on, as after a sub-agent's failure.
func (a *agent) noteStatus(status string) {
	if status == "" {
		return
	}
	if t := a.turn.Load(); t != nil {
		t.signs.broken = status == "systemError"
		if !t.signs.broken && t.signs.complaint != "" {
			a.notice("agent", "%s", t.signs.complaint)
			t.signs.complaint = ""
		}
		if t.signs.broken {
			a.busy = false // but not idle, since its reason is still to come
			t.trail.heard = time.Now()
			t.poke()
		}
	}
	a.setBusy(status == "active")
}

// noteText reports whether a piece of text is an error, and so no part of the reply.
func (a *agent) noteText(u update) (isError bool) {
	t := a.turn.Load()
	switch {
	case t == nil:
		return false
	case t.signs.broken && u.MessageID == "":
		t.signs.complaint = events.Cut(t.signs.complaint+a.secrets.hide(u.Content.Text), tailBytes)
		return true
	}
	t.signs.spoke = true
	t.signs.lastText = u.Content.Text
	return false
}

// noteAnswer runs under the order lock, as the prompt is answered.
func (a *agent) noteAnswer(t *turn, r promptResult) {
	if count := r.Meta.Quota.TokenCount; count != nil {
		t.signs.uncounted = count.Input+count.Output == 0
		a.countsTokens = a.countsTokens || !t.signs.uncounted
	}
}

func isCommand(blocks []object) bool {
	text, _ := blocks[len(blocks)-1]["text"].(string)
	return strings.IndexAny(strings.TrimSpace(text), "/$") == 0
}

// hiddenFailure is the error of a prompt that was answered as if all had gone well, or nil.
func (a *agent) hiddenFailure(t *turn) error {
	a.order.Lock()
	defer a.order.Unlock()
	s := t.signs
	name := a.config.Name
	complaint, complains := strings.CutPrefix(s.lastText, "Error: ")
	switch {
	case a.quirks.errorInText && complains:
		return events.ErrAgentFailed.With("%s failed: %s", name, events.Cut(a.secrets.hide(complaint), reasonBytes))
	case s.broken:
		reason := cmp.Or(unwrapMessage(strings.TrimSpace(s.complaint)), "it gave no reason")
		return events.ErrAgentFailed.With("%s failed: %s", name, events.Cut(reason, reasonBytes))
	case !a.quirks.hidesBrokenReplies || !s.uncounted || s.command:
		return nil
	case !s.spoke || a.countsTokens:
		return events.ErrAgentFailed.With("%s failed: its model's reply was empty, was blocked or broke off", name)
	}
	// A gateway may leave the counts out of every reply, so this is not sure.
	a.notice("reply_in_doubt", "%s counted no tokens for this reply, so it may have broken off.", name)
	return nil
}

// ending is the error that a stop reason stands for.
func (a *agent) ending(stopReason string, denied bool) error {
	name := a.config.Name
	switch stopReason {
	case "end_turn":
		return nil
	case "cancelled":
		if denied {
			return events.ErrDenied
		}
		return events.ErrAgentFailed.With("%s cancelled the turn itself", name)
	case "max_tokens":
		return events.ErrAgentFailed.With("%s reached its limit of tokens before it had finished", name)
	case "max_turn_requests":
		return events.ErrAgentFailed.With("%s reached its limit of model requests before it had finished", name)
	case "refusal":
		return events.ErrAgentFailed.With("%s refused to go on", name)
	}
	return events.ErrAgentFailed.With("%s ended the turn for an unknown reason, %q", name, events.Cut(stopReason, 100))
}
