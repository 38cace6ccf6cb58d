package commands

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
)

// ErrNoOwner says that a control is stored and still undecided.
var ErrNoOwner = errors.New("it is stored, and waits for an owner: none has taken the session yet")

// call is one command being handled.
type call struct {
	Request
	registry           *Registry
	prefix, name, args string
	receipt            events.Receipt
}

func (c *call) spell(name string) string {
	if c.Spell != nil {
		return c.Spell(name)
	}
	return c.prefix + name
}

func (c *call) misused() error {
	hint := c.registry.commands[c.name].Hint
	if hint == "" {
		return events.ErrInvalid.With("it takes no arguments")
	}
	return events.ErrInvalid.With("write it as: %s %s", c.spell(c.name), hint)
}

func say(format string, args ...any) (Result, error) {
	return Result{Reply: fmt.Sprintf(format, args...)}, nil
}

func sayLines(lines []string) (Result, error) { return Result{Reply: strings.Join(lines, "\n")}, nil }

func (c *call) submit(kind events.Kind, text string) (Result, error) {
	return Result{Submit: &client.Input{ID: c.InputID, Kind: kind, Text: text}}, nil
}

// stepID names a further control that belongs to this call.
func (c *call) stepID(step string) string {
	return c.name + ":" + events.Digest([]byte(c.InputID + "\x00" + step))[:32]
}

// stored reports whether the session has an input with that id.
func (c *call) stored(ctx context.Context, id string) (bool, error) {
	_, err := c.Session.Receipt(ctx, id)
	if errors.Is(err, events.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// confirmed takes a closing "confirm" off the arguments.
func (c *call) confirmed() bool {
	before := strings.TrimRightFunc(c.args, func(r rune) bool { return !unicode.IsSpace(r) })
	if !strings.EqualFold(c.args[len(before):], "confirm") {
		return false
	}
	c.args = strings.TrimSpace(before)
	return true
}

// state refuses a deleted session.
func (c *call) state(ctx context.Context) (*events.State, error) {
	state, err := c.Session.State(ctx)
	if err == nil && state.Deleted != nil {
		return nil, &state.Deleted.Cause
	}
	return state, err
}

// control sends the call's own control.
func (c *call) control(ctx context.Context, cmd events.Command) (err error) {
	cmd.InputID = c.InputID
	c.receipt, err = c.registry.Control(ctx, c.Session, cmd)
	return err
}

// Control is [client.Session.Control], but waits no longer than [Registry.Wait]
// and then fails with [ErrNoOwner]. cmd needs an input id.
func (r *Registry) Control(ctx context.Context, s *client.Session, cmd events.Command) (events.Receipt, error) {
	limited, cancel := context.WithTimeout(ctx, r.Wait)
	defer cancel()
	receipt, err := s.Control(limited, cmd)
	if err == nil || limited.Err() == nil || ctx.Err() != nil {
		return receipt, err
	}
	// The wait may have ended before the command was stored.
	receipt, err = s.Post(ctx, cmd)
	switch {
	case err != nil:
		return receipt, err
	case receipt.Status == events.Accepted:
		return receipt, ErrNoOwner
	}
	return s.Control(ctx, cmd)
}

// cause is the event that the call's control led to: the one before its receipt.
func (c *call) cause(ctx context.Context) (events.Body, error) {
	for e, err := range c.Session.Events(ctx, c.receipt.Seq-2) {
		return e.Body, err
	}
	return nil, nil
}

// agentCommand lets a surface that keeps "/" for itself reach the agent's commands.
func (c *call) agentCommand(ctx context.Context) (Result, bool, error) {
	if c.prefix == "/" || c.Session == nil {
		return Result{}, false, nil
	}
	state, err := c.Session.State(ctx)
	if errors.Is(err, events.ErrForbidden) {
		return Result{}, false, nil // the prompt will be refused in its turn
	} else if err != nil {
		return Result{}, false, err
	}
	for _, own := range state.Agent.Commands {
		if strings.EqualFold(own.Name, c.name) {
			res, err := c.submit(events.KindSubmit, strings.TrimSpace("/"+own.Name+" "+c.args))
			return res, true, err
		}
	}
	return Result{}, false, nil
}
