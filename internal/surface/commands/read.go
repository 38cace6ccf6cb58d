package commands

import (
	"context"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/surface/describe"
)

// read tells how the last turn ended, and marks that very turn as read.
func (c *call) read(ctx context.Context) (Result, error) {
	state, err := c.state(ctx)
	if err != nil {
		return Result{}, err
	}
	history, err := c.Session.Brief(true).History(ctx, "", 1)
	if err != nil {
		return Result{}, err
	}
	if len(history.Turns) == 0 {
		return say("No turn has ended yet.")
	}
	turn := history.Turns[len(history.Turns)-1]
	ending := fmt.Sprintf("Turn %d %s", turn.Generation, describe.Ending(turn.Outcome, turn.Reason))
	if denied := turn.Denied(); denied > 0 {
		ending += " (" + describe.Unmet(denied, turn.Expired()) + ")"
	}
	paragraphs := []string{ending}
	if words := strings.TrimRight(describe.PlainLastWords(turn), " \n"); words != "" {
		words, _ = describe.Clip(words, 60, 4<<10)
		paragraphs = append(paragraphs, words)
	}
	if changes := turn.Changed(); changes != nil {
		paragraphs = append(paragraphs, describe.Changes(*changes))
	}
	if advice := describe.CarryOn(state.Summary(), c.spell("continue")); advice != "" {
		paragraphs = append(paragraphs, advice)
	}
	return Result{Reply: strings.Join(paragraphs, "\n\n")}, c.Session.MarkRead(ctx, turn.Generation)
}
