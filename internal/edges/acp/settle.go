package acp

import (
	"cmp"
	"slices"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
)

// admit takes what Belay has said of a prompt's input.
func (w *window) admit(p *prompt, r events.Receipt, err error) {
	if err != nil {
		if w.state != nil {
			if _, live := w.state.Receipt(p.admission); !live {
				delete(w.own, p.admission)
			}
		}
		w.finish(p, nil, err)
		return
	}
	p.stored = true
	if r.Status == events.Terminal {
		p.receipt = r
	}
	w.settle()
}

// ended notes an ending as it passes, since the state keeps only the latest ones.
func (w *window) ended(r events.Receipt) {
	for _, p := range w.prompts {
		if p.admission == r.Admission && p.receipt.Status != events.Terminal {
			p.receipt = r
		}
	}
	delete(w.own, r.Admission)
}

// jumped is called when the state has passed over events, endings among them perhaps.
func (w *window) jumped() {
	w.jumps++
	for admission := range w.own {
		if r, ok := w.state.Receipt(admission); ok && r.Status == events.Terminal {
			delete(w.own, admission)
		}
	}
	w.settle()
}

// settle answers each prompt whose ending the editor has now been shown.
func (w *window) settle() {
	for _, p := range slices.Clone(w.prompts) {
		now, _ := w.state.Receipt(p.admission)
		switch {
		case !p.stored:
		case p.receipt.Status == events.Terminal && p.receipt.Seq <= w.state.Seq:
			w.conclude(p, p.receipt)
		case w.broken != nil:
			w.finish(p, nil, w.broken)
		case w.state.Deleted != nil:
			w.conclude(p, now)
		case p.receipt.Status == events.Terminal: // the follower has yet to come to it
		case p.jumps != w.jumps || now.Status == events.Terminal:
			w.lookUp(p)
		case (now.Status == events.Unknown || now.Blocked) && blocked(w.state):
			if now.Blocked {
				w.own[p.admission] = kept
			}
			w.finish(p, nil, w.lostError(w.state, p, now.Blocked))
		}
	}
}

// lookUp settles a prompt from its receipt. If that cannot be read, only this prompt fails.
func (w *window) lookUp(p *prompt) {
	p.stored = false
	p.jumps = w.jumps
	w.editor.tasks.Go(func() {
		r, err := persist(w.ctx, func() (events.Receipt, error) { return w.session.Receipt(w.ctx, p.input) })
		w.locked(func() { w.admit(p, r, err) })
	})
}

func (w *window) conclude(p *prompt, r events.Receipt) {
	if g := r.Generation; g > w.replayed && !w.shown[g] && r.Reply != "" {
		// The input is a repeat, or its turn was lost in a long gap.
		w.shown[g] = true
		w.text(agentMessage, "reply "+r.Admission, r.Reply, nil)
	}
	if r.Generation > 0 {
		// The editor has shown the ending. If the mark fails, lists go on saying that it is unread.
		w.editor.tasks.Go(func() { _ = w.session.MarkRead(w.ctx, r.Generation) })
	}
	if r.Expired > 0 {
		w.remark("The turn ended with " + describe.Unmet(r.Denied, r.Expired) + ". Send /continue to have the agent ask again.")
	}
	delete(w.own, p.admission)
	about := object{"inputId": p.input, "admissionId": p.admission, "outcome": r.Outcome, "generation": r.Generation}
	result := object{"stopReason": "end_turn", "_meta": meta(about)}
	if p.usage.Tokens() > 0 {
		result["usage"] = tokens(p.usage)
		about["sessionUsage"] = tokens(w.state.Usage)
	}
	switch {
	case r.Outcome == events.Cancelled || p.cancelled():
		result["stopReason"] = "cancelled"
		if r.Generation == 0 && !p.cancelled() {
			w.remark("The prompt was taken out of the queue: " + r.Reason)
		}
	case r.Outcome != events.Completed:
		cause := &events.Error{Code: r.Code, Message: cmp.Or(r.Reason, "the turn was "+string(r.Outcome))}
		w.finish(p, nil, refusal(notFound(w.id, cause), about))
		return
	}
	w.finish(p, result, nil)
}

func tokens(u events.Usage) object {
	return object{
		"totalTokens":      u.Tokens(),
		"inputTokens":      u.InputTokens,
		"outputTokens":     u.OutputTokens,
		"cachedReadTokens": u.CachedTokens,
	}
}

// abandon answers a cancelled prompt whose ending has not come.
func (w *window) abandon(p *prompt) {
	if p.isAnswered() {
		return
	}
	if _, own := w.own[p.admission]; own {
		if w.turn.admission == p.admission {
			w.withdrawCards(func(string) bool { return true })
			w.closeTools()
			delete(w.shown, w.turn.generation)
		}
		w.own[p.admission] = abandoned
	}
	w.finish(p, nil, errLeft)
}

// finish answers a prompt, once. One that was cancelled never gets an error.
func (w *window) finish(p *prompt, result object, err error) {
	switch {
	case p.isAnswered():
		return
	case err == nil:
		_ = p.Reply(w.editor.ctx, result)
	case p.cancelled():
		_ = p.Reply(w.editor.ctx, object{"stopReason": "cancelled"})
	default:
		_ = p.Fail(w.editor.ctx, refusal(err, nil))
	}
	w.prompts = slices.DeleteFunc(w.prompts, func(other *prompt) bool { return other == p })
	close(p.answered)
}

// checkLost refuses a prompt, unless the lost turn has been settled since the
// window last heard. An input that Belay has already is left to its receipt.
func (w *window) checkLost(p *prompt) error {
	now, err := persist(p.ctx, func() (*events.State, error) { return w.session.State(p.ctx) })
	if err != nil || !blocked(now) {
		return err
	}
	if _, known := now.Receipt(p.admission); known {
		return nil
	}
	return w.lostError(now, p, false)
}

func (w *window) lostError(s *events.State, p *prompt, queued bool) error {
	fate := "This prompt was not stored; send it again afterwards."
	switch {
	case queued:
		fate = "This prompt is stored, and runs afterwards; do not send it again."
	case s.Turn.Admission.ID == p.admission:
		fate = "It is this prompt's turn: its outcome is unknown, and it will not be run again."
	}
	err := events.ErrLostTurn.With("Turn %d of session %s was lost with the process running it. Send /continue or /discard. %s", s.Turn.Generation, s.ID, fate)
	return refusal(err, object{
		"sessionId": w.id, "generation": s.Turn.Generation, "lostInputId": s.Turn.Admission.InputID, "inputId": p.input, "queued": queued,
	})
}
