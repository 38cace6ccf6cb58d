package acp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/printed"
)

// replayBudget is how many updates the latest turns may take. ACP has no flow
// control, and clients on the Go SDK disconnect when 1,024 updates are waiting.
const replayBudget = 768

const (
	historyPage = 200
	rewound     = "Here, earlier turns were taken out of the agent's context."
)

// history is a session's finished turns, newest first.
type history struct {
	recent []events.Turn
	// older holds the text of the turns that did not fit the budget.
	older []string
}

// readHistory reads the turns that had ended by state. Later ones are the follower's to show.
func (w *window) readHistory(ctx context.Context, state *events.State) (h history, err error) {
	budget := replayBudget
	last := state.Generation
	if state.Turn != nil {
		budget = budget - updatesFor(*state.Turn)
		last = state.Turn.Generation - 1
	}
	for cursor := ""; ; {
		page, err := w.session.History(ctx, cursor, historyPage)
		if err != nil {
			return h, err
		}
		for _, t := range slices.Backward(page.Turns) {
			if t.Generation > last {
				continue
			}
			budget -= updatesFor(t)
			if budget >= 0 {
				h.recent = append(h.recent, t)
			} else {
				h.older = append(h.older, w.condense(t))
			}
		}
		cursor = page.Older
		if cursor == "" {
			return h, nil
		}
	}
}

// updatesFor is about the most that showing a turn takes.
func updatesFor(t events.Turn) int {
	n := 1 + len(t.Admission.Prompt.Attachments) + len(t.Parts) + min(len(t.Plan), 1)
	if t.Outcome != events.Completed {
		n++
	}
	if t.Parent != t.Generation-1 {
		n++
	}
	return n
}

// condense is a turn as Markdown: its prompts, its reply, and a line for each call and verdict.
func (w *window) condense(t events.Turn) string {
	quote := func(a events.Admission) string {
		if a.Kind == events.KindUnprompted {
			return describe.Capital(describe.Unprompted(a)) + "."
		}
		prompt := whole(w, a.Prompt)
		text := a.By.String() + ": " + promptText(a.Kind, prompt)
		for _, file := range prompt.Attachments {
			text += fileNote(file)
		}
		return "> " + strings.ReplaceAll(text, "\n", "\n> ")
	}
	blocks := []string{quote(t.Admission)}
	isOutput := printed.IsReply(t)
	for _, p := range describe.Nest(t.Parts) {
		switch {
		case p.Kind == events.PartText && isOutput:
			blocks = append(blocks, fenced(printed.Text(p.Text)))
		case p.Kind == events.PartText || p.Kind == events.PartNotice:
			blocks = append(blocks, p.Text)
		case p.Tool != nil:
			title := cmp.Or(p.Tool.Title, p.Tool.Command, p.Tool.Key())
			blocks = append(blocks, fmt.Sprintf("- %s (%s)", title, p.Status()))
		case p.Resolution != nil:
			blocks = append(blocks, "- "+verdictText(*p.Resolution))
		case p.Image != nil:
			blocks = append(blocks, fileNote(*p.Image))
		case p.Steer != nil:
			blocks = append(blocks, quote(*p.Steer))
		}
	}
	if t.Outcome != events.Completed {
		blocks = append(blocks, endingOf(t))
	}
	return strings.Join(blocks, "\n\n")
}

// replay shows all of a history, with the older turns as one message.
func (w *window) replay(h history) {
	if len(h.older) > 0 {
		slices.Reverse(h.older)
		w.text(agentMessage, "older", fmt.Sprintf("The first %d turns, condensed:\n\n", len(h.older))+strings.Join(h.older, "\n\n"), nil)
	}
	var tip uint64
	for i, t := range slices.Backward(h.recent) {
		if i < len(h.recent)-1 && t.Parent != tip {
			w.say(rewound)
		}
		w.showTurn(t, false)
		tip = t.Generation
		if t.Outcome == events.Refused {
			tip = t.Parent
		}
	}
	if len(h.recent) > 0 && w.state.Tip != tip {
		w.say(rewound)
	}
	w.replayed = w.state.Generation
}
