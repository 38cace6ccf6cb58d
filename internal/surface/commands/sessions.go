package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
)

const listed = 20

func (c *call) create(ctx context.Context) (Result, error) {
	spec := c.inherited(ctx)
	if c.flag("worktree") {
		spec.Isolation = events.IsolationWorktree
	}
	if c.flag("no-worktree") {
		spec.Isolation = events.IsolationNone
	}
	if base, given := c.option("base"); given {
		spec.Base = base
	}
	if runner, given := c.option("runner"); given {
		spec = moveTo(spec, runner)
	}
	agent, folder, _ := strings.Cut(c.args, " ")
	if strings.ContainsAny(agent, `/\`) || strings.IndexAny(agent, ".~") == 0 {
		agent = ""
		folder = c.args
	}
	spec.Agent = cmp.Or(agent, spec.Agent)
	spec.Workspace = cmp.Or(strings.TrimSpace(folder), spec.Workspace)
	// The key leaves out the present session, which the first try may have replaced.
	by := c.Client.Principal()
	spec.Key = c.stepID(strings.Join([]string{by.User, by.Via, by.Place}, "\x00"))
	s, err := c.Client.Open(ctx, spec)
	if err != nil {
		return Result{}, err
	}
	if _, err = c.registry.Control(ctx, s, events.Command{Kind: events.KindOpen, InputID: "new"}); err != nil {
		if errors.Is(err, ErrNoOwner) {
			return Result{Attach: s}, err
		}
		return Result{}, err
	}
	state, err := s.State(ctx)
	if err != nil {
		return Result{}, err
	}
	reply := fmt.Sprintf("Started the session %s, with %s in %s.", s.ID(), state.Spec.Agent, state.Settings.Workspace)
	if runner := state.Spec.Runner; runner != "" && state.Settings.Workspace == "" {
		reply = fmt.Sprintf("Started the session %s. Its prompts wait until the runner %s is online.", s.ID(), runner)
	} else if runner != "" {
		reply = strings.TrimSuffix(reply, ".") + " on the runner " + runner + "."
	}
	return Result{Attach: s, Reply: withNotices(reply, state)}, nil
}

// withNotices adds to a reply how a new session falls short of what was asked.
func withNotices(reply string, state *events.State) string {
	for _, notice := range state.Notices {
		reply += "\n" + notice.Text
	}
	return reply
}

// inherited is what a new session takes from the present one, or from the surface.
func (c *call) inherited(ctx context.Context) events.Spec {
	spec := events.Spec{
		Pool:      c.Defaults.Pool,
		Agent:     c.Defaults.Agent,
		Workspace: c.Defaults.Workspace,
		OnLost:    c.Defaults.OnLost,
	}
	spec.Isolation = c.Defaults.Isolation
	spec.Base = c.Defaults.Base
	spec.Runner = c.Defaults.Runner
	if c.Session == nil {
		return spec
	}
	// Someone who cannot read the present session may still start their own.
	if state, err := c.state(ctx); err == nil {
		now := state.Summary()
		spec.Pool = now.Pool
		spec.Agent = now.Agent
		spec.Workspace = cmp.Or(now.Origin, now.Workspace)
		spec.Runner = runnerOf(now.Spec)
	}
	return spec
}

func (c *call) list(ctx context.Context) (Result, error) {
	page, err := c.Client.List(ctx, client.Query{Limit: listed, Search: c.args})
	if err != nil {
		return Result{}, err
	}
	var lines []string
	for _, s := range page.Sessions {
		if !c.mayQuote(s.ID) {
			s.LastReason = ""
		}
		line := describe.Session(s, c.Client.Principal(), time.Now())
		if c.Session != nil && s.ID == c.Session.ID() {
			line += " (this one)"
		}
		lines = append(lines, line)
	}
	switch {
	case len(lines) == 0 && c.args != "":
		return say("No session of yours has %q in its name or title.", c.args)
	case len(lines) == 0:
		return say("You have no sessions yet.")
	case page.Next != "":
		lines = append(lines, "There are more; add part of a name or title to search.")
	}
	return sayLines(lines)
}

func (c *call) attach(ctx context.Context) (Result, error) {
	s, err := c.Client.Session(ctx, c.args)
	if err != nil {
		return Result{}, err
	}
	c.Session = s
	state, err := c.state(ctx)
	if err != nil {
		return Result{}, err
	}
	return Result{
		Attach: s,
		Reply:  fmt.Sprintf("Attached to %s: %s.", describe.Name(s.Summary()), describe.Activity(state)),
	}, nil
}

func (c *call) fork(ctx context.Context) (_ Result, err error) {
	var turn uint64
	if text, given := c.option("turn"); given {
		if turn, err = c.turnNumber(text); err != nil {
			return Result{}, err
		}
	}
	limited, cancel := context.WithTimeout(ctx, c.registry.Wait)
	defer cancel()
	child, err := c.Session.ForkAt(limited, c.InputID, c.args, turn)
	late := err != nil && limited.Err() != nil && ctx.Err() == nil
	switch {
	case late && child != nil:
		return Result{Attach: child}, ErrNoOwner
	case late:
		// The sender makes the copy once an owner has allowed it, so this cannot wait in the inbox.
		return Result{}, events.ErrBusy.With(
			"no owner has taken the session, so no fork was made; try again when one is running")
	case err != nil:
		return Result{}, err
	}
	state, err := child.State(ctx)
	if err != nil {
		return Result{}, err
	}
	reply := fmt.Sprintf("Forked into the session %s.", describe.Name(child.Summary()))
	if turn != 0 && state.Worktree != nil {
		reply += fmt.Sprintf(" It goes on from turn %d, in %s.", turn, state.Settings.Workspace)
	}
	return Result{Attach: child, Reply: withNotices(reply, state)}, nil
}

func (c *call) erase(ctx context.Context) (Result, error) {
	if !c.confirmed() || c.args != "" {
		return Result{}, events.ErrUnconfirmed.With(
			"this erases the session, its log and the agent's own copy for good; to go ahead: %s confirm",
			c.spell("delete"))
	}
	state, err := c.Session.State(ctx)
	if err != nil {
		return Result{}, err
	}
	reply := "Deleted the session " + describe.Name(c.Session.Summary()) + "."
	if w := state.Worktree; w != nil {
		reply += fmt.Sprintf(" Its worktree %s and its branch %s are kept if they hold work that is not merged.",
			w.Path, w.Branch)
	}
	if err := c.control(ctx, events.Command{Kind: events.KindDelete}); err != nil {
		return Result{}, err
	}
	if state, err := c.Session.State(ctx); err == nil && state.Deleted != nil {
		reply += keptCopies(*state.Deleted)
	}
	return Result{Reply: reply}, nil
}
