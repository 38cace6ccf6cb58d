package commands

import (
	"cmp"
	"context"
	"fmt"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/approval/answers"
	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/surface/describe"
)

func (c *call) waiting(ctx context.Context) (Result, error) {
	if c.args != "" {
		return c.atGate(ctx)
	}
	page, err := c.Client.Waiting(ctx, "", listed)
	if err != nil {
		return Result{}, err
	}
	if len(page.Sessions) == 0 {
		return say("Nothing is waiting for you.")
	}
	if c.Public {
		return say("Something waits for you in %s. Ask in a direct message to see what.",
			describe.Count(len(page.Sessions), "session"))
	}
	var lines []string
	for _, w := range page.Sessions[:min(len(page.Sessions), listed)] {
		name := describe.FullName(w.Session, c.Client.Principal())
		for _, gate := range w.Gates {
			lines = append(lines, fmt.Sprintf("%s, %s for %s: %s",
				name, gate.ID, w.Input.By.User, describe.Request(gate)))
		}
		if len(w.Gates) == 0 {
			lines = append(lines, fmt.Sprintf("%s: turn %d was lost", name, w.Session.Turns))
		}
	}
	if page.Next != "" || len(page.Sessions) > listed {
		lines = append(lines, "There are more, which `belay waiting` lists.")
	}
	return sayLines(append(lines, "To read one: "+c.spell("waiting")+" SESSION GATE"))
}

// gateArgs is a session, whose name may hold spaces, a gate's id, and perhaps an answer.
var gateArgs = lazy.Regexp(`(?s)^(.+?)\s+(g\d+-\S+)(?:\s+(.*))?$`)

// atGate shows or answers a gate of any session. It is how a reviewer does so
// from an editor or a terminal, which have cards only for sessions that they can open.
func (c *call) atGate(ctx context.Context) (Result, error) {
	args := gateArgs().FindStringSubmatch(c.args)
	if args == nil {
		return Result{}, c.misused()
	}
	if c.Public {
		return Result{}, events.ErrForbidden.With("others can read here, so ask in a direct message")
	}
	s, err := c.Client.Review(ctx, args[1])
	if err != nil {
		return Result{}, err
	}
	state, err := s.Brief(true).State(ctx)
	if err != nil {
		return Result{}, err
	}
	gate, open := state.Gate(args[2])
	if !open {
		// This may be a repeat of the very command that closed it.
		if r, err := s.Receipt(ctx, c.InputID); err == nil && r.Kind == events.KindAnswer && r.Outcome == events.Completed {
			return say("Answered %s.", args[2])
		}
		return Result{}, errClosed(state, args[2])
	}
	gate, err = client.Whole(ctx, s, gate)
	if err != nil {
		return Result{}, err
	}
	if args[3] == "" {
		return c.showGate(ctx, s, state, gate)
	}
	parsed := answers.Parse(args[3], []events.Gate{gate})
	if parsed.Answer == nil {
		return Result{}, cmp.Or[error](parsed.Problem, events.ErrInvalid.With("that is not an answer. %s", answers.Hint(gate)))
	}
	answer := events.Command{Kind: events.KindAnswer, InputID: c.InputID, Answer: parsed.Answer}
	if _, err := c.registry.Control(ctx, s, answer); err != nil {
		return Result{}, err
	}
	return say("Answered %s.", gate.ID)
}

func errClosed(state *events.State, gate string) error {
	for _, closed := range state.Closed {
		if closed.Gate.ID == gate {
			return events.ErrGateClosed.With("%s was %s", gate, describe.Closure(closed))
		}
	}
	return events.ErrGateClosed.With("gate %q is not open", events.Cut(gate, 96))
}

func (c *call) showGate(ctx context.Context, s *client.Session, state *events.State, gate events.Gate) (Result, error) {
	rights, err := s.Rights(ctx)
	if err != nil {
		return Result{}, err
	}
	asked := state.Turn.Admission
	prompt, _ := describe.Clip(asked.Prompt.Text, 12, 1200)
	lines := []string{
		asked.By.String() + " prompted: " + prompt,
		describe.Place(state.Summary()),
		describe.Gate(gate),
		answers.HintFor(gate, rights.At(gate)),
	}
	if rights.At(gate).Deny {
		lines = append(lines, fmt.Sprintf("Put that after: %s %s %s", c.spell("waiting"), s.ID(), gate.ID))
	}
	return sayLines(lines)
}
