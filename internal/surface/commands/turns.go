package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
)

func (c *call) queue(ctx context.Context) (Result, error) {
	if c.args != "" {
		return c.submit(events.KindSubmit, c.args)
	}
	state, err := c.state(ctx)
	if err != nil {
		return Result{}, err
	}
	if len(state.Queue) == 0 {
		return say("The queue is empty.")
	}
	var lines []string
	for i, a := range state.Queue[:min(len(state.Queue), listed)] {
		lines = append(lines, fmt.Sprintf("%d. %s", i+1, describe.Admission(a)))
	}
	if more := len(state.Queue) - listed; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return sayLines(lines)
}

func (c *call) steer(context.Context) (Result, error) { return c.submit(events.KindSteer, c.args) }

func (c *call) compress(context.Context) (Result, error) {
	return c.submit(events.KindCompress, c.args)
}

// aimAtTurn sends a control that needs a turn to aim at. If there is none, it
// stores a mark instead, so that a repeat cannot hit a later turn. The mark
// also waits out the inbox, where the prompt that was meant may still be.
func (c *call) aimAtTurn(ctx context.Context, kind events.Kind) error {
	mark := events.Command{Kind: events.KindOpen, InputID: c.stepID("missed")}
	marked, err := c.stored(ctx, mark.InputID)
	if err != nil {
		return err
	}
	if marked {
		if sent, err := c.stored(ctx, c.InputID); !sent {
			return cmp.Or[error](err, events.ErrStale.With("there was no turn for it when it was first sent"))
		}
	}
	missed := c.control(ctx, events.Command{Kind: kind})
	if !errors.Is(missed, events.ErrStale) || c.receipt.Status != "" {
		return missed
	}
	if _, err := c.registry.Control(ctx, c.Session, mark); errors.Is(err, ErrNoOwner) {
		return events.ErrStale.With("%v, and no owner has taken the session", missed)
	} else if err != nil {
		return err
	}
	return c.control(ctx, events.Command{Kind: kind})
}

func (c *call) stop(ctx context.Context) (Result, error) {
	if err := c.aimAtTurn(ctx, events.KindCancel); err != nil {
		return Result{Reply: "Stopped."}, err
	}
	return Result{Reply: Stopped(ctx, c.Session, c.spell("discard"))}, nil
}

func (c *call) discard(ctx context.Context) (Result, error) {
	return Result{Reply: "Discarded the lost turn."}, c.aimAtTurn(ctx, events.KindDiscard)
}

func (c *call) resume(ctx context.Context) (Result, error) {
	err := c.aimAtTurn(ctx, events.KindContinue)
	if err == nil && c.receipt.Outcome == events.Completed && c.receipt.Generation == 0 {
		return Result{Reply: "The queue no longer waits for the usage limit to reset."}, nil
	}
	return c.began("Carrying the work on in a new turn.", err)
}

func (c *call) began(reply string, err error) (Result, error) {
	if err != nil && !errors.Is(err, ErrNoOwner) {
		return Result{}, err
	}
	return Result{Reply: reply, Turn: c.InputID}, err
}

func (c *call) reset(ctx context.Context) (Result, error) {
	return Result{Reply: "The agent's context is empty now. The log keeps every turn."}, c.control(ctx, events.Command{Kind: events.KindReset})
}
