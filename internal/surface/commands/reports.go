package commands

import (
	"context"
	"fmt"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/version"
)

func (c *call) help(ctx context.Context) (Result, error) {
	var lines []string
	add := func(name, hint, description string) {
		lines = append(lines, strings.TrimSpace(c.prefix+name+" "+hint)+" - "+description)
	}
	for _, info := range c.registry.List() {
		add(info.Name, info.Hint, info.Description)
	}
	if c.Session == nil {
		return sayLines(lines)
	}
	// Help is still of use if the session cannot be read.
	if state, err := c.Session.State(ctx); err == nil {
		heading := []string{"", "The agent's own commands:"}
		for _, own := range state.Agent.Commands {
			if !c.registry.Claims(own.Name) {
				lines = append(lines, heading...)
				heading = nil
				add(own.Name, own.Hint, describe.Brief(own.Description, 80))
			}
		}
	}
	return sayLines(lines)
}

func (c *call) version(ctx context.Context) (Result, error) {
	lines := []string{"Belay " + version.String()}
	if c.Session != nil {
		if state, err := c.Session.State(ctx); err == nil && state.Agent.Name != "" {
			lines = append(lines, strings.TrimSpace("Agent: "+state.Agent.Name+" "+state.Agent.Version))
		}
	}
	return sayLines(lines)
}

func (c *call) status(ctx context.Context) (Result, error) {
	state, err := c.Session.State(ctx)
	if err != nil {
		return Result{}, err
	}
	var lines []string
	for _, fact := range describe.Facts(state) {
		lines = append(lines, fact.Label+": "+fact.Value)
	}
	if len(state.Queue) > 0 {
		lines = append(lines, "Queued: "+describe.Count(len(state.Queue), "prompt"))
	}
	for _, g := range state.Gates {
		lines = append(lines, "Open: "+describe.GateTitle(g))
	}
	if state.Lost {
		lines = append(lines, describe.Lost(state.Turn.Generation, state.Turn.Leftovers, c.spell("discard"), c.spell("continue")))
	}
	if advice := describe.CarryOn(state.Summary(), c.spell("continue")); advice != "" {
		lines = append(lines, advice)
	}
	return sayLines(lines)
}

func (c *call) usage(ctx context.Context) (Result, error) {
	state, err := c.state(ctx)
	if err != nil {
		return Result{}, err
	}
	turn := state.Turn
	if turn == nil {
		history, err := c.Session.History(ctx, "", 1)
		if err != nil {
			return Result{}, err
		}
		if n := len(history.Turns); n > 0 {
			turn = &history.Turns[n-1]
		}
	}
	var lines []string
	if turn != nil {
		lines = append(lines, fmt.Sprintf("Turn %d: %s", turn.Generation, describe.Usage(turn.Usage)))
	}
	return sayLines(append(lines, "Session: "+describe.Usage(state.Usage), "Budget: "+describe.Budget(state.Settings.Budget)))
}

func (c *call) context(ctx context.Context) (Result, error) {
	state, err := c.state(ctx)
	switch {
	case err != nil:
		return Result{}, err
	case state.Tip == 0 && state.Turn == nil:
		return say("The context is empty.")
	case state.Usage.ContextSize == 0:
		return Result{}, events.ErrUnsupported.With("the agent %s has not said how full its context is",
			state.Spec.Agent)
	}
	return say("Context: %s", describe.Context(state.Usage))
}

func (c *call) tools(ctx context.Context) (Result, error) {
	state, err := c.state(ctx)
	if err != nil {
		return Result{}, err
	}
	var lines []string
	if len(state.Agent.Tools) > 0 {
		lines = append(lines, "Tools: "+strings.Join(state.Agent.Tools, ", "))
	}
	if len(state.Settings.MCP) > 0 {
		lines = append(lines, "MCP servers: "+describe.MCP(state.Settings.MCP))
	}
	switch {
	case len(lines) > 0:
		return sayLines(lines)
	case state.Generation == 0:
		return say("The agent has not run yet, so its tools are not known.")
	}
	return Result{}, events.ErrUnsupported.With("the agent %s does not list its tools", state.Spec.Agent)
}
