package acp

import (
	"errors"

	"github.com/belay/belay/events"
)

// askPlan shows a plan for approval. An editor with forms is asked for comments
// on one that is sent back; in any other they are the next prompt.
func (w *window) askPlan(c *card, gate events.Gate, shownAs events.Tool) (events.Answer, error) {
	tool := *gate.Tool
	tool.ID = shownAs.ID
	tool.Status = events.ToolPending
	options := []option{{"allow_once", "Approve the plan", "allow_once"}, {"deny", "Send it back", "reject_once"}}
	picked, err := w.pick(c, tool, []string{gate.Message}, options)
	if err != nil {
		return events.Answer{}, err
	}
	if picked == "allow_once" {
		return events.Answer{Verdict: events.Allow}, nil
	}
	back := events.Answer{Verdict: events.Deny}
	if !w.editor.can.Load().forms {
		return back, nil
	}
	question := events.Question{Text: "What should change in the plan?"}
	form := events.Gate{ID: gate.ID, Kind: events.GateQuestion, Questions: []events.Question{question}}
	comments, err := w.askForm(c, form, tool)
	if err != nil && !errors.Is(err, errDismissed) {
		return events.Answer{}, err
	}
	if len(comments.Responses) > 0 {
		back.Reason = comments.Responses[0].Text
	}
	return back, nil
}
