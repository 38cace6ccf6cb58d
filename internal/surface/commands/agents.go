package commands

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
)

func (c *call) agent(ctx context.Context) (Result, error) {
	state, err := c.state(ctx)
	switch {
	case err != nil:
		return Result{}, err
	case c.args == "":
		return say("Agent: %s", cmp.Or(state.Spec.Agent, "the default, until an owner has run the session"))
	}
	if err := c.control(ctx, events.Command{Kind: events.KindConfigure, Change: &events.Change{Agent: c.args}}); err != nil {
		return Result{}, err
	}
	body, err := c.cause(ctx)
	if configured, _ := body.(events.SessionConfigured); configured.Change.Agent == "" {
		return Result{Reply: "The agent is already " + c.args + "."}, err
	}
	return say("The agent is now %s, which is given the recent turns with the next prompt. "+
		"The session's model, options and grants have ended.", c.args)
}

func (c *call) instructions(ctx context.Context) (Result, error) {
	switch {
	case strings.EqualFold(c.args, "off"):
		return c.configure(ctx, events.Change{Instructions: new("")}, "The session has no instructions of its own now.")
	case c.args != "":
		return c.configure(ctx, events.Change{Instructions: &c.args},
			"The agent has these instructions from its next turn.")
	}
	state, err := c.state(ctx)
	if err != nil {
		return Result{}, err
	}
	lines := []string{"Instructions: " + cmp.Or(state.Settings.Instructions, "none")}
	if state.RouteInstructions != "" {
		lines = append(lines, "From its route: "+state.RouteInstructions)
	}
	return sayLines(lines)
}

func (c *call) importSession(ctx context.Context) (Result, error) {
	here := c.inherited(ctx)
	q := client.AgentQuery{Pool: here.Pool, Workspace: here.Workspace}
	words := strings.Fields(c.args)
	if len(words) > 3 {
		return Result{}, c.misused()
	}
	words = append(words, "", "", "")
	q.Agent = words[0]
	q.ID = words[1]
	if q.ID == "" {
		return c.listAgentSessions(ctx, q)
	}
	s, receipt, err := c.Client.Import(ctx, q, words[2], c.InputID)
	c.receipt = receipt
	if err != nil {
		return Result{}, err
	}
	imported, err := s.Imported(ctx, receipt)
	return Result{Attach: s, Reply: describe.Imported(imported, s.Summary())}, err
}

func (c *call) listAgentSessions(ctx context.Context, q client.AgentQuery) (Result, error) {
	list, err := c.Client.AgentSessions(ctx, q)
	if err != nil {
		return Result{}, err
	}
	var lines []string
	for _, s := range list.Sessions[:min(len(list.Sessions), listed)] {
		lines = append(lines, describe.AgentSession(s, time.Now()))
	}
	if len(list.Sessions) > listed {
		lines = append(lines, "There are older ones, which `belay import` lists.")
	}
	if len(lines) == 0 {
		lines = append(lines, "No session of an agent's own was found for this folder.")
	} else {
		lines = append(lines, "To bring one in: "+c.spell("import")+" AGENT ID")
	}
	return sayLines(append(lines, list.Problems...))
}

// native can only take a session back: handing one over needs a terminal on the owner's machine.
func (c *call) native(ctx context.Context) (Result, error) {
	if strings.EqualFold(c.args, "back") {
		reason := c.Client.Principal().String() + " took it back"
		if err := c.control(ctx, events.Command{Kind: events.KindReclaim, Reason: reason}); err != nil {
			return Result{}, err
		}
		imported, err := c.Session.Imported(ctx, c.receipt)
		return Result{Reply: describe.Reclaimed(imported)}, err
	}
	if c.args != "" {
		return Result{}, c.misused()
	}
	state, err := c.state(ctx)
	switch {
	case err != nil:
		return Result{}, err
	case state.Native != nil:
		return say("%s. To end that program and take it back: %s back", describe.Native(state), c.spell("native"))
	}
	return say("To go on in the agent's own program, run this in a terminal on the owner's machine: belay native %s",
		state.ID)
}

// keptCopies words what a deleted session's agents still have.
func keptCopies(deleted events.SessionDeleted) (text string) {
	for _, kept := range deleted.Kept {
		text += fmt.Sprintf("\n%s did not delete its own copy, %s. The owner's log says why.", kept.Agent, kept.ID)
	}
	return text
}
